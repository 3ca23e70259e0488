-- The commit that a review was given on. GitHub can move a review to a later head.
CREATE TABLE review_commits (review INTEGER PRIMARY KEY, head TEXT NOT NULL) STRICT;

-- Each pull request's latest head, with a time by which it was the head, by GitHub's clock.
CREATE TABLE head_sightings (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (repository_id, pull)
) STRICT;

-- Each pass over the open pull requests counts these.
CREATE INDEX failed_attempts ON task_results (repository_id, task) WHERE is_attempt AND outcome = 'false_success';

-- A run with no verdict is known only by its check.
ALTER TABLE checks ADD COLUMN pull INTEGER;
CREATE INDEX checks_by_run ON checks (external_id);

-- The entry that each pull request has in a merge queue. Its ref can go while it still waits.
CREATE TABLE queue_entries (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    reference TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (repository_id, head)
) STRICT;

-- The claims of pull requests that were closed and not merged.
CREATE TABLE closed_claims (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    task TEXT NOT NULL,
    head TEXT NOT NULL,
    PRIMARY KEY (repository_id, pull, task)
) STRICT;
