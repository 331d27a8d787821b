"""Every refusal Toprung makes. The message names the cause and is safe to show to the caller."""

from decimal import Decimal
from typing import Self


class ToprungError(Exception):
    """The base of all refusals. `status` is the HTTP status that reports one."""

    status = 500

    def detached(self) -> Self:
        """Without its frames, which may hold it in turn and would keep a whole request until the next collection."""
        self.__traceback__ = self.__context__ = None
        return self


class Malformed(ToprungError):
    status = 400


class Unauthorized(ToprungError):
    status = 401


class Forbidden(ToprungError):
    status = 403


class NotFound(ToprungError):
    status = 404


class MethodNotAllowed(ToprungError):
    status = 405

    def __init__(self, allowed: list[str], method: str) -> None:
        super().__init__(f"this path takes {', '.join(allowed)}, not {shown(method)}")
        self.allowed = allowed


class TooSlow(ToprungError):
    status = 408


class Conflict(ToprungError):
    status = 409


class TooLarge(ToprungError):
    status = 413


class Invalid(ToprungError):
    status = 422


class TooOld(Invalid):
    """The result may be one that was counted and then trimmed."""

    def __init__(self, message: str, horizon: int) -> None:
        super().__init__(message)
        self.horizon = horizon


class TooFrequent(ToprungError):
    status = 429

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds  # until the next will be taken


class Unavailable(ToprungError):
    """Loading, overloaded, closed or cut off from the data. The same call may succeed later."""

    status = 503


class DataError(ToprungError):
    """A data directory cannot be used: it is held, damaged or from a newer release."""


def error_for(status: int, message: str) -> ToprungError:
    """The refusal that an HTTP status reports. A gateway's own 502 or 504 counts as a 503."""
    if status == TooFrequent.status:
        return TooFrequent(message, 1)
    kinds = Malformed, Unauthorized, Forbidden, NotFound, TooSlow, Conflict, TooLarge, Invalid
    other = Unavailable if 502 <= status <= 504 else ToprungError
    return next((kind for kind in kinds if kind.status == status), other)(message)


def shown(value: object) -> str:
    """Quote a caller's value for a message, cut short so that a huge one is not echoed."""
    text = repr(value) if isinstance(value, str) else str(Decimal(value) if type(value) is int else value)
    return text if len(text) <= 60 else text[:60] + "..."
