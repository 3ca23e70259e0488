//! Services that are the repository's own commands. `conda_forge` has the real servers.

use mergegate_tests::harness::{Project, assert_has};

use super::{assert_result, oracle, was_reused};

fn web(run: &str, more: &str) -> String {
    let service =
        "[[service]]\nid = 'web'\nready = 'curl -fs localhost:8000/state'\nenv = { URL = 'localhost:8000' }";
    format!(
        "{service}\nrun = '''{run}'''\n{more}\n{}",
        oracle("unit", "curl -fs $URL/state | grep fine; wait", "services = ['web']")
    )
}

#[test]
fn a_service_starts_for_each_run_and_has_its_own_log() {
    let project =
        Project::new(&web("python3 -u -m http.server 8000", "dir = 'site'"), &[("site/state", "fine\n")]);
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert_eq!(project.log("oracle-unit.log"), "fine\n");
    assert_has(&project.log("oracle-unit+web.log"), "GET /state");
    assert!(was_reused(project.check(&[]), "oracle.unit"));
    assert_result(
        &project.check(&["--no-sandbox"]).is("error"),
        "oracle.unit",
        "error",
        "`services` need the sandbox",
    );

    project.commit("Break it", &[("site/state", "broken\n")]);
    assert_result(&project.check(&[]).is("fail"), "oracle.unit", "fail", "exit code 1");
}

#[test]
fn a_service_may_leave_a_daemon_behind() {
    Project::new(&web("(sleep 0.3; exec python3 -m http.server 8000) &", ""), &[("state", "fine\n")])
        .check(&[])
        .is("pass");
}

#[test]
fn a_service_that_does_not_get_ready_fails_by_name() {
    for (run, more, cause) in [
        ("echo no such module; exit 3", "", "the service `web` ended with exit code 3 before it was ready"),
        ("echo no such module; sleep 600", "timeout = '1s'", "the service `web` was not ready after 1s"),
    ] {
        let outcome = Project::new(&web(run, more), &[]).check(&[]).is("fail");
        assert_result(&outcome, "oracle.unit", "fail", cause);
        assert_has(outcome.result("oracle.unit")["output"].as_str().unwrap(), "no such module");
    }
}

#[test]
fn a_job_cannot_make_the_gate_read_through_a_services_log() {
    let run = "cd /sandbox/services; rm 0.log; ln -s /etc/passwd 0.log";
    let policy = format!(
        "[[service]]\nid = 'idle'\nrun = 'echo >/tmp/up'\nready = 'test -e /tmp/up'\n{}",
        oracle("unit", run, "services = ['idle']")
    );
    let project = Project::new(&policy, &[]);
    project.check(&[]).is("pass");
    assert_eq!(project.log("oracle-unit+idle.log"), "");
}

#[test]
fn a_job_cannot_blame_its_failure_on_a_service_and_a_long_log_is_cut() {
    let run = "cd /sandbox/services; find . ! -name 0.log -type f -delete; truncate -s 1G 0.log; echo last >>0.log; test ! -e /proc/self/fd/7 && exit 9";
    let service = "[[service]]\nid = 'idle'\nrun = 'echo first; echo >/tmp/up'\nready = 'test -e /tmp/up'\n";
    let project = Project::new(&(service.to_owned() + &oracle("unit", run, "services = ['idle']")), &[]);
    assert_eq!(project.check(&[]).is("fail").result("oracle.unit")["reason"], "exit code 9");
    let log = project.log("oracle-unit+idle.log");
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.contains("MiB of output left out"));
}

#[test]
fn a_service_that_only_the_change_can_start_proves_no_task() {
    let policy = format!(
        "[[service]]\nid = 'app'\nrun = 'test -e app && touch /tmp/up'\nready = 'test -e /tmp/up'\n{}",
        oracle("unit", "true", "")
    );
    let task = "title = 'App'\nverification_cmd = 'true'\nservices = ['app']";
    let project = Project::new(&policy, &[(".mergegate/tasks/app.toml", task)]);
    project.commit("Add it\n\nTask: app", &[("app", "")]);
    assert_result(
        &project.check(&[]).is("hold"),
        "task.app",
        "hold",
        "cannot start on the base: the service `app`",
    );
}

#[test]
fn mistakes_in_services_are_named() {
    let db = |id: &str, more: &str| format!("[[service]]\nid = '{id}'\nuse = 'postgres'\n{more}\n");
    for (services, named, problem) in [
        (db("db", ""), "'bd'", "`services`: no service has the id `bd`"),
        (db("db", "") + &db("db", ""), "'db'", "another service already has the id `db`"),
        (db("a", "") + &db("b", "version = '16'"), "'a', 'b'", "two of them would listen on port 5432"),
        (db("db", "").replace("postgres", "mysql"), "", "`use`: expected \"postgres\" or \"redis\""),
        (db("db", "user = 'a\"; DROP'"), "'db'", "`user`: expected an id"),
        (db("db", "version = 'latest'"), "'db'", "`version`: expected a version"),
        ("[[service]]\nid = 'app'\nrun = 'serve'\n".into(), "", "`ready` is missing"),
    ] {
        let project =
            Project::new(&(services + &oracle("unit", "true", &format!("services = [{named}]"))), &[]);
        project.run(&["validate"]).exits(2).says(problem);
    }
}
