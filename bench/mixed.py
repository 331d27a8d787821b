"""Writes and reads at once, at fixed rates. A request's latency runs from when it was due, so stalls count in full."""

import asyncio
import gc
import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import aiohttp
import uvloop
from population import Population, batch
from processes import memory
from report import OURS, spread
from workloads import BOARD, rank_batches

_LONGEST_SECONDS = 400


def _results(people, size=500):
    while True:
        yield "POST", "/scores/batch?wait=true", batch(people.new_results(size)), size


def _reads(people):
    paths = [f"{BOARD}/players/{player}?around=5" for player in people.anyone(200_000)]
    paths[::10] = [f"{BOARD}/top?period=daily"] * len(paths[::10])
    return itertools.cycle([("GET", path, None, 1) for path in paths])


def _ranks(people):
    return itertools.cycle([("POST", f"{BOARD}/ranks", body, 1000) for body in rank_batches(people, 2000)])


def _session(url, headers):
    return aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=500))


async def _send(url, headers, requests, rate, stop):
    """Send `rate` items a second until told to stop. Return the rate achieved, the latencies and the refusals."""
    waits, counts, refused = [], [], []

    async def send(due, method, path, body, count):
        async with session.request(method, path, data=body) as reply:
            await reply.read()
        waits.append(time.monotonic() - due)
        (counts if reply.ok else refused).append(count)

    gc.disable()
    async with _session(url, headers) as session, asyncio.TaskGroup() as group:
        began = due = time.monotonic()
        for request in requests:
            due += request[-1] / rate
            await asyncio.sleep(due - time.monotonic())
            group.create_task(send(min(due, time.monotonic()), *request))
            await asyncio.sleep(0)
            if stop.exists():
                break
    return sum(counts) / (time.monotonic() - began), waits, len(refused)


def _client(url, headers, make_requests, people, rate, go, stop):
    requests = make_requests(Population(*people))
    time.sleep(max(go - time.time(), 0))
    return uvloop.run(_send(url, headers, requests, rate, stop))


def at_fixed_rates(server, people, loads, is_over, report):
    """Each load is (name, its requests, items a second), and gets a process of its own."""
    stop, go = server.data.parent / "stop", time.time() + 5
    stop.unlink(missing_ok=True)
    with ProcessPoolExecutor(len(loads), multiprocessing.get_context("spawn")) as pool:
        common = server.url, dict(server.client.headers)
        runs = [pool.submit(_client, *common, make, people.arguments, rate, go, stop) for _, make, rate in loads]
        time.sleep(go - time.time())
        while not is_over(time.time() - go) and time.time() - go < _LONGEST_SECONDS:
            time.sleep(0.2)
        stop.touch()
        seconds = time.time() - go
        for (name, *_), run in zip(loads, runs, strict=True):
            rate, waits, refused = run.result()
            report.add(OURS, name + (f" ({refused} refused)" if refused else ""), rate, "/s", spread(waits))
    print(f"  over {seconds:.0f} s")


def measure(server, people, seconds, report):
    writes, draft = (
        ("results until readable, in batches of 500", _results, 50_000),
        server.data / "checkpoints/index.new",
    )
    states = []

    def saw_a_whole_checkpoint(elapsed):
        states.append(draft.exists())
        return elapsed > 4 * seconds and "0, 1, 0" in str([int(state) for state, _ in itertools.groupby(states)])

    report.heading("50,000 results/s and 2,000 reads/s at once, through a checkpoint; clients share the two cores")
    at_fixed_rates(
        server, people, [writes, ("reads: neighbours and top pages", _reads, 2000)], saw_a_whole_checkpoint, report
    )
    print(f"  a checkpoint was being written for {sum(states) / len(states):.0%} of it")
    report.heading("50,000 results/s and 500,000 batched ranks/s at once")
    at_fixed_rates(
        server,
        people,
        [writes, ("ranks beside them, in batches of 1,000", _ranks, 500_000)],
        lambda s: s > 4 * seconds,
        report,
    )
    report.heading("A burst of 300 batches of 10,000 results, all at once")
    asyncio.run(_burst(server, [batch(people.new_results(10_000)).encode() for _ in range(300)], report))


async def _burst(server, bodies, report):
    async def post(body):
        async with session.post(
            "/scores/batch", data=iter_once(body), headers={"content-length": str(len(body))}
        ) as reply:
            await reply.read()
        assert reply.status == 202 or (reply.status == 503 and "retry-after" in reply.headers), reply
        return reply.status

    async def iter_once(body):
        yield body

    before = most = memory(server)
    async with _session(server.url, dict(server.client.headers)) as session:
        posts = asyncio.gather(*map(post, bodies))
        while not posts.done():
            await asyncio.sleep(0.2)
            most = max(most, await asyncio.to_thread(memory, server))
    report.add(OURS, "turned away with 503 and Retry-After", posts.result().count(503), "batches")
    report.add(OURS, "memory added at the peak", (most - before) / 1e6, "MB")
