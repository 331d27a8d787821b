"""Each route, over one connection. A row is a route, then perhaps a comma and which use of it."""

from functools import partial
from string import Formatter

from processes import token

from toprung.http import app  # noqa: F401  (which fills the table)
from toprung.http.routing import ROUTES
from toprung.model import parse

BOARD = "/leaderboards/{board}"
PERIOD = BOARD + "/periods/{period}"


def every_row():
    return [f"{route.method} {route.path}" for route in ROUTES]


def _ask(game, watch, row, body=None, /, key=None, status=None, **values):
    """Values fill the path, and the rest are the query."""
    method, template = row.partition(",")[0].split()
    named = {name for _, name, _, _ in Formatter().parse(template)}
    request = game.server.client.build_request(
        method,
        template.format_map({"board": "global"} | values),
        params={name: value for name, value in values.items() if name not in named},
        content=None if body is None else parse.encode(body),
        headers={"authorization": f"Bearer {key}"} if key else None,
    )

    def send():
        reply = game.server.client.send(request, stream=True)
        if is_live := reply.headers.get("content-type") == "text/event-stream":
            next(line for line in reply.iter_lines() if line.startswith("data"))
            reply.close()
        return reply, b"" if is_live else reply.read()

    reply, content = watch(row, send)
    assert reply.status_code == status if status else reply.is_success, (row, content[:300])
    return reply.json() if reply.headers.get("content-type") == "application/json" else None


def quick(game, watch):
    ask = partial(_ask, game, watch)
    for part in _writes, _reads, _periods, _moderation, _admin, _service:
        part(game, ask, game.times)


def _writes(game, ask, times):
    anyone = game.people.anyone
    ask("POST /scores", *game.results(1))
    ask("POST /scores, until readable", *game.results(1), wait=True)
    ask("POST /scores/batch, 1,000", {"results": game.results(1000 * times)}, wait=True)
    ask(f"POST {BOARD}/matches", {"match_id": game.name(), "players": anyone(100 * times)})
    ask("PUT /friends/{player}", {"friends": anyone(200 * times)}, player=game.name())
    ask("POST /friends, 100 lists", {"friends": {player: anyone(50) for player in anyone(100 * times)}})
    ask("PUT /players/{player}", {"name": game.name()}, player=game.member)
    ask("POST /players, 1,000", {"names": dict.fromkeys(anyone(1000 * times), "a name")})
    ask(f"PUT {PERIOD}/entrants/{{player}}", board="clubs", period="cup", player=game.name())


def _reads(game, ask, times):
    (player,), ids, n = game.people.anyone(1), game.people.anyone(1000 * times), 100 * times
    for use, view in ("", {}), (", closed", {"board": "past", "period": game.day}):
        ask(f"GET {BOARD}/top{use}", n=n, offset=len(game.tenth) // 2, **view)
        ask(f"GET {BOARD}/players/{{player}}{use}", player=game.member, around=5 * times, **view)
        ask(f"POST {BOARD}/ranks{use}", {"player_ids": game.tenth[: 1000 * times] if use else ids}, **view)
        ask(f"POST {BOARD}/among{use}", {"player_ids": ids[:n]}, n=n, **view)
        ask(f"GET {BOARD}/at{use}", score=100_000, around=5 * times, **view)
        ask(f"GET {BOARD}/distribution{use}", buckets=20 * times, **view)
    ask(f"GET {BOARD}/top, friends", friends_of=game.member, n=n)
    ask(f"GET {BOARD}/top, with metadata", n=n, metadata=True)
    game.play("clubs", [game.member], teams=1)
    ask(f"GET {BOARD}/top, teams after a result", board="clubs", teams=True, n=n)
    ask(f"GET {BOARD}/me", key=token(player), around=5 * times)
    ask(f"GET {BOARD}/stream, first event", n=n)
    ask(f"GET {BOARD}/history/{{player}}", player=game.veteran, n=n)
    ask("GET /standings/{player}", player=game.member)
    ask("GET /friends/{player}", player=game.member)
    ask("GET /players/{player}", player=player)
    ask(f"GET {BOARD}/league/{{player}}", board="clubs", player=game.member)
    ask(f"GET {BOARD}/teams/{{team}}", board="clubs", team="t1", n=n)
    ask(f"GET {PERIOD}/entrants/{{player}}", board="clubs", period="cup", player=game.member)
    ask("GET /overview")
    ask(f"GET {BOARD}/overview", board="clubs")


def _periods(game, ask, times):
    past = {"board": "past", "period": game.day}
    ask(f"GET {BOARD}/periods", board="past")
    ask(f"GET {PERIOD}", **past)
    ask(f"GET {PERIOD}/winners", n=100 * times, **past)
    ask(f"GET {PERIOD}/withdrawn", n=100 * times, **past)
    ask(f"GET {BOARD}/placings/{{player}}", board="past", player=game.member)
    ask(f"PUT {BOARD}/imports/{{import_id}}", import_id="one")
    ask(f"DELETE {BOARD}/imports/{{import_id}}", import_id="one")


def _moderation(game, ask, times):
    ask("GET /flags")
    ask("GET /flags/{flag_id}", flag_id=game.held_flag())
    ask("POST /flags/{flag_id}/approve", flag_id=game.held_flag())
    ask("POST /flags/{flag_id}/reject", flag_id=game.held_flag())
    ask("POST /flags/{flag_id}/verdict", {"valid": True}, flag_id=game.held_flag())
    for use, who in ("of a veteran", {"player_id": game.veteran}), ("by match alone", {}):
        game.client.submit(game.veteran, 2, match_id=(match := game.name()), wait=True)
        void = ask(f"POST {BOARD}/voids, {use}", {"match_id": match, **who})
        ask(f"DELETE {BOARD}/voids/{{void_id}}", void_id=void["id"])
    ask("PUT /bans/{player}, a veteran", player=game.veteran)
    ask("DELETE /bans/{player}, a veteran", player=game.veteran)
    ask("POST /bans, 100", some := {"player_ids": game.people.anyone(100 * times)})
    ask("POST /unbans, 100", some)
    ask("GET /bans")
    ask("GET /audit")
    ask("GET /personal-data/{player}, a veteran", player=game.veteran)
    game.client.submit(leaver := game.name(), 1, match_id="m", wait=True)
    ask("DELETE /players/{player}", player=leaver)


def _admin(game, ask, times):
    ask(f"PUT {BOARD}", {}, board=(board := game.name()))
    ask(f"GET {BOARD}", board=board)
    ask("GET /leaderboards")
    ask("PUT /leaderboards, 10", {"leaderboards": {game.name(): {} for _ in range(10 * times)}})
    ask(f"DELETE {BOARD}", board=board)
    key = ask("POST /keys", {"name": "one", "role": "read"})
    ask("GET /keys")
    ask("DELETE /keys/{key_id}", key_id=key["id"])
    ask("POST /tokens", {"player_id": game.member})
    hook = {"webhook_id": ask("POST /webhooks", game.webhook())["id"]}
    ask("GET /webhooks")
    ask("GET /webhooks/{webhook_id}/deliveries", **hook)
    ask("POST /webhooks/{webhook_id}/retry", **hook)
    ask("DELETE /webhooks/{webhook_id}", **hook)
    ask("DELETE /holds/{hold}, which is not there", hold="none", status=404)
    ask("POST /set-aside/retry, with none")
    ask("DELETE /set-aside, with none")


def _service(game, ask, times):
    for path in str.split("/healthz /readyz /status /vitals /metrics /set-aside /openapi.json /docs / /embed /admin"):
        ask(f"GET {path}")
    ask("GET /static/{folder}/{name}", folder="page", name="main.js")


def whole_game(game, watch):
    ask, board = partial(_ask, game, watch), game.open_day()
    ask(f"GET {BOARD}/export")
    ask(f"GET {BOARD}/results")
    ask(f"POST {PERIOD}/close, a tenth", board=board, period=game.day)
    ask(f"POST {PERIOD}/reissue, a tenth", board=board, period=game.day)
    ask(f"PUT {BOARD}, refilling a tenth", {"ties": "last"}, board="clubs")
    ask("GET /backup")
    ask("POST /index/verify")
    ask("POST /index/rebuild")
