//! Opens a shell in a job's sandbox. Nothing that happens there is evidence, and nothing of it is kept.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use mergegate_core::shell::Shell;
use mergegate_git::GitError;
use mergegate_policy::{Command, Fills};
use mergegate_sandbox::Ending;

use super::{JobRun, LocalExecutor};
use crate::executor::Assignment;

/// bash takes a terminal for job control only as the leader of a session.
const WITH_TERMINAL: &str = "exec setsid --ctty --wait bash --norc -i";
const WITHOUT_TERMINAL: &str = "exec bash --norc -s";

/// Why no shell was opened, or why it was ended.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct NoShell {
    why: String,
    pub output: String,
}

impl<E: Into<GitError>> From<E> for NoShell {
    fn from(error: E) -> Self {
        Self { why: error.into().to_string(), output: String::new() }
    }
}

impl LocalExecutor {
    /// `stdio` are the shell's input, output and errors. `$MERGEGATE_RUN` has the job's command. Returns the exit code.
    pub async fn shell(&self, mut assignment: Assignment, stdio: [OwnedFd; 3]) -> Result<i32, NoShell> {
        let machine = Arc::clone(&self.machine);
        let open = move || {
            let job = &mut assignment.job;
            job.warmth.iter_mut().for_each(|warmth| warmth.fills = Fills::Never);
            let run =
                if std::io::IsTerminal::is_terminal(&stdio[0]) { WITH_TERMINAL } else { WITHOUT_TERMINAL };
            job.command = job.command.take().map(|mut command| {
                command.env.insert("MERGEGATE_RUN".into(), command.run);
                command.env.insert("PS1".into(), format!(r"[{}] \w \$ ", job.id));
                command.env.entry("TERM".into()).or_insert(std::env::var("TERM").unwrap_or("dumb".into()));
                let (run, timeout) = (run.into(), machine.sandbox.limits().time);
                Command {
                    run,
                    timeout,
                    shell: Shell::Sh,
                    report: None,
                    clean: false,
                    outputs: None,
                    artifacts: None,
                    ..command
                }
            });
            let run = JobRun { stdio: Some(&stdio), ..JobRun::new(&machine, &assignment)? };
            // A rename that an overlay refuses would end the session.
            run.needs_copies.set(true);
            let evidence = run.run()?;
            match (&evidence.ending, evidence.why_not_passed()) {
                (Ending::Exited(code), _) => Ok(*code),
                (_, why) => Err(NoShell {
                    why: why.map(|why| why.to_string()).unwrap_or_default(),
                    output: evidence.log.excerpt(),
                }),
            }
        };
        tokio::task::spawn_blocking(open).await.map_err(std::io::Error::other)?
    }
}
