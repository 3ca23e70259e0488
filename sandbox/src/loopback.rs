//! Prepares a sandbox's own network from outside.
//!
//! A socket belongs to the network in which it was made. So before its command, a sandbox runs this program once
//! as a helper, which makes sockets and hands them out. Nothing of the helper is left when the command starts.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use command_fds::FdMapping;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType, recvmsg, sendmsg, sendto, socket,
};

pub(crate) const PROXY_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 3128);

const HELPER: &str = "--sandbox-helper";
const WITH_LISTENER: &str = "listener";
const CHANNEL_FD: i32 = 5;
const PROGRAM_FD: i32 = 6;
/// With `AI_ADDRCONFIG`, glibc resolves no name for a family that has only 127.0.0.1 or ::1.
const FURTHER_ADDRESSES: [(IpAddr, u8); 2] = [
    (IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2)), 8),
    (IpAddr::V6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1)), 64),
];

/// `Some` if this process was started as a sandbox's helper, and has done that work.
/// A program that calls [`Sandbox::with_proxy`](crate::Sandbox::with_proxy) calls this first in `main`.
pub fn run_as_sandbox_helper() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == HELPER)?;
    Some(match hand_out(arguments.any(|argument| argument == WITH_LISTENER)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("its network could not be prepared: {error}");
            ExitCode::FAILURE
        }
    })
}

fn hand_out(with_listener: bool) -> io::Result<()> {
    let routing = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let listener = with_listener.then(|| TcpListener::bind(PROXY_ADDRESS)).transpose()?;
    let sockets: Vec<_> = [routing.as_fd()].into_iter().chain(listener.as_ref().map(AsFd::as_fd)).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&sockets));
    sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
    io::stdin().read_exact(&mut [0])
}

/// The gate's end of the line to one sandbox's helper.
pub(crate) struct Channel(UnixStream);

/// What a sandbox needs to run the helper.
pub(crate) struct Helper {
    /// They go before the command's own program and arguments.
    pub(crate) arguments: [String; 4],
    pub(crate) files: [FdMapping; 2],
}

impl Channel {
    pub(crate) fn open(with_listener: bool) -> io::Result<(Self, Helper)> {
        let (own, helpers) = UnixStream::pair()?;
        let argument = if with_listener { WITH_LISTENER } else { "" };
        let script = format!(
            "/proc/self/fd/{PROGRAM_FD} {HELPER} {argument} <&{CHANNEL_FD} && exec \"$@\" {CHANNEL_FD}<&- {PROGRAM_FD}<&-"
        );
        let files = [
            FdMapping { parent_fd: helpers.into(), child_fd: CHANNEL_FD },
            // Not by its path, which an upgrade may have given to another file.
            FdMapping { parent_fd: File::open("/proc/self/exe")?.into(), child_fd: PROGRAM_FD },
        ];
        Ok((Self(own), Helper { arguments: ["/bin/sh".into(), "-c".into(), script, "sh".into()], files }))
    }

    /// Takes the helper's sockets, and then lets the command start.
    pub(crate) fn prepare(&self, serve: impl FnOnce(TcpListener) -> io::Result<()>) -> io::Result<()> {
        let prepared = self.receive().and_then(|sockets| {
            let mut sockets = sockets.into_iter();
            let routing = sockets.next().ok_or_else(|| io::Error::other("the helper did not run"))?;
            for (address, prefix) in FURTHER_ADDRESSES {
                // A host may have IPv6 off. Its own programs then have no such address either.
                let _ = add_address(&routing, address, prefix);
            }
            sockets.next().map_or(Ok(()), |listener| serve(listener.into()))?;
            (&self.0).write_all(&[0])
        });
        self.close();
        prepared
    }

    /// Ends any wait, on both sides.
    pub(crate) fn close(&self) {
        // It may be closed already.
        let _ = self.0.shutdown(Shutdown::Both);
    }

    fn receive(&self) -> io::Result<Vec<OwnedFd>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)
        })?;
        if received.flags.contains(rustix::net::ReturnFlags::CTRUNC) {
            return Err(io::Error::other("the gate has too many open files"));
        }
        let sockets = attached.drain().filter_map(|message| match message {
            RecvAncillaryMessage::ScmRights(sockets) => Some(sockets),
            _ => None,
        });
        Ok(sockets.flatten().collect())
    }
}

/// Adds an address to the loopback device of the socket's network. The sandbox has no right to do that, but
/// whoever made its user namespace has, and with an explicit destination the kernel looks only at the sender.
fn add_address(routing: &OwnedFd, address: IpAddr, prefix: u8) -> io::Result<()> {
    const RTM_NEWADDR: u16 = 20;
    const NLM_F_REQUEST_CREATE: u16 = 0x401;
    const IFA_F_NODAD: u8 = 2;
    const RT_SCOPE_HOST: u8 = 254;
    const IFA_LOCAL: u16 = 2;
    const LOOPBACK_DEVICE: u32 = 1;
    let (family, octets) = match address {
        IpAddr::V4(address) => (AddressFamily::INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AddressFamily::INET6, address.octets().to_vec()),
    };
    // `nlmsghdr`, `ifaddrmsg` and one `rtattr`, as in rtnetlink(7).
    let message: [&[u8]; 9] = [
        &(28 + octets.len() as u32).to_ne_bytes(),
        &RTM_NEWADDR.to_ne_bytes(),
        &NLM_F_REQUEST_CREATE.to_ne_bytes(),
        &[0; 8],
        &[family.as_raw() as u8, prefix, IFA_F_NODAD, RT_SCOPE_HOST],
        &LOOPBACK_DEVICE.to_ne_bytes(),
        &(4 + octets.len() as u16).to_ne_bytes(),
        &IFA_LOCAL.to_ne_bytes(),
        &octets,
    ];
    sendto(routing, &message.concat(), SendFlags::DONTWAIT, &SocketAddrNetlink::new(0, 0))?;
    Ok(())
}
