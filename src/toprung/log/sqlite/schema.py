"""The SQLite format. Its version is the number of migrations applied; a released migration never changes."""

APPLICATION_ID = int.from_bytes(b"TRng")

MIGRATIONS = [
    """
    CREATE TABLE installation (seed INTEGER NOT NULL) STRICT;  -- one row: the secret behind every hash
    INSERT INTO installation VALUES (random());

    -- Results and friends name players by number. It has no index on id: the roster in memory is that index.
    CREATE TABLE players (number INTEGER PRIMARY KEY, id TEXT NOT NULL) STRICT;  -- empty once erased
    CREATE TABLE leaving (player INTEGER PRIMARY KEY, position INTEGER NOT NULL) STRICT;  -- erased, and not yet emptied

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
    CREATE TABLE exclusions (
        position INTEGER, cause TEXT, since INTEGER, until INTEGER NOT NULL, void_id TEXT,
        PRIMARY KEY (position, cause, since)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX by_void ON exclusions (void_id) WHERE void_id IS NOT NULL;
    CREATE TABLE evidence (position INTEGER PRIMARY KEY, stats TEXT, replay_url TEXT, replay BLOB) STRICT;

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

    CREATE TABLE imports (board INTEGER, name TEXT, expires_at INTEGER NOT NULL, PRIMARY KEY (board, name)) STRICT;
    CREATE TABLE bases (
        board INTEGER, player TEXT, segment TEXT,
        score INTEGER NOT NULL, achieved_at INTEGER NOT NULL, moved INTEGER NOT NULL,
        PRIMARY KEY (board, player, segment)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX by_player ON bases (player);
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

    CREATE TABLE subjects (subject TEXT PRIMARY KEY, player TEXT NOT NULL) STRICT;
    CREATE TABLE flags (
        id TEXT PRIMARY KEY, board INTEGER NOT NULL, subject TEXT NOT NULL, position INTEGER, kind TEXT NOT NULL,
        state TEXT NOT NULL, is_held INTEGER NOT NULL, is_unsent INTEGER NOT NULL, reason TEXT NOT NULL,
        match TEXT NOT NULL, score INTEGER NOT NULL, finished_at INTEGER NOT NULL, created_at INTEGER NOT NULL,
        metadata TEXT, stats TEXT, replay_url TEXT
    ) STRICT;
    CREATE INDEX flags_by_state ON flags (state, created_at, id);
    CREATE INDEX flags_by_subject ON flags (subject);
    CREATE INDEX flags_by_board ON flags (board, finished_at);
    CREATE INDEX awaited ON flags (board, finished_at) WHERE state = 'open' AND (is_held = 1 OR kind = 'replay');
    CREATE INDEX unsent ON flags (board, created_at) WHERE is_unsent = 1;
    CREATE TABLE bans (
        subject TEXT, board INTEGER, since INTEGER, until INTEGER NOT NULL, tag INTEGER NOT NULL,
        is_shadow INTEGER NOT NULL, created_at INTEGER NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (subject, board, since)
    ) STRICT;
    CREATE INDEX bans_by_tag ON bans (tag);
    CREATE INDEX bans_by_age ON bans (since, subject);
    CREATE TABLE audit (
        position INTEGER, number INTEGER, at INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
        reason TEXT NOT NULL, board TEXT, subject TEXT, match TEXT, flag_id TEXT, void_id TEXT, results INTEGER,
        PRIMARY KEY (position, number)
    ) STRICT;
    CREATE INDEX audit_by_subject ON audit (subject);
    CREATE TABLE seats (seat INTEGER PRIMARY KEY, board INTEGER NOT NULL, started_at INTEGER NOT NULL) STRICT;
    CREATE INDEX seats_by_board ON seats (board, started_at);
    CREATE TABLE tournaments (
        board INTEGER, period TEXT, entrants INTEGER NOT NULL, PRIMARY KEY (board, period)
    ) STRICT;
    CREATE TABLE entrants (
        board INTEGER, period TEXT, subject TEXT, attempts INTEGER NOT NULL, PRIMARY KEY (board, period, subject)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE moves (board INTEGER, chunk INTEGER, data BLOB NOT NULL, PRIMARY KEY (board, chunk)) STRICT;
    CREATE TABLE erased (
        subject TEXT PRIMARY KEY, tag INTEGER NOT NULL, at INTEGER NOT NULL, receipts BLOB NOT NULL
    ) STRICT;
    CREATE TABLE erasures (position INTEGER PRIMARY KEY, at INTEGER NOT NULL, player TEXT NOT NULL, traces TEXT) STRICT;
    """,
]
