PRAGMA foreign_keys = OFF;
PRAGMA auto_vacuum = 0;
PRAGMA user_version = 2;
PRAGMA journal_mode = DELETE;
BEGIN TRANSACTION;
CREATE TABLE body_edits (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    body TEXT NOT NULL, -- a digest, as is earlier_body
    earlier_body TEXT, -- NULL, as is earlier_claims, unless a bot other than the author edited it
    earlier_claims TEXT,
    PRIMARY KEY (repository_id, pull, body)
) STRICT;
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
INSERT INTO "decisions" VALUES(1,5000000000,'approval','review 5000000017',1,'5c303b62a4493ca97ee80964ec9e7e49642d9edb',1798558515,'{"kind":"approval","via":"review","source":"review 5000000017","who":"maintainer","why":"","pull":1,"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","oracle":null,"items":["51d0ed1839b6e8a357e49f2bc34b3d1a"]}');
INSERT INTO "decisions" VALUES(2,5000000000,'waiver','request 7655bb33-a3e0-4b43-a121-282437ad60c5',NULL,'e4aba1ee2fd391c2b478de33d42be441d27e3081',1798558516,'{"kind":"waiver","via":"admin_token","source":"request 7655bb33-a3e0-4b43-a121-282437ad60c5","who":"lead","why":"It is known","pull":null,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","oracle":"unit","items":[]}');
INSERT INTO "decisions" VALUES(3,5000000000,'approval','request c5a2ca94-15d7-4936-b44d-2eab47bcf206',2,'e4aba1ee2fd391c2b478de33d42be441d27e3081',1798558516,'{"kind":"approval","via":"admin_token","source":"request c5a2ca94-15d7-4936-b44d-2eab47bcf206","who":"lead","why":"It is wanted","pull":2,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","oracle":null,"items":["c796c0e8da4f7a8c3561e3ebc79379f3"]}');
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    event TEXT NOT NULL,
    action TEXT,
    repository_id INTEGER,
    received_at INTEGER NOT NULL
) STRICT;
INSERT INTO "deliveries" VALUES('632a8620-b075-40cb-befa-bbbd0f02a841','push',NULL,5000000000,1798558515);
INSERT INTO "deliveries" VALUES('38a5bb71-28a3-4d56-90db-81dbc23d23f6','push',NULL,5000000000,1798558515);
INSERT INTO "deliveries" VALUES('b0a2c4c7-2c0c-4d3e-ab53-1050f864ffae','pull_request','opened',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('e4e68ef3-1f00-4138-a103-7ace70795d7f','check_run','created',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('d9f49bbf-db62-455f-ab26-aa716406a33e','check_run','completed',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('5f5564c7-ae05-426e-97f9-e61e55181ca1','check_run','created',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('aaa6527d-f18f-424a-b4e7-16b93d4baafe','check_run','completed',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('6b4987eb-d9bc-4ffe-b3e9-482abf9de56d','pull_request_review','submitted',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('13715301-fb8f-46a4-916d-f8e3c1441a8b','pull_request_review','submitted',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('dbb873f3-a246-41f8-a762-3b5b22873571','check_run','created',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('0d75795f-bac3-4396-86a9-3ca0333520be','check_run','completed',5000000000,1798558515);
INSERT INTO "deliveries" VALUES('981891e5-97a1-4b57-b2b0-908a3ba6fc9a','push',NULL,5000000000,1798558515);
INSERT INTO "deliveries" VALUES('30bd731d-16ad-4209-bafe-2bd98ebd2dab','pull_request','opened',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('e00e2cea-188d-401d-9f45-29b626d24910','check_run','created',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('aed8413d-78ed-4a01-8e1b-1f1ef36ccfb5','check_run','completed',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('3642ef5d-e071-4f3e-9f28-8055df149ac0','check_run','created',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('0e4284e3-e75b-47a1-9c94-bd61764897ec','check_run','completed',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('35f1b27d-2977-4854-b062-9da9d7ce79ed','check_run','created',5000000000,1798558516);
INSERT INTO "deliveries" VALUES('a36478c7-7b06-45e0-b8a6-a86a79899680','check_run','completed',5000000000,1798558516);
CREATE TABLE edited_comments (id INTEGER PRIMARY KEY) STRICT;
CREATE TABLE held (
    repository_id INTEGER NOT NULL,
    head TEXT NOT NULL,
    pull INTEGER NOT NULL,
    items TEXT NOT NULL,
    PRIMARY KEY (repository_id, head, pull)
) STRICT;
INSERT INTO "held" VALUES(5000000000,'5c303b62a4493ca97ee80964ec9e7e49642d9edb',1,'[{"key":"51d0ed1839b6e8a357e49f2bc34b3d1a","rule":"protected","what":"adds `ci/script`","accepted":true,"approved_by":["maintainer"]}]');
INSERT INTO "held" VALUES(5000000000,'e4aba1ee2fd391c2b478de33d42be441d27e3081',2,'[{"key":"c796c0e8da4f7a8c3561e3ebc79379f3","rule":"protected","what":"adds `ci/other`","accepted":true,"approved_by":["lead"]}]');
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    repository_id INTEGER, -- NULL for a stop or resume of every repository
    repository TEXT,
    key TEXT NOT NULL UNIQUE, -- so that a step repeated after a crash adds nothing
    event TEXT NOT NULL
) STRICT;
INSERT INTO "ledger" VALUES(1,1798558515,5000000000,'acme/widget','verdict ad3e70fe-8c5b-4966-b806-d592c355252b a4aeb367570f6a85b35be7ec9457c16b2dde02bbf95ded2cfebaebd3c5d93dbf hold','{"kind":"verdict","run":"ad3e70fe-8c5b-4966-b806-d592c355252b","check":"mergegate","pull":1,"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","basis":"a4aeb367570f6a85b35be7ec9457c16b2dde02bbf95ded2cfebaebd3c5d93dbf","verdict":"hold","results":[{"rule":"oracle.unit","status":"pass","flaky":false},{"rule":"protected","status":"hold","flaky":false}],"tasks":[],"held":["51d0ed1839b6e8a357e49f2bc34b3d1a"]}');
INSERT INTO "ledger" VALUES(2,1798558515,5000000000,'acme/widget','decision review 5000000017','{"kind":"approval","who":"maintainer","via":"review","why":"","pull":1,"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","oracle":null,"items":["51d0ed1839b6e8a357e49f2bc34b3d1a"]}');
INSERT INTO "ledger" VALUES(3,1798558515,5000000000,'acme/widget','verdict b4a6f8b8-5d4a-4503-a13c-e967ac87974a 9d3566b7fe7b0f4cfd6e92c60a8e5e02187a427b56a807f6d15eb15b9dae959f pass','{"kind":"verdict","run":"b4a6f8b8-5d4a-4503-a13c-e967ac87974a","check":"mergegate","pull":1,"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","basis":"9d3566b7fe7b0f4cfd6e92c60a8e5e02187a427b56a807f6d15eb15b9dae959f","verdict":"pass","results":[{"rule":"oracle.unit","status":"pass","flaky":false},{"rule":"protected","status":"pass","flaky":false}],"tasks":[],"held":["51d0ed1839b6e8a357e49f2bc34b3d1a"]}');
INSERT INTO "ledger" VALUES(4,1798558516,5000000000,'acme/widget','verdict 8b40bd0c-ed3f-4418-ad6d-cf10b924f8e3 e1ceb074e1a6b9130e255cd24bc318791e5e46b34843eef38c528dc9bc7ea558 fail','{"kind":"verdict","run":"8b40bd0c-ed3f-4418-ad6d-cf10b924f8e3","check":"mergegate","pull":2,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","basis":"e1ceb074e1a6b9130e255cd24bc318791e5e46b34843eef38c528dc9bc7ea558","verdict":"fail","results":[{"rule":"oracle.unit","status":"fail","flaky":false},{"rule":"task.hidden","status":"hold","flaky":false},{"rule":"protected","status":"hold","flaky":false}],"tasks":[{"id":"hidden","outcome":"policy_breach"}],"held":["c796c0e8da4f7a8c3561e3ebc79379f3"]}');
INSERT INTO "ledger" VALUES(5,1798558516,5000000000,'acme/widget','decision request 7655bb33-a3e0-4b43-a121-282437ad60c5','{"kind":"waiver","who":"lead","via":"admin_token","why":"It is known","pull":null,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","oracle":"unit","items":[]}');
INSERT INTO "ledger" VALUES(6,1798558516,5000000000,'acme/widget','verdict a0a1ff81-1e5e-49d8-bc56-6eb7b476c753 55d9bd8c017aa103030704e151e3111796756fa35ecf9b438ef39432b2ef0b00 hold','{"kind":"verdict","run":"a0a1ff81-1e5e-49d8-bc56-6eb7b476c753","check":"mergegate","pull":2,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","basis":"55d9bd8c017aa103030704e151e3111796756fa35ecf9b438ef39432b2ef0b00","verdict":"hold","results":[{"rule":"oracle.unit","status":"pass","flaky":false},{"rule":"task.hidden","status":"hold","flaky":false},{"rule":"protected","status":"hold","flaky":false}],"tasks":[{"id":"hidden","outcome":"policy_breach"}],"held":["c796c0e8da4f7a8c3561e3ebc79379f3"]}');
INSERT INTO "ledger" VALUES(7,1798558516,5000000000,'acme/widget','decision request c5a2ca94-15d7-4936-b44d-2eab47bcf206','{"kind":"approval","who":"lead","via":"admin_token","why":"It is wanted","pull":2,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","oracle":null,"items":["c796c0e8da4f7a8c3561e3ebc79379f3"]}');
INSERT INTO "ledger" VALUES(8,1798558516,5000000000,'acme/widget','verdict fd2f61c3-cea6-4e78-b076-e7ed051a9f92 654fe73fed80eeece20d61b3bc81745e7340980cb828089f521d9d753dce2d24 pass','{"kind":"verdict","run":"fd2f61c3-cea6-4e78-b076-e7ed051a9f92","check":"mergegate","pull":2,"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","basis":"654fe73fed80eeece20d61b3bc81745e7340980cb828089f521d9d753dce2d24","verdict":"pass","results":[{"rule":"oracle.unit","status":"pass","flaky":false},{"rule":"task.hidden","status":"pass","flaky":false},{"rule":"protected","status":"pass","flaky":false}],"tasks":[{"id":"hidden","outcome":"verified_outcome"}],"held":["c796c0e8da4f7a8c3561e3ebc79379f3"]}');
CREATE TABLE maturing (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (repository_id, pull)
) STRICT;
CREATE TABLE modes (
    repository_id INTEGER NOT NULL,
    branch TEXT NOT NULL,
    shadow INTEGER NOT NULL,
    PRIMARY KEY (repository_id, branch)
) STRICT;
INSERT INTO "modes" VALUES(5000000000,'',0);
CREATE TABLE notices (
    repository_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (repository_id, key)
) STRICT;
CREATE TABLE repositories (
    id INTEGER PRIMARY KEY,
    installation INTEGER NOT NULL,
    full_name TEXT NOT NULL,
    private INTEGER NOT NULL, -- also 1 while the App cannot read it
    first_seen_at INTEGER NOT NULL,
    merges_read_to INTEGER NOT NULL -- by GitHub's clock
) STRICT;
INSERT INTO "repositories" VALUES(5000000000,7001,'acme/widget',1,1798558515,1798558515);
CREATE TABLE reruns (
    repository_id INTEGER NOT NULL,
    head TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (repository_id, head)
) STRICT;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository_id INTEGER NOT NULL,
    repository TEXT NOT NULL,
    head TEXT NOT NULL,
    name TEXT NOT NULL,
    finished_at INTEGER NOT NULL,
    folder TEXT,
    record TEXT NOT NULL
, run TEXT, about TEXT NOT NULL DEFAULT '{}', withdrawn_at INTEGER) STRICT;
INSERT INTO "runs" VALUES(1,5000000000,'acme/widget','5c303b62a4493ca97ee80964ec9e7e49642d9edb','mergegate',1798558515,'runs/ad3e70fe-8c5b-4966-b806-d592c355252b','{"schema":1,"verdict":"hold","head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","results":[{"id":"unit","status":"pass","rule":"oracle.unit","reason":"passed","duration_ms":30,"reused":false,"layer":"runtime","log":"oracle-unit.log"},{"id":"protected","status":"hold","rule":"protected","reason":"adds `ci/script`","duration_ms":0,"reused":false}],"tasks":[],"held":[{"key":"51d0ed1839b6e8a357e49f2bc34b3d1a","rule":"protected","what":"adds `ci/script`","accepted":false,"approved_by":[]}],"notes":[]}','ad3e70fe-8c5b-4966-b806-d592c355252b','{"repository":"acme/widget","repository_id":5000000000,"repository_url":"http://127.0.0.1:39099/acme/widget","identity":"mirror:5000000000","check":"mergegate","title":"Merge reviewed","pull":1,"target":"main","request":{"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","target":"c24d5d793be27f575d0cac237eb68e2304844959","trusted":"c24d5d793be27f575d0cac237eb68e2304844959","claims":[],"earlier_claims":[],"repository":"acme/widget","context":{"author":{"login":"contributor","is_bot":false},"author_is_approver":false,"from_fork":false,"decisions":{"as_approved":false,"approvals":[],"waivers":[]},"failed_claims":[],"failed_heads":{},"has_bundles":true,"trusted_branch":"main"},"fresh":false,"cold":false}}',1798558515);
INSERT INTO "runs" VALUES(2,5000000000,'acme/widget','5c303b62a4493ca97ee80964ec9e7e49642d9edb','mergegate',1798558515,'runs/b4a6f8b8-5d4a-4503-a13c-e967ac87974a','{"schema":1,"verdict":"pass","head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","results":[{"id":"unit","status":"pass","rule":"oracle.unit","reason":"passed","duration_ms":30,"reused":true,"layer":"runtime","log":"oracle-unit.log"},{"id":"protected","status":"pass","rule":"protected","reason":"approved by maintainer: adds `ci/script`","duration_ms":0,"reused":false}],"tasks":[],"held":[{"key":"51d0ed1839b6e8a357e49f2bc34b3d1a","rule":"protected","what":"adds `ci/script`","accepted":true,"approved_by":["maintainer"]}],"notes":[]}','b4a6f8b8-5d4a-4503-a13c-e967ac87974a','{"repository":"acme/widget","repository_id":5000000000,"repository_url":"http://127.0.0.1:39099/acme/widget","identity":"mirror:5000000000","check":"mergegate","title":"Merge reviewed","pull":1,"target":"main","request":{"head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","target":"c24d5d793be27f575d0cac237eb68e2304844959","trusted":"c24d5d793be27f575d0cac237eb68e2304844959","claims":[],"earlier_claims":[],"repository":"acme/widget","context":{"author":{"login":"contributor","is_bot":false},"author_is_approver":false,"from_fork":false,"decisions":{"as_approved":false,"approvals":[{"who":"maintainer","head":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","items":["51d0ed1839b6e8a357e49f2bc34b3d1a"]}],"waivers":[]},"failed_claims":[],"failed_heads":{},"has_bundles":true,"trusted_branch":"main"},"fresh":false,"cold":false}}',NULL);
INSERT INTO "runs" VALUES(3,5000000000,'acme/widget','e4aba1ee2fd391c2b478de33d42be441d27e3081','mergegate',1798558516,'runs/8b40bd0c-ed3f-4418-ad6d-cf10b924f8e3','{"schema":1,"verdict":"fail","head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","results":[{"id":"unit","status":"fail","rule":"oracle.unit","reason":"exit code 1","duration_ms":30,"reused":false,"layer":"runtime","output":"looking for damage","log":"oracle-unit.log"},{"id":"hidden","status":"hold","rule":"task.hidden","reason":"policy_breach: its command passes, but `protected` holds this change","duration_ms":58,"reused":false,"log":"base-task-hidden.log"},{"id":"protected","status":"hold","rule":"protected","reason":"adds `ci/other`","duration_ms":0,"reused":false}],"tasks":[{"id":"hidden","outcome":"policy_breach"}],"held":[{"key":"c796c0e8da4f7a8c3561e3ebc79379f3","rule":"protected","what":"adds `ci/other`","accepted":false,"approved_by":[]}],"notes":[]}','8b40bd0c-ed3f-4418-ad6d-cf10b924f8e3','{"repository":"acme/widget","repository_id":5000000000,"repository_url":"http://127.0.0.1:39099/acme/widget","identity":"mirror:5000000000","check":"mergegate","title":"Merge ordered","pull":2,"target":"main","request":{"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","target":"c24d5d793be27f575d0cac237eb68e2304844959","trusted":"c24d5d793be27f575d0cac237eb68e2304844959","claims":[{"id":"hidden"}],"earlier_claims":[],"repository":"acme/widget","context":{"author":{"login":"contributor","is_bot":false},"author_is_approver":false,"from_fork":false,"decisions":{"as_approved":false,"approvals":[],"waivers":[]},"failed_claims":[],"failed_heads":{},"has_bundles":true,"trusted_branch":"main"},"fresh":false,"cold":false}}',1798558516);
INSERT INTO "runs" VALUES(4,5000000000,'acme/widget','e4aba1ee2fd391c2b478de33d42be441d27e3081','mergegate',1798558516,'runs/a0a1ff81-1e5e-49d8-bc56-6eb7b476c753','{"schema":1,"verdict":"hold","head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","results":[{"id":"unit","status":"pass","rule":"oracle.unit","reason":"waived by lead (“It is known”): exit code 1","duration_ms":30,"reused":true,"layer":"runtime","output":"looking for damage","log":"oracle-unit.log"},{"id":"hidden","status":"hold","rule":"task.hidden","reason":"policy_breach: its command passes, but `protected` holds this change","duration_ms":58,"reused":true,"log":"base-task-hidden.log"},{"id":"protected","status":"hold","rule":"protected","reason":"adds `ci/other`","duration_ms":0,"reused":false}],"tasks":[{"id":"hidden","outcome":"policy_breach"}],"held":[{"key":"c796c0e8da4f7a8c3561e3ebc79379f3","rule":"protected","what":"adds `ci/other`","accepted":false,"approved_by":[]}],"notes":[]}','a0a1ff81-1e5e-49d8-bc56-6eb7b476c753','{"repository":"acme/widget","repository_id":5000000000,"repository_url":"http://127.0.0.1:39099/acme/widget","identity":"mirror:5000000000","check":"mergegate","title":"Merge ordered","pull":2,"target":"main","request":{"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","target":"c24d5d793be27f575d0cac237eb68e2304844959","trusted":"c24d5d793be27f575d0cac237eb68e2304844959","claims":[{"id":"hidden"}],"earlier_claims":[],"repository":"acme/widget","context":{"author":{"login":"contributor","is_bot":false},"author_is_approver":false,"from_fork":false,"decisions":{"as_approved":false,"approvals":[],"waivers":[{"who":"lead","oracle":"unit","why":"It is known"}]},"failed_claims":["hidden"],"failed_heads":{},"has_bundles":true,"trusted_branch":"main"},"fresh":false,"cold":false}}',1798558516);
INSERT INTO "runs" VALUES(5,5000000000,'acme/widget','e4aba1ee2fd391c2b478de33d42be441d27e3081','mergegate',1798558516,'runs/fd2f61c3-cea6-4e78-b076-e7ed051a9f92','{"schema":1,"verdict":"pass","head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","base":"c24d5d793be27f575d0cac237eb68e2304844959","policy":"81d197b3a562","results":[{"id":"unit","status":"pass","rule":"oracle.unit","reason":"waived by lead (“It is known”): exit code 1","duration_ms":30,"reused":true,"layer":"runtime","output":"looking for damage","log":"oracle-unit.log"},{"id":"hidden","status":"pass","rule":"task.hidden","reason":"verified_outcome: its command fails on the base and passes here","duration_ms":58,"reused":true,"log":"base-task-hidden.log"},{"id":"protected","status":"pass","rule":"protected","reason":"approved by lead: adds `ci/other`","duration_ms":0,"reused":false}],"tasks":[{"id":"hidden","outcome":"verified_outcome"}],"held":[{"key":"c796c0e8da4f7a8c3561e3ebc79379f3","rule":"protected","what":"adds `ci/other`","accepted":true,"approved_by":["lead"]}],"notes":[]}','fd2f61c3-cea6-4e78-b076-e7ed051a9f92','{"repository":"acme/widget","repository_id":5000000000,"repository_url":"http://127.0.0.1:39099/acme/widget","identity":"mirror:5000000000","check":"mergegate","title":"Merge ordered","pull":2,"target":"main","request":{"head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","target":"c24d5d793be27f575d0cac237eb68e2304844959","trusted":"c24d5d793be27f575d0cac237eb68e2304844959","claims":[{"id":"hidden"}],"earlier_claims":[],"repository":"acme/widget","context":{"author":{"login":"contributor","is_bot":false},"author_is_approver":false,"from_fork":false,"decisions":{"as_approved":false,"approvals":[{"who":"lead","head":"e4aba1ee2fd391c2b478de33d42be441d27e3081","items":["c796c0e8da4f7a8c3561e3ebc79379f3"]}],"waivers":[{"who":"lead","oracle":"unit","why":"It is known"}]},"failed_claims":["hidden"],"failed_heads":{},"has_bundles":true,"trusted_branch":"main"},"fresh":false,"cold":false}}',NULL);
CREATE TABLE sightings (source TEXT PRIMARY KEY, target TEXT NOT NULL) STRICT;
INSERT INTO "sightings" VALUES('review 5000000017','main');
CREATE TABLE task_claims (
    repository_id INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    task TEXT NOT NULL,
    head TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('draft', 'ready', 'merged')),
    PRIMARY KEY (repository_id, pull, task)
) STRICT;
INSERT INTO "task_claims" VALUES(5000000000,2,'hidden','e4aba1ee2fd391c2b478de33d42be441d27e3081','draft');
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
INSERT INTO "task_results" VALUES(1,5000000000,'hidden',2,'e4aba1ee2fd391c2b478de33d42be441d27e3081','policy_breach',1,1798558516);
INSERT INTO "task_results" VALUES(2,5000000000,'hidden',2,'e4aba1ee2fd391c2b478de33d42be441d27e3081','policy_breach',1,1798558516);
INSERT INTO "task_results" VALUES(3,5000000000,'hidden',2,'e4aba1ee2fd391c2b478de33d42be441d27e3081','verified_outcome',1,1798558516);
CREATE INDEX deliveries_by_age ON deliveries (received_at);
CREATE INDEX unfinished_checks ON checks (repository_id) WHERE phase NOT IN ('completed', 'cancelled');
CREATE INDEX runs_by_head ON runs (head);
CREATE INDEX decisions_by_pull ON decisions (repository_id, pull);
CREATE INDEX decisions_by_kind ON decisions (kind, repository_id);
CREATE INDEX task_results_by_task ON task_results (repository_id, task, head);
CREATE INDEX task_results_by_pull ON task_results (repository_id, pull);
CREATE UNIQUE INDEX runs_by_id ON runs (run);
CREATE INDEX runs_by_repository ON runs (repository_id, id);
CREATE INDEX ledger_by_repository ON ledger (repository_id, id);
CREATE TRIGGER ledger_is_never_changed BEFORE UPDATE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_is_never_cut BEFORE DELETE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',5);
INSERT INTO "sqlite_sequence" VALUES('ledger',8);
INSERT INTO "sqlite_sequence" VALUES('decisions',3);
INSERT INTO "sqlite_sequence" VALUES('task_results',3);
COMMIT;
