"""How a server is to run."""

import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toprung.directory import JWT_SECRET_FILE, Directory
from toprung.http import logs
from toprung.http.throttle import RateLimits
from toprung.http.tokens import Tokens, TokenSettings
from toprung.model.boards import Board
from toprung.model.errors import Invalid
from toprung.services import Services
lazy from toprung.engine.toprung import Toprung

type OnReady = Callable[[Toprung, Settings], None]  # an alias, or the dataclass would load the engine


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    client_ca: Path | None = None  # with it, every caller needs a certificate that it has signed

    def __post_init__(self) -> None:
        """Granian would only fail in its worker, and less plainly."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password=b"")
            if self.client_ca:
                context.load_verify_locations(self.client_ca)
        except OSError as error:
            raise Invalid(
                f"the TLS files must be PEM, and the key the certificate's, with no password: {error}"
            ) from None


@dataclass(frozen=True)
class Settings:
    data: Path
    host: str
    port: int
    admin_key: str | None
    tokens: TokenSettings
    services: Services
    rate_limits: RateLimits
    tls: Tls | None
    boards: Sequence[Board] = ()  # declared at each start
    log_format: logs.Format = "auto"
    drain_seconds: float = 20  # how long stopping waits for slow clients
    is_throwaway: bool = False  # its data is not to outlast it
    on_ready: OnReady | None = None  # runs in the worker, in place of the greeting

    def start_logging(self) -> None:
        logs.start(self.log_format, [self.admin_key or "", self.tokens.secret or "", *self.services.secrets()])

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


def tokens_for(directory: Directory, t: Toprung, tokens: TokenSettings) -> Tokens:
    if tokens.secret is None and tokens.jwks_url is None:
        tokens = replace(tokens, secret=directory.secret(JWT_SECRET_FILE, t.secret(JWT_SECRET_FILE)))
    return Tokens(tokens)
