PRAGMA foreign_keys = OFF;
PRAGMA auto_vacuum = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = DELETE;
BEGIN TRANSACTION;
CREATE TABLE checks (
    repository INTEGER NOT NULL,
    head TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (repository, head)
) STRICT;
INSERT INTO "checks" VALUES(5000000000,'5c303b62a4493ca97ee80964ec9e7e49642d9edb',1798558515);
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
INSERT INTO "rounds" VALUES(1,5000000000,1,'5c303b62a4493ca97ee80964ec9e7e49642d9edb',0,'done',1,'{"findings":[{"judges":["reviewer"],"severity":"major","rule":"correctness","path":"ci/script","line":1,"end_line":1,"title":"The script does nothing","body":"","suggestion":null,"in_diff":true,"fingerprint":"2f3f81f3bba74327","place":"comment"}],"judges":[{"id":"reviewer","model":"some-model","answered":true,"findings":1,"confidence":0.9,"tokens":680,"duration_ms":37}],"notes":[],"unread":[],"dropped":{"misquoted":0,"elsewhere":0,"excess":0}}',1798558515);
CREATE TABLE spending (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL) STRICT;
INSERT INTO "spending" VALUES('2026-12-29',680);
CREATE INDEX rounds_by_pull ON rounds (repository, pull);
CREATE INDEX rounds_by_head ON rounds (repository, head);
CREATE INDEX rounds_by_age ON rounds (at);
COMMIT;
