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
