-- The columns after `received_ns` sum up the trace's spans.
CREATE TABLE traces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id TEXT NOT NULL UNIQUE,
    -- When its latest span arrived, by our own clock.
    received_ns INTEGER NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    kind TEXT NOT NULL DEFAULT '',
    service TEXT,
    start_ns INTEGER,
    end_ns INTEGER,
    spans INTEGER NOT NULL DEFAULT 0,
    reported_spans INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    errors INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    cost_usd REAL,
    verdict TEXT,
    verdict_ns INTEGER
) STRICT;
CREATE INDEX traces_by_age ON traces (received_ns);

-- Rows are never updated, so a sender cannot overwrite a span. One that is sent again has the same digest.
CREATE TABLE spans (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    span_id TEXT NOT NULL,
    reported INTEGER NOT NULL,
    digest BLOB NOT NULL,
    is_root INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    error INTEGER NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    cost_usd REAL,
    verdict TEXT,
    body TEXT NOT NULL,
    UNIQUE (trace, span_id, reported, digest)
) STRICT;

-- What a trace is found and linked by.
CREATE TABLE marks (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    repository_id INTEGER,
    PRIMARY KEY (trace, kind, value)
) STRICT, WITHOUT ROWID;
CREATE INDEX marks_by_value ON marks (kind, value);
