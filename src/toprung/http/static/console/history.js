// A player's results as a chart.

import { dots } from "../common/charts.js";
import { number, when } from "../common/format.js";

/** A flagged result is marked, and added if it was refused or is too old to be among `results`. */
export function historyChart(results, flag) {
  const isFlagged = (result) => result.match_id === flag?.match_id;
  const played = [
    ...results.filter((it) => !it.timeless || isFlagged(it)),
    ...(flag && !results.some(isFlagged) ? [flag] : []),
  ];
  played.sort((one, other) => new Date(one.finished_at) - new Date(other.finished_at));
  const points = played.map((result) => ({
    value: Number(result.score),
    hint: `${number(result.score)} on ${when(result.finished_at)}`,
    kind: isFlagged(result) ? "flagged" : result.flag && "uncounted",
  }));
  return points.length > 0 && dots(points, [when(played[0].finished_at), when(played.at(-1).finished_at)]);
}
