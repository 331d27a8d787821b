"""Rate limits for players and for anonymous addresses. Keys belong to the studio, and have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from time import monotonic

from toprung.model.errors import Invalid, TooFrequent, shown

_BURST_SECONDS = 10
_TRACKED = 200_000


@dataclass(frozen=True)
class RateLimits:
    """Requests a second on one node, or 0 for any number."""

    player: float = 0
    anonymous: float = 0
    trusted_proxies: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (0 <= self.player <= 10**9 and 0 <= self.anonymous <= 10**9):
            raise Invalid("a rate limit is a number of requests a second, or 0 for none")
        for proxy in self.trusted_proxies:
            try:
                ip_network(proxy, strict=False)
            except ValueError:
                raise Invalid(
                    f"a trusted proxy is an address or a network like 10.0.0.0/8, not {shown(proxy)}"
                ) from None


class Limiter:
    """For each caller, the time by which their requests so far are paid for. It may lie a burst ahead."""

    def __init__(self, rate: float, who: str) -> None:
        self._rate, self._who = rate, who
        self._paid: dict[str, float] = {}
        self._paid_before: dict[str, float] = {}  # the two take turns, which bounds memory with no sweep

    def check(self, caller: str) -> None:
        if not self._rate:
            return
        now = monotonic()
        paid = self._paid.get(caller) or self._paid_before.get(caller, now)
        if paid > now + _BURST_SECONDS:
            raise TooFrequent(f"{self._who} may make {self._rate:g} requests a second", paid - now - _BURST_SECONDS)
        if len(self._paid) >= _TRACKED:
            self._paid, self._paid_before = {}, self._paid
        self._paid[caller] = (paid if paid > now else now) + 1 / self._rate


class Throttle:
    def __init__(self, limits: RateLimits) -> None:
        self.players, self.addresses = Limiter(limits.player, "a player"), Limiter(limits.anonymous, "an address")
        self._proxies = [ip_network(proxy, strict=False) for proxy in limits.trusted_proxies]
        self._hop = lru_cache(maxsize=4096)(self._read_hop)

    def address(self, peer: str, forwarded_for: Sequence[str]) -> str:
        """The nearest hop that is no trusted proxy. What lies beyond it in `X-Forwarded-For`, it could have made up."""
        name, is_trusted = self._hop(peer.rpartition(":")[0])
        hops = ",".join(forwarded_for).rsplit(",", 16) if is_trusted and forwarded_for else []
        while is_trusted and hops:
            name, is_trusted = self._hop(hops.pop().strip()[:60])
        return name

    def _read_hop(self, text: str) -> tuple[str, bool]:
        """Some proxies add the port. An IPv6 subscriber has a whole /64 to choose from."""
        host = (
            text[1:].partition("]")[0] if text.startswith("[") else text.split(":")[0] if text.count(":") == 1 else text
        )
        try:
            address: IPv4Address | IPv6Address = ip_address(host)
        except ValueError:
            return "unknown", False
        address = getattr(address, "ipv4_mapped", None) or address
        name = str(address) if address.version == 4 else f"{int(address) >> 64:x}/64"
        return name, any(address in network for network in self._proxies)
