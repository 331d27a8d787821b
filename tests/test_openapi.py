"""Schemathesis makes requests from the OpenAPI document, and each answer must be one that the document describes."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
import requests
import schemathesis
from conftest import new_services
from fuzzing import TIMES, examples
from hypothesis import Phase, given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks
from support import ADMIN_KEY, Server, token

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
MODES, PLAYERS = list(GenerationMode), ["ada", "bob", "c/d"]


def confined(value, url):
    """A body whose URLs are all this one, so that nothing generated can make the server call anywhere else."""
    if isinstance(value, bytes):
        return b"\xff" + value  # which cannot be read as JSON
    if isinstance(value, list):
        return [confined(item, url) for item in value]
    if isinstance(value, dict):
        return {name: url if str(name).endswith("url") else confined(item, url) for name, item in value.items()}
    return value


def test_no_generated_url_is_left():
    body = {"url": "a", "results": [{"replay_url": "b", "score": 1}]}
    assert confined(body, "own") == {"url": "own", "results": [{"replay_url": "own", "score": 1}]}


def furnish(server, url):
    """Make something of every kind, and return the values that name them, by parameter or field."""
    day = (datetime.now(UTC) - timedelta(days=1)).date().isoformat()
    board = server.board(
        segments=["country"],
        teams={},
        league={"divisions": ["low", "high"], "period": "daily"},
        seasons=[{"name": "cup", "cron": "0 0 * * *", "tournament": {"max_attempts": 99}}],
        tiers=[{"name": "gold", "top": 1}, {"name": "rest", "percent": 100}],
        verify_period="monthly",
    )
    path, facts = f"/leaderboards/{board}", {"attributes": {"country": "DE", "team": "red"}, "metadata": {"a": [1]}}
    results = [
        {"leaderboard": board, "player_id": player, "match_id": match, "score": score, "finished_at": at} | facts
        for score, player in enumerate(PLAYERS)
        for match, at in [("old", f"{day}T12:00:00Z"), ("new", None)]
    ]
    server.call("POST", "/scores/batch", {"results": results}, wait="true")
    flags = [flag["id"] for flag in server.call("GET", "/flags", leaderboard=board)["flags"]]
    for flag in flags[1:]:
        server.call("POST", f"/flags/{flag}/approve")
    server.call("POST", f"{path}/periods/{day}/close", force="true")
    void = server.call("POST", f"{path}/voids", {"match_id": "old", "player_id": "bob"})
    server.call("POST", f"{path}/periods/{day}/reissue")
    server.call("PUT", "/friends/ada", {"friends": PLAYERS})
    server.call("PUT", "/players/ada", {"name": "Ada"})
    server.call("PUT", "/bans/bob", {"shadow": True, "leaderboard": board})
    return {
        **dict.fromkeys(["board", "leaderboard"], (board,)),
        **dict.fromkeys(["player", "player_id", "friends_of", "seen_by"], PLAYERS),
        "period": ["all", "daily", "cup", day, day],
        "revision": [1, 2],
        "segment": ["country:DE", "team:red"],
        "team": ["red"],
        "match_id": ["old", "new", *(f"m{i}" for i in range(4))],
        "score": [0, 2],
        "flag_id": flags,
        "void_id": [void["id"] or "none"],
        "key_id": [server.call("POST", "/keys", {"name": "k", "role": "read"})["id"]],
        "webhook_id": [server.call("POST", "/webhooks", {"url": url})["id"]],
    }


def ground(case, known, rng):
    """Mostly name things that exist, and leave out options, or few requests would get past the first check."""
    results = case.body.get("results") if isinstance(case.body, dict) else None
    for part in case.path_parameters, case.query, case.body, *(results if isinstance(results, list) else ()):
        for name in list(part) if isinstance(part, dict) else ():
            if name in known and rng.random() < 0.85:
                value = rng.choice(known[name])
                part[name] = quote(value, safe="") if part is case.path_parameters else value
            elif (part is case.query or (part is not case.path_parameters and len(part) > 3)) and rng.random() < 0.6:
                del part[name]


def hang_up_on_a_stream(reply, **_):
    if reply.headers.get("content-type", "").startswith("text/event-stream"):
        reply.close()


def in_order(operations):
    """Deletions come last, and paths before their parents. A long run also reads what the writes have left."""
    operations = sorted(operations, key=lambda it: -len(it.path))
    reads, deletions = ([it for it in operations if it.method == method] for method in ("get", "delete"))
    writes = [it for it in operations if it.method not in ("get", "delete")]
    return reads + writes + reads * (TIMES > 1) + deletions


def edge_cases(operation, rng):
    """Each bound and type from both sides: all of them in a long run, and otherwise a sample."""
    schema = operation.schema
    found = schema.iter_coverage_cases(operation, generation_modes=MODES, generation_config=schema.config.generation)
    cases = [case for case in found if case.method.lower() == operation.method]
    return rng.sample(cases, min(len(cases), 6 * TIMES**2))


@pytest.mark.slow
@pytest.mark.setups("embedded", *["cluster"] * (TIMES > 1))
@pytest.mark.timeout(180 * TIMES)
def test_every_answer_is_documented(request, setup, tmp_path, receiver):
    unlimited = "--player-rate", "0", "--anonymous-rate", "0"
    proxies = dict.fromkeys(["http_proxy", "https_proxy"], receiver.url) | {"no_proxy": ""}  # behind `confined`
    server = Server(tmp_path, *unlimited, services=new_services(request, setup), **proxies)
    with server, requests.Session() as session:
        session.trust_env, session.hooks = False, {"response": [hang_up_on_a_stream]}
        schema = schemathesis.openapi.from_dict(server.request("GET", "/openapi.json").json())
        schema.config.update(base_url=server.url)
        known, rng, answers, failures = furnish(server, receiver.url), random.Random(0), Counter(), {}

        def attempt(case):
            ground(case, known, rng)
            case.body = confined(case.body, receiver.url)
            key = rng.choice([ADMIN_KEY] * 6 + [token("ada"), token("bob")])
            case.headers = {"Authorization": f"Bearer {key}"}
            reply = case.call(session=session)
            try:
                case.validate_response(reply, checks=CHECKS)
            except FailureGroup as failure:
                failures[case.operation.label] = failure.message
            answers[case.operation.label, reply.status_code] += 1

        operations = [found.ok() for found in schema.get_all_operations()]
        for operation in in_order(operations):
            for case in edge_cases(operation, rng):
                attempt(case)
            cases = st.one_of(map(operation.as_strategy, MODES))
            examples(4, phases=[Phase.generate])(given(cases)(attempt))()
            assert {hook["url"] for hook in server.call("GET", "/webhooks")["webhooks"]} <= {receiver.url}

        served = {label for label, status in answers if status < 300}
        print(answers.total(), "requests; never served:", {it.label for it in operations} - served)
        assert not failures, "\n".join(failures.values())
        assert len(served) > len(operations) / 2
        assert "Traceback" not in server.output.read_text()
