"""Inside Toprung a time is a count of microseconds since 1970, negative before it."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + _MICROSECOND * micros


# Earlier times are mistakes, such as the year 1 of an unset .NET DateTime.
EARLIEST = to_micros(datetime(1000, 1, 1, tzinfo=UTC))
LATEST = to_micros(datetime(9999, 1, 1, tzinfo=UTC))
