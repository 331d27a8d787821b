"""Each call of the Python client. The asynchronous client shares their code."""

from collections.abc import Generator
from functools import partial
from itertools import islice

from processes import token

from toprung.client import Client, modes
from toprung.client.calls import ServerCalls
from toprung.client.ranking import RemoteRanking


def every_row():
    members = vars(ServerCalls) | vars(RemoteRanking)
    return [f"client.{name}" for name, member in members.items() if isinstance(member, modes.call | modes.series)]


def _call(watch, method, /, *args, most=None, **more):
    """Of a series, take the `most` items, or all."""

    def whole():
        if isinstance(answer := method(*args, **more), Generator):
            assert sum(1 for _ in islice(answer, most))
            answer.close()

    watch(f"client.{method.__name__}", whole)


def quick(game, watch):
    call, client, ranking, times = partial(_call, watch), game.client, game.client.ranking(), game.times
    member, anyone, n = game.member, game.people.anyone, 100 * game.times
    call(client.submit, member, 1, match_id=game.name(), wait=True)
    call(client.submit_many, game.results(1000 * times), wait=True)
    call(client.register_match, "global", game.name(), anyone(n))
    call(ranking.top, n)
    call(ranking.entries, most=10 * n)
    call(ranking.standing, member, around=5 * times)
    with Client(game.server.url, token(member)) as player:
        call(player.ranking().me, around=5 * times)
    call(ranking.ranks, anyone(1000 * times))
    call(ranking.among, anyone(n), n)
    call(ranking.at, percentile=90, around=5 * times)
    call(ranking.distribution, 20 * times)
    call(ranking.watch_top, n, most=1)
    call(ranking.watch, member, most=1)
    call(client.standings, member)
    call(client.history, game.veteran, most=n)
    call(client.periods, "past")
    call(client.winners, "past", game.day, most=n)
    call(client.placings, member, "past")
    call(client.group, member, "clubs")
    call(client.team, "t1", "clubs", n=n)
    call(client.join, "clubs", "cup", game.name())
    call(client.entrant, "clubs", "cup", member)
    call(client.put_board, board := game.name())
    call(client.board, board)
    call(client.boards)
    call(client.set_friends, game.name(), anyone(200 * times))
    call(client.add_friends, {player: anyone(50) for player in anyone(n)})
    call(client.friends, member)
    call(client.set_name, member, "a name")
    call(client.set_names, dict.fromkeys(anyone(1000 * times), "a name"))
    call(client.profile, member)
    call(client.request, "GET", "/status")


def whole_game(game, watch):
    _call(watch, game.client.ranking("clubs").export)
    _call(watch, game.client.export_results, "clubs")
    _call(watch, game.client.backup)
