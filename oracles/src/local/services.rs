//! The commands that start a job's services, and who is at fault when one does not get ready.

use mergegate_core::Solution;
use mergegate_core::shell::quote;
use mergegate_policy::{Program, Server, ServerKind, Service};
use mergegate_sandbox::{Ending, Limit, Ran};

use crate::evidence::Evidence;

/// `initdb` takes most of a second, so it runs once, and each run copies its result.
const MAKE_CLUSTER: &str = r#""$PREFIX/bin/initdb" --pgdata "$PREFIX/share/mergegate-cluster" --username postgres \
--auth trust --encoding UTF8 --locale C.UTF-8 --no-sync"#;
pub(super) const NEED_THE_SANDBOX: &str =
    "`services` need the sandbox: without it, a test could reach this machine's own server on that port";

/// A command for the end of an install.
pub(super) fn after_install(solution: &Solution) -> &'static str {
    if solution.package(ServerKind::POSTGRES_PACKAGE).is_some() { MAKE_CLUSTER } else { ":" }
}

pub(super) fn for_sandbox(service: &Service) -> mergegate_sandbox::Service {
    let (run, ready, dir) = match &service.program {
        Program::Own { run, ready, dir } => (run.clone(), ready.clone(), dir.clone()),
        Program::Server(server) => {
            let (run, ready) = commands(server);
            (run, ready, None)
        }
    };
    mergegate_sandbox::Service { run, ready, dir, timeout: service.timeout }
}

fn commands(Server { kind, port, folder, .. }: &Server) -> (String, String) {
    let (prefix, data) = (format!("/sandbox/{folder}"), format!("/sandbox/services/data-{port}"));
    // The job's variables are for its clients, and could send these programs elsewhere.
    let program = |name: &str| format!("env -i LANG=C.UTF-8 {prefix}/bin/{name}");
    match kind {
        ServerKind::Postgres { user, database } => {
            // Nothing outlives the run, so nothing has to reach the disk.
            let postgres =
                |first: &str| format!("{} {first} -D {data} -F -c full_page_writes=off", program("postgres"));
            let statements = [
                (user != "postgres").then(|| format!("CREATE ROLE \"{user}\" SUPERUSER LOGIN")),
                (database != "postgres").then(|| format!("CREATE DATABASE \"{database}\" OWNER \"{user}\"")),
            ];
            let statements = statements.into_iter().flatten().collect::<Vec<_>>().join("\n");
            let create = match statements.is_empty() {
                true => String::new(),
                false => format!(
                    "echo {} | {} -c exit_on_error=on postgres",
                    quote(&statements),
                    postgres("--single")
                ),
            };
            let copy = format!("cp -R {prefix}/share/mergegate-cluster {data}\nchmod 700 {data}");
            let ready = format!("{} -h localhost -p {port} -U postgres", program("pg_isready"));
            (format!("{copy}\n{create}\nexec {} -p {port} -k /tmp", postgres("")), ready)
        }
        ServerKind::Redis => (
            format!("mkdir {data}\nexec {} --port {port} --dir {data} --save ''", program("redis-server")),
            format!("test \"$({} -p {port} ping)\" = PONG", program("redis-cli")),
        ),
    }
}

/// Keeps each service's log. One that did not get ready takes the place of the command, which never started.
pub(super) fn account_for(
    services: &[Service],
    mut ran: Ran,
    evidence_of: impl FnOnce(Ran) -> Evidence,
) -> Evidence {
    let (mut logs, mut has_run_own_code) = (Vec::new(), false);
    for (service, served) in services.iter().zip(std::mem::take(&mut ran.services)) {
        has_run_own_code |= matches!(service.program, Program::Own { .. });
        let why = match (&served.unready, &ran.ending) {
            (Some(why), Ending::Exited(_)) => Some(why.clone()),
            (Some(_), Ending::Stopped(limit @ Limit::Time(_))) => {
                Some(format!("was not ready when the job {limit}"))
            }
            _ => None,
        };
        if let Some(why) = why {
            let why = format!("the service `{}` {why}", service.id);
            ran.ending = if has_run_own_code { Ending::Unready(why) } else { Ending::NotRun(why) };
            ran.log = format!("{}{}", ran.log.plain, served.log.plain).as_str().into();
        }
        logs.push((service.id.clone(), served.log));
    }
    let mut evidence = evidence_of(ran);
    evidence.service_logs = logs;
    evidence
}
