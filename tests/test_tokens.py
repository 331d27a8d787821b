"""Tokens signed with a shared secret, with PyJWT as the oracle."""

import base64
import hmac
import itertools
import json
import random
import time

import jwt
import pytest
from support import JWT_KEY, JWT_SECRET

from toprung.http.tokens import Tokens, TokenSettings
from toprung.model.errors import Unauthorized

MISSING = object()


def signed(claims, header=b'{"alg":"HS256"}', secret=JWT_SECRET):
    text = b".".join(base64.urlsafe_b64encode(part, padded=False) for part in (header, claims))
    return (text + b"." + base64.urlsafe_b64encode(hmac.digest(secret.encode(), text, "sha256"), padded=False)).decode()


def ours(token, **settings):
    try:
        return Tokens(TokenSettings(JWT_SECRET, **settings)).verify(token)[0]
    except Unauthorized:
        return None


def theirs(token, **settings):
    options = {"require": ["exp", "sub"], "verify_aud": "audience" in settings, "verify_sub": False}
    try:
        return str(jwt.decode(token, JWT_KEY, ["HS256"], options, **settings)["sub"])
    except jwt.PyJWTError:
        return None


@pytest.mark.parametrize("settings", [{}, {"issuer": "login"}, {"audience": "game"}])
def test_claims_are_judged_alike(settings):
    now, verdicts = int(time.time()), set()
    choices = {
        "sub": ["ada", 7, None, MISSING],
        "exp": [now + 600, now + 600.5, now - 1, 0, None, "soon", MISSING],
        "nbf": [now - 1, now + 600, "now", MISSING],
        "iss": ["login", "log", ["login"], MISSING],
        "aud": ["game", "gamer", ["other", "game"], [], {"game": 1}, MISSING],
    }
    for values in itertools.product(*choices.values()):
        claims = {name: value for name, value in zip(choices, values, strict=True) if value is not MISSING}
        token = signed(json.dumps(claims).encode())
        verdicts.add(verdict := ours(token, **settings))
        assert verdict == theirs(token, **settings), claims
    assert verdicts == {"ada", "7", None}


def test_nothing_but_a_whole_token_with_the_right_signature_passes():
    rng, claims = random.Random(0), b'{"sub": "ada", "exp": 9999999999}'
    good = signed(claims)
    assert ours(good) == ours(good + "=") == ours(jwt.encode(json.loads(claims), JWT_KEY)) == "ada"
    headers = [b'{"alg":"none"}', b'{"alg":"HS512"}', b"{}", b"[]", b"\xff", b'{"alg":"HS256","crit":["x"],"x":1}']
    bad = [signed(claims, header) for header in headers] + [signed(claims, secret=it) for it in ("", "x" * 64)]
    bad += [signed(it) for it in (b"", b"[]", b"\xff", b'{"sub":"a","exp":1e999}', b'{"aud":' + b"[" * 200_000)]
    bad += [good[:end] for end in range(len(good))] + [good + ".", "." + good, good + "é"]
    bad += [good[:at] + rng.choice("Ab0_-.= é") + good[at + 1 :] for at in range(len(good)) for _ in range(5)]
    assert [token for token in bad if token != good and (ours(token) or theirs(token))] == []


def test_without_a_secret_no_token_passes():
    with pytest.raises(Unauthorized):
        Tokens(TokenSettings()).verify(signed(b'{"sub": "ada", "exp": 9999999999}', secret=""))
