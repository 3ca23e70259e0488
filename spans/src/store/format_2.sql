-- An agent's trace may link only to runs of the repositories that it has a `token_repository` mark for.
-- One from before these marks keeps the repositories that it is linked to, and can gain no other.
INSERT OR IGNORE INTO marks
SELECT agent, 'token_repository', CAST(repository_id AS TEXT), repository_id FROM (
    SELECT id agent, id run FROM traces WHERE reported_spans
    UNION SELECT id, trace FROM marks JOIN traces ON trace_id = value WHERE marks.kind = 'trailer' AND reported_spans
    UNION SELECT reported.trace, judged.trace FROM marks reported JOIN marks judged USING (value)
        WHERE reported.kind = 'reported_revision' AND judged.kind = 'judged_revision'
) CROSS JOIN marks ON trace = run AND kind = 'repository' AND repository_id NOT NULL;

-- Calls are counted, a judge's tokens stand apart from the agent's, and a run says whose work it is.
ALTER TABLE spans ADD COLUMN is_tool INTEGER NOT NULL DEFAULT 0;
UPDATE spans SET is_tool = 1 WHERE body ->> 'kind' = 'tool';
ALTER TABLE traces ADD COLUMN model_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE traces ADD COLUMN tool_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE traces ADD COLUMN judge_tokens INTEGER;
ALTER TABLE traces ADD COLUMN work TEXT; -- the attributes of its run
INSERT OR IGNORE INTO marks
SELECT trace, 'text', lower(body ->> '$.attributes."error.type"'), NULL FROM spans WHERE error
UNION SELECT trace, 'pull', body ->> '$.attributes."vcs.change.id"', NULL FROM spans WHERE verdict NOT NULL;
