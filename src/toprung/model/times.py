"""Inside Toprung a time is a count of microseconds since 1970, negative before it."""

from datetime import UTC, datetime, timedelta

from toprung.model.errors import Invalid

SECOND = 1_000_000
MINUTE = 60 * SECOND
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    span = moment - EPOCH  # dividing it by a microsecond takes twice as long
    return span.days * DAY + span.seconds * SECOND + span.microseconds


def from_micros(micros: int) -> datetime:
    return EPOCH + _MICROSECOND * micros


# Earlier times are mistakes, such as the year 1 of an unset .NET DateTime.
EARLIEST = to_micros(datetime(1000, 1, 1, tzinfo=UTC))
LATEST = to_micros(datetime(9999, 1, 1, tzinfo=UTC))


def checked_time(name: str, moment: datetime) -> int:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise Invalid(f"{name} must be a time with a UTC offset, as in 2027-01-04T12:00:00Z")
    if not EARLIEST <= (time := to_micros(moment)) <= LATEST:
        raise Invalid(f"{name} must lie in the years 1000 to 9998")
    return time
