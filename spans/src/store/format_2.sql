-- An agent's trace may link only to runs of the repositories that it has a `token_repository` mark for.
-- One from before these marks keeps the repositories that it is linked to, and can gain no other.
INSERT OR IGNORE INTO marks
SELECT agent, 'token_repository', CAST(repository_id AS TEXT), repository_id FROM (
    SELECT id agent, id run FROM traces WHERE reported_spans
    UNION SELECT id, trace FROM marks JOIN traces ON trace_id = value WHERE marks.kind = 'trailer' AND reported_spans
    UNION SELECT reported.trace, judged.trace FROM marks reported JOIN marks judged USING (value)
        WHERE reported.kind = 'reported_revision' AND judged.kind = 'judged_revision'
) CROSS JOIN marks ON trace = run AND kind = 'repository' AND repository_id NOT NULL;
