"""Player tokens: JWTs from the game's own login, checked with one shared secret or with its published keys."""

import hmac
import os
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Any, Literal

import jwt
import msgspec

from toprung.model import limits
from toprung.model.errors import Conflict, Invalid, Unauthorized, Unavailable
from toprung.model.text import checked_player

_SECRET_BYTES = 32
_REFETCH_SECONDS = 2  # for an unknown key; so long may players be refused after a rotation
_PUBLIC_KEY_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]


@dataclass(frozen=True)
class TokenSettings:
    secret: str | None = None
    jwks_url: str | None = None
    issuer: str | None = None
    audience: str | None = None

    @classmethod
    def from_environment(cls) -> TokenSettings:
        secret, issuer, audience = (
            os.getenv(f"TOPRUNG_JWT_{name}") or None for name in ("SECRET", "ISSUER", "AUDIENCE")
        )
        return cls(secret, None, issuer, audience)

    def __post_init__(self) -> None:
        self.secret_key()
        if self.jwks_url is None:
            return
        if self.secret is not None:
            raise Invalid("give TOPRUNG_JWT_SECRET or --jwks-url, not both")
        if not self.jwks_url.startswith(("https://", "http://")):
            raise Invalid("--jwks-url must start with https:// or http://")
        if self.audience is None:
            raise Invalid("--jwks-url needs --jwt-audience, or tokens made for the provider's other apps would pass")

    def secret_key(self) -> jwt.Key | None:
        if self.secret is None:
            return None
        if len(self.secret.encode()) < _SECRET_BYTES:
            raise Invalid(f"TOPRUNG_JWT_SECRET must be at least {_SECRET_BYTES} bytes long")
        try:
            return jwt.Key.load(self.secret, "HS256")
        except jwt.InvalidKeyError:
            raise Invalid("TOPRUNG_JWT_SECRET must be a shared secret; for public keys, use --jwks-url") from None


class _Header(msgspec.Struct, gc=False):
    alg: Literal["HS256"]
    crit: None = None  # extensions that we would have to understand


class _Claims(msgspec.Struct):
    """`iat` is not looked at, as the login's clock may be a moment ahead."""

    sub: str | int
    exp: float
    nbf: float = 0
    iss: Any = None
    aud: Any = None

    def check(self, settings: TokenSettings) -> None:
        if int(self.exp) <= (now := time.time()):
            raise Invalid("it has expired")
        if int(self.nbf) > now:
            raise Invalid("its time has yet to begin (nbf)")
        if settings.issuer is not None and self.iss != settings.issuer:
            raise Invalid("it is from another issuer (iss)")
        audiences = self.aud if isinstance(self.aud, list) else [self.aud]
        if settings.audience is not None and settings.audience not in audiences:
            raise Invalid("it is for another audience (aud)")


_read_header, _read_claims = msgspec.json.Decoder(_Header).decode, msgspec.json.Decoder(_Claims).decode


class Tokens:
    def __init__(self, settings: TokenSettings) -> None:
        self._settings = settings
        self._secret, self._mac_key = settings.secret_key(), (settings.secret or "").encode()
        url = settings.jwks_url
        self._published = jwt.PyJWKClient(url, timeout=5, cooldown_duration=_REFETCH_SECONDS) if url else None
        self.may_block = self._published is not None

    def sign(self, player_id: str | int, seconds: int) -> str:
        settings = self._settings
        if self._secret is None:
            raise Conflict("player tokens come from the login behind --jwks-url; Toprung cannot sign them")
        expiry = int(time.time()) + limits.within("seconds", seconds, 1, limits.TOKEN_SECONDS)
        claims = {"sub": checked_player(player_id), "exp": expiry, "iss": settings.issuer, "aud": settings.audience}
        return jwt.encode({name: value for name, value in claims.items() if value}, self._secret)

    def verify(self, token: str) -> tuple[str, int]:
        """The token's player and its time of expiry."""
        try:
            claims = _read_claims(_signed_by(self._published, token) if self._published else self._signed(token))
            claims.check(self._settings)
            return checked_player(claims.sub), int(claims.exp)
        except jwt.PyJWKClientConnectionError:
            raise Unavailable("the login's signing keys cannot be fetched") from None
        except (jwt.PyJWTError, Invalid, ValueError, RecursionError) as error:
            raise Unauthorized(f"the player token is not valid: {str(error)[:200]}") from None

    def _signed(self, token: str) -> bytes:
        """The payload. Nothing is parsed until the signature holds. PyJWT would double the cost of a request."""
        signed, _, signature = token.encode().rpartition(b".")
        right = urlsafe_b64encode(hmac.digest(self._mac_key, signed, "sha256"), padded=False)
        if not self._mac_key or not hmac.compare_digest(right, signature.rstrip(b"=")):
            raise Invalid("it is not signed with this server's secret, by HS256")
        header, _, payload = signed.partition(b".")
        _read_header(urlsafe_b64decode(header))
        return urlsafe_b64decode(payload)


def _signed_by(published: jwt.PyJWKClient, token: str) -> bytes:
    payload: bytes = jwt.PyJWS().decode(token, published.get_signing_key_from_jwt(token), _PUBLIC_KEY_ALGORITHMS)
    return payload
