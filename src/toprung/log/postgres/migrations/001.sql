-- The format's version is the number of these files applied. A released one never changes.

DO $$ BEGIN
    IF to_regnamespace('toprung') IS NULL THEN CREATE SCHEMA toprung; END IF;
END $$;
SET LOCAL search_path = toprung;

CREATE TABLE installation (version integer NOT NULL, seed bigint NOT NULL);
INSERT INTO installation VALUES (0, ('x' || left(md5(gen_random_uuid()::text), 16))::bit(64)::bigint);

-- One row, locked until commit by whoever appends. A sequence would let positions commit out of order.
CREATE TABLE head (position bigint NOT NULL, stamp bigint NOT NULL, last_event bigint NOT NULL);
INSERT INTO head VALUES (0, 0, 0);

CREATE TABLE results (
    position bigint PRIMARY KEY,
    identity bigint NOT NULL,  -- hashes of player, board and match, from the highest bit down; see identities.py
    board bigint NOT NULL,
    score bigint NOT NULL,
    finished_at bigint NOT NULL,  -- every time is in microseconds since 1970
    received_at bigint NOT NULL,
    timeless boolean NOT NULL,
    player text NOT NULL,
    match text NOT NULL,
    attributes text,
    metadata text
);
CREATE INDEX by_identity ON results (identity) INCLUDE (position);
CREATE INDEX with_metadata ON results (finished_at, player) WHERE metadata IS NOT NULL;

CREATE TABLE events (position bigint PRIMARY KEY, received_at bigint NOT NULL, event text NOT NULL);
CREATE TABLE exclusions (
    position bigint, cause text COLLATE "C", since bigint, until bigint NOT NULL, void_id text,
    PRIMARY KEY (position, cause, since)
);
CREATE INDEX by_void ON exclusions (void_id) WHERE void_id IS NOT NULL;
CREATE TABLE evidence (position bigint PRIMARY KEY, stats text, replay_url text, replay bytea);

CREATE TABLE friends (player text COLLATE "C" PRIMARY KEY, friends text NOT NULL);  -- one a line
-- Finds the lists that name a player who is erased. It holds hashes, as such an index never drops a key.
CREATE FUNCTION hashes(lines text) RETURNS integer[] LANGUAGE sql IMMUTABLE AS $$
    SELECT array(SELECT hashtext(line COLLATE "C") FROM unnest(string_to_array(lines, E'\n')) AS line)
$$;
CREATE INDEX by_friend ON friends USING gin (hashes(friends));
CREATE TABLE profiles (player text COLLATE "C" PRIMARY KEY, name text NOT NULL);
CREATE TABLE keys (id text PRIMARY KEY, digest bytea NOT NULL, key text NOT NULL);
CREATE TABLE secrets (name text PRIMARY KEY, secret text NOT NULL);
CREATE TABLE set_aside (
    topic text COLLATE "C", part bigint, record bigint, published_at bigint, value bytea NOT NULL, reason text NOT NULL,
    PRIMARY KEY (topic, part, record, published_at)
);

CREATE TABLE finals (
    board bigint, period text COLLATE "C", revision bigint, kind text NOT NULL, starts_at bigint NOT NULL, ends_at bigint NOT NULL,
    first bigint NOT NULL, position bigint NOT NULL, issued_at bigint NOT NULL, total bigint NOT NULL,
    settings text, changes text,
    PRIMARY KEY (board, period, revision)
);
CREATE INDEX by_start ON finals (board, starts_at, period);
CREATE TABLE final_blocks (
    board bigint, period text COLLATE "C", revision bigint, segment text COLLATE "C", number bigint, data bytea NOT NULL,
    PRIMARY KEY (board, period, revision, segment, number)
) WITH (toast_tuple_target = 8160);  -- keeps a block in its row, uncompressed
CREATE TABLE holds (name text PRIMARY KEY, caught_up_to bigint NOT NULL);

CREATE TABLE imports (board bigint, name text, expires_at bigint NOT NULL, PRIMARY KEY (board, name));
CREATE TABLE bases (
    board bigint, player text COLLATE "C", segment text COLLATE "C", score bigint NOT NULL, achieved_at bigint NOT NULL, moved bigint NOT NULL,
    PRIMARY KEY (board, player, segment)
);
CREATE INDEX by_player ON bases (player);
CREATE TABLE trims (steps bigint NOT NULL, position bigint NOT NULL);
INSERT INTO trims VALUES (0, 0);

CREATE TABLE webhooks (id text PRIMARY KEY, webhook text NOT NULL);
CREATE TABLE outbox (
    webhook text, id text COLLATE "C", body text NOT NULL, due_at bigint NOT NULL, expires_at bigint, attempts bigint NOT NULL,
    error text,
    PRIMARY KEY (webhook, id)
);
CREATE INDEX by_due ON outbox (webhook, due_at);
CREATE TABLE leaders (board bigint, period text, player text NOT NULL, PRIMARY KEY (board, period));

CREATE TABLE subjects (subject text COLLATE "C" PRIMARY KEY, player text NOT NULL);
CREATE TABLE flags (
    id text COLLATE "C" PRIMARY KEY, board bigint NOT NULL, subject text COLLATE "C" NOT NULL, position bigint,
    kind text NOT NULL, state text NOT NULL, is_held integer NOT NULL, is_unsent integer NOT NULL, reason text NOT NULL,
    match text NOT NULL, score bigint NOT NULL, finished_at bigint NOT NULL, created_at bigint NOT NULL,
    metadata text, stats text, replay_url text
);
CREATE INDEX flags_by_state ON flags (state, created_at, id);
CREATE INDEX flags_by_subject ON flags (subject);
CREATE INDEX flags_by_board ON flags (board, finished_at);
CREATE INDEX awaited ON flags (board, finished_at) WHERE state = 'open' AND (is_held = 1 OR kind = 'replay');
CREATE INDEX unsent ON flags (board, created_at) WHERE is_unsent = 1;
CREATE TABLE bans (
    subject text COLLATE "C", board bigint, since bigint, until bigint NOT NULL, tag bigint NOT NULL,
    is_shadow integer NOT NULL, created_at bigint NOT NULL, reason text NOT NULL,
    PRIMARY KEY (subject, board, since)
);
CREATE INDEX bans_by_tag ON bans (tag);
CREATE INDEX bans_by_age ON bans (since, subject);
CREATE TABLE audit (
    position bigint, number bigint, at bigint NOT NULL, actor text NOT NULL, action text NOT NULL, reason text NOT NULL,
    board text, subject text COLLATE "C", match text, flag_id text, void_id text, results bigint,
    PRIMARY KEY (position, number)
);
CREATE INDEX audit_by_subject ON audit (subject);
CREATE TABLE seats (seat bigint PRIMARY KEY, board bigint NOT NULL, started_at bigint NOT NULL);
CREATE INDEX seats_by_board ON seats (board, started_at);
CREATE TABLE tournaments (board bigint, period text, entrants bigint NOT NULL, PRIMARY KEY (board, period));
CREATE TABLE entrants (
    board bigint, period text COLLATE "C", subject text COLLATE "C", attempts bigint NOT NULL,
    PRIMARY KEY (board, period, subject)
);
CREATE TABLE moves (board bigint, chunk bigint, data bytea NOT NULL, PRIMARY KEY (board, chunk));
CREATE TABLE erased (subject text COLLATE "C" PRIMARY KEY, tag bigint NOT NULL, at bigint NOT NULL, receipts bytea NOT NULL);
CREATE TABLE erasures (position bigint PRIMARY KEY, at bigint NOT NULL, player text NOT NULL, traces text);

CREATE TABLE checkpoints (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    position bigint,  -- where the log had got when it was finished; null until then
    bytes bigint,
    used_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE checkpoint_parts (
    checkpoint bigint REFERENCES checkpoints ON DELETE CASCADE, start bigint, data bytea NOT NULL,
    PRIMARY KEY (checkpoint, start)
);
ALTER TABLE checkpoint_parts ALTER data SET STORAGE EXTERNAL;

-- The copies of the index in Redis.
CREATE TABLE generations (
    id bigint PRIMARY KEY,
    shards integer NOT NULL,
    state text NOT NULL CHECK (state IN ('building', 'live', 'retired')),
    position bigint NOT NULL  -- every shard has reached this
);
CREATE UNIQUE INDEX one_of_each ON generations (state) WHERE state <> 'retired';

CREATE TABLE leases (name text PRIMARY KEY, fence bigint NOT NULL, expires_at timestamptz NOT NULL);
INSERT INTO leases VALUES ('updater', 0, '-infinity'), ('steward', 0, '-infinity');

-- What is acknowledged must be on disk, even where the server's default is not to wait.
CREATE FUNCTION sync_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN PERFORM set_config('synchronous_commit', 'on', true); END IF;
    RETURN NULL;
END $$;
DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY '{head, exclusions, friends, profiles, keys, secrets, set_aside, leases, finals, holds, trims,
        webhooks, outbox, flags, seats, erasures, tournaments}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER synced AFTER INSERT OR UPDATE OR DELETE ON %I EXECUTE FUNCTION sync_commit()', name);
    END LOOP;
END $$;

-- Counts the changes to each table that nodes cache.
CREATE TABLE versions (name text PRIMARY KEY, number bigint NOT NULL);
INSERT INTO versions VALUES ('keys', 0), ('profiles', 0);
CREATE FUNCTION revise() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE toprung.versions SET number = number + 1 WHERE name = TG_TABLE_NAME;
    NOTIFY toprung;
    RETURN NULL;
END $$;
CREATE TRIGGER revised BEFORE INSERT OR UPDATE OR DELETE ON keys EXECUTE FUNCTION revise();
CREATE TRIGGER revised BEFORE INSERT OR UPDATE OR DELETE ON profiles EXECUTE FUNCTION revise();

-- Plans are kept, so one made while a table was empty must use its index too. That makes the scan of a one-row table
-- look so costly that it would be compiled on every call, unless jit is off.
CREATE FUNCTION holds(at bigint, stamp bigint) RETURNS boolean LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN at <= (SELECT position FROM toprung.head)  -- positions have no gaps but where results were deleted
        AND NOT EXISTS (SELECT FROM toprung.results WHERE position = at AND received_at <> stamp)
        AND NOT EXISTS (SELECT FROM toprung.events WHERE position = at AND received_at <> stamp);
END $$;

-- An append is one call, so the lock on head is never held across the network. The writer says what it knows: an
-- entry that the log must still hold, and the last event. If either is wrong, `refusal` is set and nothing is stored.
CREATE FUNCTION take_turn(
    at bigint, at_stamp bigint, seen bigint, now bigint, OUT refusal text, OUT after bigint, OUT first_stamp bigint
) LANGUAGE plpgsql AS $$
DECLARE h toprung.head;
BEGIN
    SELECT * INTO h FROM toprung.head FOR UPDATE;
    refusal := CASE WHEN NOT toprung.holds(at, at_stamp) THEN 'lost' WHEN h.last_event <> seen THEN 'stale' END;
    after := h.position;
    first_stamp := greatest(now, h.stamp + 1);
END $$;

CREATE FUNCTION append_event(
    at bigint, at_stamp bigint, seen bigint, now bigint, event text,
    OUT refusal text, OUT after bigint, OUT first_stamp bigint
) LANGUAGE plpgsql AS $$ BEGIN
    SELECT * INTO refusal, after, first_stamp FROM toprung.take_turn(at, at_stamp, seen, now);
    IF refusal IS NOT NULL THEN RETURN; END IF;
    INSERT INTO toprung.events VALUES (after + 1, first_stamp, event);
    UPDATE toprung.head SET position = after + 1, stamp = first_stamp, last_event = after + 1;
    NOTIFY toprung;
END $$;

-- No two of the given results may have one identity. Texts come one a line, and a null time means the time of arrival.
-- Times of arrival are put off if they would not rise; but not into another second, which could be another period.
CREATE FUNCTION append_results(
    at bigint, at_stamp bigint, seen bigint, now bigint,
    identities bigint[], boards bigint[], scores bigint[], times bigint[], stamps bigint[], are_timeless boolean[],
    player_lines text, match_lines text, attribute_lines text, metadata_lines text,
    OUT refusal text, OUT after bigint, OUT first_stamp bigint, OUT repeats bigint[], OUT first_scores bigint[]
) LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off AS $$
DECLARE
    players text[] := string_to_array(player_lines, E'\n');
    matches text[] := string_to_array(match_lines, E'\n');
    added bigint;
    last_stamp bigint;
BEGIN
    SELECT * INTO refusal, after, first_stamp FROM toprung.take_turn(at, at_stamp, seen, now);
    IF refusal IS NULL AND first_stamp > now AND (stamps[cardinality(stamps)] + first_stamp - now) / 1000000 <> now / 1000000
    THEN refusal := 'stale'; END IF;
    IF refusal IS NOT NULL THEN RETURN; END IF;

    IF EXISTS (SELECT FROM toprung.results WHERE identity = ANY (identities)) THEN
        SELECT array_agg(n - 1), array_agg(first.score) INTO repeats, first_scores
        FROM unnest(identities, boards, players, matches) WITH ORDINALITY AS new (identity, board, player, match, n),
        LATERAL (
            SELECT score FROM toprung.results AS old
            WHERE (old.identity, old.board, old.player, old.match) = (new.identity, new.board, new.player, new.match)
            LIMIT 1
        ) AS first;
    END IF;

    INSERT INTO toprung.results
    SELECT after + row_number() OVER (), identity, board, score, coalesce(time, stamp + first_stamp - now),
        stamp + first_stamp - now, timeless, player, match, attributes, metadata
    FROM (
        SELECT generate_series(0, cardinality(identities) - 1), unnest(identities), unnest(boards), unnest(scores),
            unnest(times), unnest(stamps), unnest(are_timeless), unnest(players), unnest(matches),
            unnest(string_to_array(attribute_lines, E'\n', '')), unnest(string_to_array(metadata_lines, E'\n', ''))
    ) AS new (n, identity, board, score, time, stamp, timeless, player, match, attributes, metadata)
    WHERE n NOT IN (SELECT unnest(repeats));

    GET DIAGNOSTICS added = ROW_COUNT;
    IF added > 0 THEN
        SELECT received_at INTO last_stamp FROM toprung.results WHERE position = after + added;
        UPDATE toprung.head SET position = after + added, stamp = last_stamp;
        NOTIFY toprung;
    END IF;
END $$;
