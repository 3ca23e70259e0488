//! Has the kernel pause chosen system calls until this process has looked at them. No call is refused or changed.

#![expect(unsafe_code, reason = "rustix has no binding for seccomp(2) or its notifications")]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};

pub(super) struct Listener(OwnedFd);

impl Listener {
    /// Listens, for good, to the calling thread and to all that it starts from now on.
    pub(super) fn install(calls: &[c_long]) -> io::Result<Self> {
        let step = |code: u32, jf: u8, k: u32| sock_filter { code: code as u16, jt: 0, jf, k };
        // A call's number is the first word of its description.
        let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
        for call in calls {
            steps.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, *call as u32));
            steps.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF));
        }
        steps.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW));
        let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // Without the second flag, older kernels slow every filtered process down.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let (on, unused): (c_ulong, c_ulong) = (1, 0);
        // SAFETY: this option takes no pointer.
        checked(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) }.into())?;
        // SAFETY: `program` and its steps outlive the call, which copies them.
        let listener = checked(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
        })?;
        // SAFETY: the call has just opened it, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }))
    }

    /// Waits for a call. `NotFound` stands for one that a signal has interrupted.
    pub(super) fn receive(&self) -> io::Result<seccomp_notif> {
        // SAFETY: it holds only integers.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        checked(
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }.into(),
        )?;
        Ok(call)
    }

    /// Lets the call go on. `NotFound` if a signal has interrupted it.
    pub(super) fn release(&self, call: &seccomp_notif) -> io::Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let answer = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        let sent =
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
        checked(sent.into()).map(drop)
    }
}

fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
