-- A run's id is its check run's `external_id`, and the name of its folder.
ALTER TABLE runs ADD COLUMN run TEXT;
ALTER TABLE runs ADD COLUMN about TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN withdrawn_at INTEGER; -- when a queued check took its place
UPDATE runs SET run = coalesce(substr(folder, length('runs/') + 1), 'run-' || id);
CREATE UNIQUE INDEX runs_by_id ON runs (run);
CREATE INDEX runs_by_repository ON runs (repository_id, id);

CREATE TABLE repositories (
    id INTEGER PRIMARY KEY,
    installation INTEGER NOT NULL,
    full_name TEXT NOT NULL,
    private INTEGER NOT NULL, -- also 1 while the App cannot read it
    first_seen_at INTEGER NOT NULL,
    merges_read_to INTEGER NOT NULL -- by GitHub's clock
) STRICT;

-- The mode that last judged changes to a branch. The default branch has the name ''.
CREATE TABLE modes (
    repository_id INTEGER NOT NULL,
    branch TEXT NOT NULL,
    shadow INTEGER NOT NULL,
    PRIMARY KEY (repository_id, branch)
) STRICT;
INSERT INTO modes SELECT DISTINCT repository_id, '', 0 FROM checks;

CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    repository_id INTEGER, -- NULL for a stop or resume of every repository
    repository TEXT,
    key TEXT NOT NULL UNIQUE, -- so that a step repeated after a crash adds nothing
    event TEXT NOT NULL
) STRICT;
CREATE INDEX ledger_by_repository ON ledger (repository_id, id);
CREATE TRIGGER ledger_is_never_changed BEFORE UPDATE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_is_never_cut BEFORE DELETE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;

-- Merges whose outcome is still open.
CREATE TABLE maturing (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (repository_id, pull)
) STRICT;
