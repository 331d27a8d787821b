"""The SQLite format. Its version is the number of migrations applied; a released migration never changes."""

APPLICATION_ID = int.from_bytes(b"TRng")

MIGRATIONS = [
    """
    CREATE TABLE installation (seed INTEGER NOT NULL) STRICT;  -- one row: the secret behind every hash
    INSERT INTO installation VALUES (random());

    -- Results and friends name players by number. It has no index on id: the roster in memory is that index.
    CREATE TABLE players (number INTEGER PRIMARY KEY, id TEXT NOT NULL) STRICT;

    CREATE TABLE results (
        position INTEGER PRIMARY KEY,
        previous INTEGER NOT NULL,  -- the position of this player's result before, or 0
        board INTEGER NOT NULL,
        player INTEGER NOT NULL,
        match TEXT NOT NULL,
        score INTEGER NOT NULL,
        finished_at INTEGER NOT NULL,
        received_at INTEGER NOT NULL,
        timeless INTEGER NOT NULL,
        attributes TEXT,
        metadata TEXT
    ) STRICT;
    -- Finds the result behind a standing. Results arrive nearly in order of time, so it grows at its end.
    CREATE INDEX with_metadata ON results (finished_at, player) WHERE metadata IS NOT NULL;

    CREATE TABLE events (position INTEGER PRIMARY KEY, received_at INTEGER NOT NULL, event TEXT NOT NULL) STRICT;
    CREATE TABLE flags (position INTEGER PRIMARY KEY, flag TEXT NOT NULL) STRICT;  -- results left uncounted

    CREATE TABLE friends (player INTEGER PRIMARY KEY, friends BLOB NOT NULL) STRICT;  -- little-endian int32s
    CREATE TABLE profiles (player INTEGER PRIMARY KEY, name TEXT NOT NULL) STRICT;
    CREATE TABLE keys (id TEXT PRIMARY KEY, digest BLOB NOT NULL, key TEXT NOT NULL) STRICT;
    CREATE TABLE set_aside (
        topic TEXT, part INTEGER, record INTEGER, published_at INTEGER, value BLOB NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (topic, part, record, published_at)
    ) STRICT;

    CREATE TABLE finals (
        board INTEGER, period TEXT, revision INTEGER, kind TEXT NOT NULL,
        starts_at INTEGER NOT NULL, ends_at INTEGER NOT NULL,
        first INTEGER NOT NULL, position INTEGER NOT NULL, issued_at INTEGER NOT NULL, total INTEGER NOT NULL,
        settings TEXT, changes TEXT,
        PRIMARY KEY (board, period, revision)
    ) STRICT;
    CREATE INDEX by_start ON finals (board, starts_at, period);
    CREATE TABLE final_blocks (
        board INTEGER, period TEXT, revision INTEGER, segment TEXT, number INTEGER, data BLOB NOT NULL,
        PRIMARY KEY (board, period, revision, segment, number)
    ) STRICT;
    CREATE TABLE holds (name TEXT PRIMARY KEY, caught_up_to INTEGER NOT NULL) STRICT;

    CREATE TABLE bases (
        board INTEGER, player TEXT, segment TEXT,
        score INTEGER NOT NULL, achieved_at INTEGER NOT NULL, moved INTEGER NOT NULL,
        PRIMARY KEY (board, player, segment)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE trims (steps INTEGER NOT NULL, position INTEGER NOT NULL) STRICT;
    INSERT INTO trims VALUES (0, 0);

    CREATE TABLE webhooks (id TEXT PRIMARY KEY, webhook TEXT NOT NULL) STRICT;
    CREATE TABLE outbox (
        webhook TEXT, id TEXT, body TEXT NOT NULL, due_at INTEGER NOT NULL, expires_at INTEGER,
        attempts INTEGER NOT NULL, error TEXT,
        PRIMARY KEY (webhook, id)
    ) STRICT;
    CREATE INDEX by_due ON outbox (webhook, due_at);
    CREATE TABLE leaders (board INTEGER, period TEXT, player TEXT NOT NULL, PRIMARY KEY (board, period)) STRICT;
    """,
]
