PRAGMA foreign_keys = OFF;
PRAGMA auto_vacuum = 1;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE marks (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    repository_id INTEGER,
    PRIMARY KEY (trace, kind, value)
) STRICT, WITHOUT ROWID;
INSERT INTO "marks" VALUES(10,'judged_revision','5c303b62a4493ca97ee80964ec9e7e49642d9edb',NULL);
INSERT INTO "marks" VALUES(10,'repository','acme/widget',5000000000);
INSERT INTO "marks" VALUES(10,'revision','5c303b62a4493ca97ee80964ec9e7e49642d9edb',NULL);
INSERT INTO "marks" VALUES(10,'run','b4a6f8b8-5d4a-4503-a13c-e967ac87974a',NULL);
INSERT INTO "marks" VALUES(10,'text','acme/widget',NULL);
INSERT INTO "marks" VALUES(10,'text','fetch',NULL);
INSERT INTO "marks" VALUES(10,'text','mergegate',NULL);
INSERT INTO "marks" VALUES(10,'text','plan',NULL);
INSERT INTO "marks" VALUES(10,'text','publish',NULL);
INSERT INTO "marks" VALUES(10,'text','run mergegate',NULL);
INSERT INTO "marks" VALUES(10,'text','verify oracle.unit',NULL);
INSERT INTO "marks" VALUES(10,'text','verify protected',NULL);
INSERT INTO "marks" VALUES(19,'text','write the script',NULL);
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
INSERT INTO "spans" VALUES(10,'ca7981d6d476aa12',0,X'6ABAD90ED76D71CDF170B8D052EDEDB6',0,1798558515868360126,1798558515868424597,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"ca7981d6d476aa12","parent_span_id":"07d0b86596bb1cb7","origin":"gate","kind":"fetch","name":"fetch","subject":null,"start_ns":1798558515868360126,"end_ns":1798558515868424597,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(10,'9469460be99ece2b',0,X'E036150CFFE14AE9B5C1653C07B3770B',0,1798558515887292992,1798558515889652137,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"9469460be99ece2b","parent_span_id":"07d0b86596bb1cb7","origin":"gate","kind":"plan","name":"plan","subject":null,"start_ns":1798558515887292992,"end_ns":1798558515889652137,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(10,'37f717d1bfc5a12b',0,X'53D14A440E6EC4EC5A873134FA7A889D',0,1798558515904888749,1798558515921274646,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"37f717d1bfc5a12b","parent_span_id":"07d0b86596bb1cb7","origin":"gate","kind":"publish","name":"publish","subject":null,"start_ns":1798558515904888749,"end_ns":1798558515921274646,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(10,'9baa00e48a48f378',0,X'369500DFC62BF5C34D353378C20F9C05',0,1798558515921371118,1798558515921418256,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"9baa00e48a48f378","parent_span_id":"07d0b86596bb1cb7","origin":"gate","kind":"verify","name":"verify oracle.unit","subject":null,"start_ns":1798558515921371118,"end_ns":1798558515921418256,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{"cicd.pipeline.task.name":"oracle.unit","cicd.pipeline.task.run.id":"b4a6f8b8-5d4a-4503-a13c-e967ac87974a/oracle.unit","cicd.pipeline.task.run.result":"success","gate_eligible":true,"mergegate.flaky":false,"mergegate.policy.version":"81d197b3a562","mergegate.reused":true,"mergegate.rule":"oracle.unit","mergegate.status":"pass","vcs.ref.head.revision":"5c303b62a4493ca97ee80964ec9e7e49642d9edb"},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(10,'ea3f663155ab70d1',0,X'0A3BD15A8F7BA5EE3298F68C54E456BF',0,1798558515921437893,1798558515921460255,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"ea3f663155ab70d1","parent_span_id":"07d0b86596bb1cb7","origin":"gate","kind":"verify","name":"verify protected","subject":null,"start_ns":1798558515921437893,"end_ns":1798558515921460255,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{"cicd.pipeline.task.name":"protected","cicd.pipeline.task.run.id":"b4a6f8b8-5d4a-4503-a13c-e967ac87974a/protected","cicd.pipeline.task.run.result":"success","gate_eligible":true,"mergegate.flaky":false,"mergegate.policy.version":"81d197b3a562","mergegate.reused":false,"mergegate.rule":"protected","mergegate.status":"pass","vcs.ref.head.revision":"5c303b62a4493ca97ee80964ec9e7e49642d9edb"},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(10,'07d0b86596bb1cb7',0,X'EC46B523529AB5FCE43E508F442CC3EC',1,1798558515868297469,1798558515921504949,0,NULL,NULL,NULL,NULL,'pass','{"trace_id":"ac689a515945397c6a50e9f92fc7756e","span_id":"07d0b86596bb1cb7","parent_span_id":null,"origin":"gate","kind":"run","name":"RUN mergegate","subject":null,"start_ns":1798558515868297469,"end_ns":1798558515921504949,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{"cicd.pipeline.action.name":"RUN","cicd.pipeline.name":"mergegate","cicd.pipeline.result":"success","cicd.pipeline.run.id":"b4a6f8b8-5d4a-4503-a13c-e967ac87974a","gate_eligible":true,"mergegate.policy.version":"81d197b3a562","mergegate.repository":"acme/widget","mergegate.repository.id":5000000000,"mergegate.verdict":"pass","vcs.change.id":"1","vcs.ref.base.name":"main","vcs.ref.base.revision":"c24d5d793be27f575d0cac237eb68e2304844959","vcs.ref.head.revision":"5c303b62a4493ca97ee80964ec9e7e49642d9edb","vcs.repository.url.full":"http://127.0.0.1:39099/acme/widget"},"resource":{"service.name":"mergegate","service.version":"0.1.0","telemetry.sdk.language":"rust","telemetry.sdk.name":"opentelemetry","telemetry.sdk.version":"0.33.1"},"scope":"mergegate","events":[],"links":[],"withheld":0}');
INSERT INTO "spans" VALUES(19,'0000000000000001',1,X'24E34F643FD7FADF10C8A427E0F4F508',1,1798558516583700404,1798558516583700404,0,NULL,NULL,NULL,NULL,NULL,'{"trace_id":"5b8efff798038103d269b633813fc60c","span_id":"0000000000000001","parent_span_id":null,"origin":"reported","kind":"other","name":"write the script","subject":null,"start_ns":1798558516583700404,"end_ns":1798558516583700404,"error":false,"status_message":null,"usage":null,"tool_call_ids":[],"attributes":{},"resource":{},"scope":null,"events":[],"links":[],"withheld":0}');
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
INSERT INTO "traces" VALUES(10,'ac689a515945397c6a50e9f92fc7756e',1798558515972098615,'RUN mergegate','run','mergegate',1798558515868297469,1798558515921504949,6,0,4620,0,NULL,NULL,NULL,NULL,'pass',1798558515868297469);
INSERT INTO "traces" VALUES(19,'5b8efff798038103d269b633813fc60c',1798558516616786840,'write the script','other',NULL,1798558516583700404,1798558516583700404,1,1,381,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE INDEX traces_by_age ON traces (received_ns);
CREATE INDEX marks_by_value ON marks (kind, value);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('traces',24);
COMMIT;
