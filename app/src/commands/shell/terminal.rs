//! Gives a sandbox a terminal of its own. With the user's, it could type into the user's shell.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use tokio::signal::unix::{SignalKind, signal};

/// For the last of the output to arrive.
const LINGER: Duration = Duration::from_secs(1);

/// Dropping it gives the user's terminal back as it was.
pub struct Terminal {
    before: Termios,
    output_has_ended: mpsc::Receiver<()>,
}

impl Terminal {
    /// Returns the sandbox's input, output and errors. Where input is no terminal, they are this process's own.
    pub fn open() -> io::Result<(Option<Self>, [OwnedFd; 3])> {
        if !io::stdin().is_terminal() {
            let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned();
            return Ok((None, [own(&io::stdin())?, own(&io::stdout())?, own(&io::stderr())?]));
        }
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let outer = File::from(openpt(flags)?);
        unlockpt(&outer)?;
        let inner = ioctl_tiocgptpeer(&outer, flags)?;
        follow_size(outer.try_clone()?)?;
        let (before, (ended, output_has_ended)) = (tcgetattr(io::stdin())?, mpsc::channel());
        let raw = before.clone();
        thread::spawn(move || {
            // It ends with an error once the sandbox has closed its side.
            let _ = relay(outer, raw);
            drop(ended);
        });
        Ok((Some(Self { before, output_has_ended }), [inner.try_clone()?, inner.try_clone()?, inner]))
    }
}

/// The keys go to the sandbox only from its first output on. Until then, Ctrl-C stops an install.
fn relay(mut outer: File, mut raw: Termios) -> io::Result<()> {
    let mut buffer = [0; 4096];
    let mut length = outer.read(&mut buffer)?;
    raw.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    let mut keys = outer.try_clone()?;
    thread::spawn(move || io::copy(&mut io::stdin(), &mut keys));
    while length > 0 {
        io::stdout().write_all(&buffer[..length]).and_then(|()| io::stdout().flush())?;
        length = outer.read(&mut buffer)?;
    }
    Ok(())
}

fn follow_size(outer: File) -> io::Result<()> {
    let resize = move || tcsetwinsize(&outer, tcgetwinsize(io::stdin())?);
    let mut changes = signal(SignalKind::window_change())?;
    resize()?;
    tokio::spawn(async move { while changes.recv().await.is_some() && resize().is_ok() {} });
    Ok(())
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Neither can be helped: the output is late, or the terminal is gone.
        let _ = self.output_has_ended.recv_timeout(LINGER);
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}
