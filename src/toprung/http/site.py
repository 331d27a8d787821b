"""What all the requests to one node share."""

from functools import cached_property

from toprung.http.auth import Authenticator, Caller, Role
from toprung.http.hub import Hub
from toprung.http.meter import Meter
from toprung.http.pages import PageCache
from toprung.http.throttle import Throttle
from toprung.http.tokens import Tokens
from toprung.model.errors import Unauthorized
lazy from toprung.engine.toprung import Toprung
lazy from toprung.http.metrics import Metrics


class Site:
    def __init__(self, t: Toprung, admin_key: str, tokens: Tokens, throttle: Throttle, meter: Meter) -> None:
        self.t, self.tokens, self.throttle, self.meter = t, tokens, throttle, meter
        self.auth, self.pages, self.hub = Authenticator(admin_key, tokens, t.find_key), PageCache(), Hub(t)

    @cached_property
    def metrics(self) -> Metrics:
        return Metrics(self)

    def shadowed(self, caller: Caller, query: object) -> str | None:
        """Whoever a read is for, if they may have a shadow ban."""
        viewer = getattr(query, "seen_by", None) if caller.role > Role.PLAYER else caller.player
        return viewer if viewer and self.t.may_be_shadowed(viewer) else None

    def sees_as_before(self, credential: str | None, query: object, shadowed: str | None) -> bool:
        """Whether a credential that was checked earlier still holds, with no shadow ban since."""
        try:
            caller = self.auth.known(credential)
        except Unauthorized:
            return False
        return caller is not None and (not self.t.shadow_bans or self.shadowed(caller, query) == shadowed)
