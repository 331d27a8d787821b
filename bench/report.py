"""Prints figures as they come, with Toprung's beside its peers' from the same run."""

import numpy as np

BARE, HAND_MADE, OURS = "bare Redis", "Starlette + Redis", "Toprung"


def spread(seconds):
    return np.percentile(seconds, [50, 99, 100])


class Report:
    def __init__(self):
        self._figures = {}
        self._over_http = []

    def heading(self, text):
        print(f"\n{text}", flush=True)

    def add(self, who, work, value, unit, latency=None, against=None):
        """`latency` is (p50, p99, max) in seconds. `against` names the peers' work to compare with, if another."""
        self._figures.setdefault((who, work), value)
        line = f"  {work:44} {value:14,.{0 if value >= 1000 else 2}f} {unit:10}"
        if latency is not None:
            line += " p50 {:.2f}, p99 {:.2f}, max {:.1f} ms ".format(*(1000 * seconds for seconds in latency))
        if who == OURS:
            if (first := self._figures[who, work]) is not value and unit == "/s":
                line += f" {value / first:.2f}x the first set-up;"
            for peer in BARE, HAND_MADE:
                if theirs := self._figures.get((peer, against or work)):
                    line += f" {value / theirs:.2f}x {peer};"
            if (HAND_MADE, work) in self._figures and work not in self._over_http:
                self._over_http.append(work)
        print(line.rstrip("; "), flush=True)

    def chart(self, path, title):
        import matplotlib.pyplot as plt

        plt.rcParams |= {"svg.fonttype": "none", "font.family": "sans-serif", "font.size": 10}
        figure, axes = plt.subplots(figsize=(8, 4.4), layout="constrained")
        rows = np.arange(len(self._over_http))
        ratios = [self._figures[OURS, work] / self._figures[HAND_MADE, work] for work in self._over_http]
        labels = [
            f"{ratio:.1f}x  ({self._figures[OURS, work]:,.0f}/s)"
            for ratio, work in zip(ratios, self._over_http, strict=True)
        ]
        axes.bar_label(axes.barh(rows, ratios, 0.6, color="#2954c8"), labels, padding=4)
        axes.axvline(1, color="#888", linestyle="--", linewidth=1)
        axes.set_yticks(rows, self._over_http)
        axes.set(
            title=f"Toprung over HTTP, {title}", xlabel=f"times the rate of {HAND_MADE}", xlim=(0, max(ratios) * 1.35)
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
