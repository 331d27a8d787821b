"""Every size that Toprung bounds. docs/limits.md lists the same figures for users."""

from toprung.model.errors import Invalid, shown

ID_BYTES = 128
NAME_BYTES = 256
ATTRIBUTES = 16
METADATA_BYTES = 4096
METADATA_DEPTH = 16
SECONDS_AHEAD = 300
RETRY_SECONDS = 48 * 3600
STALE_SECONDS = 10
STATS = 32
REPLAY_BYTES = 128 * 1024
REASON_BYTES = 1024

BATCH = 10_000
FRIENDS = 10_000
FRIENDSHIPS = 100_000  # in one call
PAGE = 1000
PUBLIC_TOP = 100
AROUND = 100
BUCKETS = 200
BOARDS_PER_PAGE = 500
PERIODS_PER_PAGE = 100
SET_ASIDE_PER_PAGE = 100
HISTORY_SCAN = 100_000
MODERATION_PER_PAGE = 100
VOIDED_RESULTS = 1_000_000

PLAYERS = 2**31 - 1
BOARDS = 1_000_000
SEGMENTS = 8
SEGMENT_VALUES = 10_000
LISTED_SEGMENT_VALUES = 500
SEASONS = 100
REPEATING_SEASONS = 8
TIERS = 50
DIVISIONS = 50
GROUP = 200  # a rank in one is stored as a byte
REVISIONS = 1000
WEBHOOKS = 20
WEBHOOK_SECONDS = 15
URL_BYTES = 2048
SHARDS = 256
KEYS = 10_000
KEY_BOARDS = 1000
TOKEN_SECONDS = 366 * 86_400

QUEUED_RESULTS = 100_000
BODY_BYTES = 256 * 1024
LIST_BODY_BYTES = 4 * 1024 * 1024
BATCH_BODY_BYTES = 16 * 1024 * 1024
BODY_BYTES_IN_FLIGHT = 64 * 1024 * 1024  # for all keys, and as much again for all players
BODY_BYTES_OF_A_PLAYER = LIST_BODY_BYTES
BODY_SECONDS = 60
HEAD_BYTES = 32 * 1024
HEAD_SECONDS = 30
STREAMS = 20_000
STREAMS_A_CALLER = 200  # for a player or an anonymous address
EXPORTS = 4
STALLED_SECONDS = 60
IMPORT_SECONDS = 60
COLUMNS = 1000
LINE_CHARACTERS = 1 << 20
QUERY_BYTES = 4096
TOKEN_BYTES = 8192


def within(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise Invalid(f"{name} must be a whole number from {low:,} to {high:,}, not {shown(value)}")
    return value


def revision(number: int | None) -> int | None:
    return None if number is None else within("revision", number, 1, REVISIONS)
