-- Times are seconds since 1970.

CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    repository INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    -- The id of the newest `/mergegate review` that it answers, or 0.
    asked INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('judging', 'judged', 'done', 'superseded')),
    attempts INTEGER NOT NULL DEFAULT 0,
    advice TEXT,
    at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE INDEX rounds_by_pull ON rounds (repository, pull);
CREATE INDEX rounds_by_head ON rounds (repository, head);
CREATE INDEX rounds_by_age ON rounds (at);

-- The heads that have the advisory check.
CREATE TABLE checks (
    repository INTEGER NOT NULL,
    head TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (repository, head)
) STRICT;

-- Tokens spent or reserved, by UTC day.
CREATE TABLE spending (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL) STRICT;
