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
