-- Times are seconds since 1970, UTC.

CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    event TEXT NOT NULL,
    action TEXT,
    repository_id INTEGER,
    received_at INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_age ON deliveries (received_at);

-- A Re-run is the one fact that no later read of GitHub could recover.
CREATE TABLE reruns (
    repository_id INTEGER NOT NULL,
    head TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (repository_id, head)
) STRICT;

-- The newest check run of each name on each head.
CREATE TABLE checks (
    repository_id INTEGER NOT NULL,
    head TEXT NOT NULL,
    name TEXT NOT NULL,
    external_id TEXT NOT NULL,
    run_id INTEGER,
    phase TEXT NOT NULL,
    reruns INTEGER NOT NULL,
    basis TEXT,
    errors INTEGER NOT NULL,
    retry_at INTEGER,
    PRIMARY KEY (repository_id, head, name)
) STRICT;
CREATE INDEX unfinished_checks ON checks (repository_id) WHERE phase NOT IN ('completed', 'cancelled');

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository_id INTEGER NOT NULL,
    repository TEXT NOT NULL,
    head TEXT NOT NULL,
    name TEXT NOT NULL,
    finished_at INTEGER NOT NULL,
    folder TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_head ON runs (head);

-- What people decided, and the commands that were refused. Rows are never changed.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository_id INTEGER, -- NULL for a stop or resume of every repository
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    pull INTEGER,
    head TEXT,
    decided_at INTEGER NOT NULL,
    decision TEXT NOT NULL,
    UNIQUE (source, kind)
) STRICT;
CREATE INDEX decisions_by_pull ON decisions (repository_id, pull);
CREATE INDEX decisions_by_kind ON decisions (kind, repository_id);

-- The target that a pull request had when an approval, not yet bound to a verdict, was first seen.
CREATE TABLE sightings (source TEXT PRIMARY KEY, target TEXT NOT NULL) STRICT;

-- What the latest verdict on a pull request's head asks a person to accept.
CREATE TABLE held (
    repository_id INTEGER NOT NULL,
    head TEXT NOT NULL,
    pull INTEGER NOT NULL,
    items TEXT NOT NULL,
    PRIMARY KEY (repository_id, head, pull)
) STRICT;

-- GitHub's API shows neither who edited a body nor an edit in a comment's first second.
CREATE TABLE body_edits (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    body TEXT NOT NULL, -- a digest, as is earlier_body
    earlier_body TEXT, -- NULL, as is earlier_claims, unless a bot other than the author edited it
    earlier_claims TEXT,
    PRIMARY KEY (repository_id, pull, body)
) STRICT;
CREATE TABLE edited_comments (id INTEGER PRIMARY KEY) STRICT;

-- Comments that the gate has posted, and must not post again.
CREATE TABLE notices (
    repository_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (repository_id, key)
) STRICT;

-- Which tasks each open or merged pull request claims.
CREATE TABLE task_claims (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    task TEXT NOT NULL,
    head TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('draft', 'ready', 'merged')),
    PRIMARY KEY (repository_id, pull, task)
) STRICT;

CREATE TABLE task_results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository_id INTEGER NOT NULL,
    task TEXT NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    outcome TEXT NOT NULL,
    is_attempt INTEGER NOT NULL, -- 0 for a draft, which may fail freely
    judged_at INTEGER NOT NULL
) STRICT;
CREATE INDEX task_results_by_task ON task_results (repository_id, task, head);
CREATE INDEX task_results_by_pull ON task_results (repository_id, pull);
