use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{WORKFLOW, assert_catches, assert_writes, policy, repository};

const PYTHON: [(&str, &str); 2] = [("requirements.txt", "six\n"), ("test_a.py", "")];

fn with_python(workflow: &str) -> String {
    policy(&[PYTHON[0], PYTHON[1], (WORKFLOW, workflow)])
}

#[test]
fn a_backend_and_a_frontend_with_matrix_services_and_secrets() {
    let workflow = r#"
on: { pull_request: }
env: { MODE: test, FORCE_COLOR: 1 }
jobs:
  api:
    runs-on: ${{ matrix.os }}
    defaults: { run: { working-directory: api } }
    strategy:
      matrix:
        os: [ubuntu-latest, windows-latest]
        python: ["3.9", "3.10", "3.13", pypy3.10]
    services:
      db:
        image: postgres:16-alpine
        env: { POSTGRES_USER: app, POSTGRES_DB: shop, POSTGRES_PASSWORD: "${{ secrets.DB }}" }
        ports: ["5433:5432"]
      cache: { image: redis, ports: [6379] }
      search: { image: elasticsearch:8 }
    env:
      DATABASE_URL: postgresql://app@localhost:${{ job.services.db.ports[5432] }}/shop
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "${{ matrix.python }}" }
      - uses: someone/magic@v1
      - run: |
          sudo apt-get install libfoo
          foo --init
      - run: |
          python -m pip install --upgrade pip
          if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
          echo "STAGE=one" >> $GITHUB_ENV
      - run: ruff check .
      - run: psql "$DATABASE_URL" -f schema.sql
        env: { PGOPTIONS: -c x=1 }
      - run: coverage run -m pytest -m "not slow"
      - name: Upload
        run: upload --token ${{ secrets.TOKEN }}
  web:
    runs-on: ubuntu-latest
    steps:
      - uses: ./.github/actions/node
        with: { file: web/.nvmrc }
      - run: cd web && npm ci --legacy-peer-deps && npm run generate && npm test -- --ci
  image:
    runs-on: ubuntu-latest
    steps: [{ run: docker build . }]
  mac:
    runs-on: macos-14
    steps: [{ run: make test }]
  shared:
    uses: other/repo/.github/workflows/ci.yml@v1
"#;
    let action = "inputs: { file: {} }\nruns:\n  using: composite\n  steps:\n  - uses: actions/setup-node@v4\n    \
                  with:\n      node-version-file: ${{ inputs.file }}\n";
    assert_writes(
        "workflow",
        &[
            (WORKFLOW, workflow),
            (
                ".github/workflows/release.yml",
                "on: { push: { tags: ['v*'] } }\njobs: { a: { steps: [{ run: pytest }] } }\n",
            ),
            (".github/actions/node/action.yml", action),
            ("api/requirements.txt", ""),
            ("api/test_a.py", ""),
            ("web/.nvmrc", "22\n"),
            ("web/package-lock.json", "{}"),
            ("web/package.json", r#"{ "scripts": { "generate": "gen", "test": "jest" } }"#),
        ],
    );
}

#[test]
fn a_version_file_is_followed_beside_a_matrix() {
    let workflow = "on: push\njobs:\n  test:\n    strategy: { matrix: { python: [3.10, 3.12, 3.13] } }\n    steps:\n    \
                    - uses: actions/setup-python@v5\n      with:\n        python-version: ${{ matrix.python }}\n    - run: pytest\n";
    let policy = policy(&[PYTHON[0], PYTHON[1], (WORKFLOW, workflow), (".python-version", "3.12\n")]);
    assert_has(&policy, r#"tools = [{ name = "python", from = ".python-version" }]"#);
    assert_has(&policy, r#"environments = ["default", "python3.10"]"#);
    assert_lacks(&policy, "python=3.12");
}

#[test]
fn one_shard_never_stands_for_the_suite() {
    let policy = with_python(
        "on: push\njobs:\n  test:\n    strategy: { matrix: { part: [a, b] } }\n    steps:\n    - run: pytest tests/${{ matrix.part }}\n",
    );
    assert_has(&policy, "\npython -m pytest --junitxml=junit.xml\n");
    assert_has(&policy, "that the usual test command does what `pytest tests/b` does");
}

#[test]
fn a_second_job_with_a_service_is_a_second_oracle() {
    let workflow = "on: push\njobs:\n  unit:\n    steps: [{ run: pytest unit || true }]\n  integration:\n    steps:\n    \
                    - run: docker compose up -d cache\n    - run: docker compose exec -T cache redis-cli set a 1\n    - run: pytest integration\n";
    let compose = "services:\n  app: { build: . }\n  cache: { image: 'redis:7', ports: ['6380:6379'] }\n";
    assert_writes("second_job", &[PYTHON[0], PYTHON[1], (WORKFLOW, workflow), ("compose.yaml", compose)]);
}

#[test]
fn a_job_in_a_container_finds_its_service_on_localhost() {
    let policy = with_python(
        "on: push\njobs:\n  test:\n    container: python\n    services: { postgres: { image: postgres } }\n    \
         env: { PGHOST: postgres, URL: 'postgres://postgres:x@postgres/postgres' }\n    steps: [{ run: pytest }]\n",
    );
    assert_has(&policy, r#"PGHOST = "localhost", URL = "postgres://postgres:x@localhost/postgres""#);
    assert_has(&policy, "its container: the gate runs no Docker");
}

#[test]
fn a_called_workflow_of_the_repository_is_read() {
    let called = "on: { workflow_call: { inputs: { marks: { default: x } } } }\njobs:\n  test:\n    steps:\n    - run: pytest -m ${{ inputs.marks }}\n";
    let caller = "on: pull_request\njobs:\n  all:\n    uses: ./.github/workflows/test.yml\n    with: { marks: quick }\n";
    let policy = policy(&[PYTHON[0], PYTHON[1], (WORKFLOW, caller), (".github/workflows/test.yml", called)]);
    assert_has(&policy, "pytest -m quick --junitxml");
}

#[test]
fn with_no_known_project_a_jobs_steps_are_the_oracle() {
    let workflow =
        "on: push\njobs:\n  build:\n    steps:\n    - run: sh configure\n    - run: sh run-tests\n";
    let project = repository(&[
        (WORKFLOW, workflow),
        ("configure", "echo yes > ready\n"),
        ("run-tests", "grep -q yes ready\n"),
    ]);
    project.run(&["init"]).exits(0).says("for the job `build`").says("it passes");
}

#[test]
fn a_workflows_redis_really_serves_the_tests() {
    let workflow = "on: push\njobs:\n  test:\n    services: { cache: { image: redis, ports: ['6390:6379'] } }\n    \
                    env: { PORT: 6390 }\n    steps: [{ run: npm test }]\n";
    let test = "require('node:test')('answers', async () => {\n  const socket = require('net').connect(process.env.PORT, '127.0.0.1');\n  \
                socket.end(require('./ask'));\n  require('assert').match(String(await require('events').once(socket, 'data')), /PONG/);\n});\n";
    let project = repository(&[
        (WORKFLOW, workflow),
        ("package.json", r#"{ "scripts": { "test": "node --test" } }"#),
        ("ask.js", "module.exports = 'PING\\r\\n';\n"),
        ("a.test.js", test),
    ]);
    project.run(&["init"]).exits(0).says("1 test passed");
    assert_catches(&project, ("ask.js", "module.exports = 'ECHO no\\r\\n';\n"));
}

#[test]
fn with_no_workflow_the_scripts_for_developers_give_the_database() {
    let manifest = r#"{ "dependencies": { "pg": "8" }, "scripts": { "test": "mocha",
        "db": "docker run -d --name db -p 5440:5432 -e POSTGRES_USER=app postgres:17",
        "db:seed": "docker exec -it db psql -U app -c 'CREATE TABLE a ()'",
        "db:wipe": "docker exec -it db psql -U app -c 'DROP TABLE a'" } }"#;
    assert_writes("implied_service", &[("package.json", manifest)]);
}
