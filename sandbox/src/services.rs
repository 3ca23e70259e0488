//! Programs that start before a command in its own sandbox, and end with it.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::path::Path;
use std::time::Duration;

use mergegate_core::shell::{Shell, quote};
use rustix::fs::{Mode, OFlags};

use crate::log::{LiveLog, Log};
use crate::secrets::Secrets;
use crate::shell;

/// Where the sandbox has each service's log, and the files that tell why it did not get ready.
pub(crate) const FOLDER: &str = "/sandbox/services";
/// Runs the arguments after `$0` until they pass, unless the service fails first. It may leave a daemon behind.
const WAIT: &str = r#"until "$@" >"$0.probe" 2>&1; do
[ ! -s "$0.exit" ] || [ "$(cat "$0.exit")" = 0 ] || exit 1; sleep 0.02; done"#;

/// Gets a byte for each service that is ready. The command never has it, so it cannot deny that it was started.
pub(crate) const READY_FD: i32 = 7;

pub struct Service {
    pub run: String,
    /// Passes once the service can be used.
    pub ready: String,
    pub dir: Option<String>,
    pub timeout: Duration,
}

/// What became of a service.
pub struct Served {
    pub log: Log,
    /// Completes "the service …". `None` if it got ready.
    pub unready: Option<String>,
}

/// Shell commands that start the services in turn, and exit unless each gets ready.
pub(crate) fn start(services: &[Service]) -> String {
    let start_one = |(number, service): (usize, &Service)| {
        let words = |text: &str| {
            shell::script_line(text, Shell::Sh).iter().map(|word| quote(word)).collect::<Vec<_>>()
        };
        let [run, ready] = [&service.run, &service.ready].map(|text| words(text).join(" "));
        let (file, enter) = (format!("{FOLDER}/{number}"), shell::enter(service.dir.as_deref()));
        let (seconds, wait) = (service.timeout.as_secs_f64(), quote(WAIT));
        format!(
            "( {{ ( {enter}exec {run} ); echo $? >{file}.exit; }} >{file}.log 2>&1 </dev/null & ) {READY_FD}>&-; \
             ( {enter}exec timeout -k 1 {seconds} /bin/sh -c {wait} {file} {ready} </dev/null ) {READY_FD}>&- || exit 1; \
             echo >&{READY_FD}; "
        )
    };
    let close = (!services.is_empty()).then(|| format!("exec {READY_FD}>&-; "));
    services.iter().enumerate().map(start_one).chain(close).collect()
}

/// For each service that was started, which is all of them up to the first that did not get ready.
pub(crate) fn read(
    services: &[Service],
    ready: PipeReader,
    folder: &Path,
    limit: u64,
    secrets: &Secrets,
) -> Vec<Served> {
    // All who could write have ended, unless one is stuck in the kernel.
    let mut marks = vec![0; services.len()];
    let ready =
        rustix::io::ioctl_fionbio(&ready, true).and_then(|()| rustix::io::read(&ready, &mut marks[..]));
    let mut served = Vec::new();
    for (number, service) in services.iter().enumerate() {
        let open = |kind: &str| open_regular(&folder.join(format!("{number}.{kind}")));
        let log = LiveLog::default();
        log.restart(limit, secrets);
        let copy = |kind: &str| open(kind).and_then(|file| log.push_file(file, limit)).is_ok();
        copy("log");
        let unready = (number >= ready.unwrap_or(0)).then(|| {
            log.push(b"\nThe last try of `ready` said:\n");
            copy("probe");
            let code = open("exit").and_then(|file| io::read_to_string(file.take(8))).unwrap_or_default();
            match code.trim().parse::<u8>() {
                Ok(code @ 1..) => format!("ended with exit code {code} before it was ready"),
                _ => format!("was not ready after {}", humantime::format_duration(service.timeout)),
            }
        });
        let is_last = unready.is_some();
        served.push(Served { log: log.finish(), unready });
        if is_last {
            break;
        }
    }
    served
}

/// The command may have put a link or a pipe in its place.
fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}
