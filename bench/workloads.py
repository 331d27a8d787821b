"""The HTTP work that Toprung and the hand-made service are both given."""

import json
from concurrent.futures import ThreadPoolExecutor

from population import batch
from processes import KEY, LOAD_CORE, SERVER_CORE, pin, token
from report import spread

BOARD = "/leaderboards/global"
RANK, TOP, RANKS = "one rank", "top 100", "ranks, in batches of 1,000"
RESULT, RESULTS = "one result, four periods", "results, in batches of 1,000"


def rank_batches(people, count):
    return [json.dumps({"player_ids": people.anyone(1000)}) for _ in range(count)]


def measure(who, server, confined, folder, people, seconds, report, scale=1):
    """The `confined` servers share a core. `scale` is roughly the speed beside Toprung's, to size the work."""

    def run(work, requests, each=1, connections=64, against=None):
        rate, latency = server.hammer(folder, requests, seconds, connections)
        report.add(who, work, rate * each, "/s", latency, against)

    def befriend(count, viewers):
        def put(player):
            server.client.put(f"/friends/{player}", json={"friends": people.anyone(count)}).raise_for_status()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, viewers))
        return [("GET", f"{BOARD}/top?friends_of={player}", KEY, "") for player in viewers]

    many = int(60_000 * seconds * scale)
    few_friends, many_friends = befriend(50, people.anyone(5000)), befriend(200, people.anyone(2000))
    pin(confined, SERVER_CORE)
    run(RANK, (("GET", f"{BOARD}/players/{player}", KEY, "") for player in people.anyone(many)))
    viewers = people.anyone(20_000)
    run("rank with 5 neighbours each side", (("GET", f"{BOARD}/players/{p}?around=5", token(p), "") for p in viewers))
    run(TOP, [("GET", f"{BOARD}/top", KEY, "")])
    run("board of 50 friends", few_friends)
    run("board of 200 friends", many_friends)
    run(RANKS, (("POST", f"{BOARD}/ranks", KEY, body) for body in rank_batches(people, 2000)), 1000, 4)
    run(RESULT, (("POST", "/scores", KEY, result) for result in people.new_results(many)))
    pin(confined, SERVER_CORE, LOAD_CORE)
    rate, waits = server.post_batches([batch(people.new_results(1000)) for _ in range(int(150 * seconds * scale))])
    report.add(who, RESULTS, rate, "/s", spread(waits))
