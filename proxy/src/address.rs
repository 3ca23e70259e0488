//! Which addresses are public.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use if_addrs::IfAddr;
use ipnet::IpNet;

static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let networks = [
        "0.0.0.0/8",        // This host
        "10.0.0.0/8",       // Private
        "100.64.0.0/10",    // Carrier-grade NAT
        "127.0.0.0/8",      // Loopback
        "168.63.129.16/32", // Azure's platform services
        "169.254.0.0/16",   // Link-local
        "172.16.0.0/12",    // Private
        "192.0.0.0/24",     // Protocol assignments
        "192.0.2.0/24",     // Documentation
        "192.88.99.0/24",   // 6to4 relays
        "192.168.0.0/16",   // Private
        "198.18.0.0/15",    // Benchmarks
        "198.51.100.0/24",  // Documentation
        "203.0.113.0/24",   // Documentation
        "224.0.0.0/3",      // Multicast, reserved and broadcast
        "::/3",             // These three are all but global unicast
        "4000::/2",
        "8000::/1",
        "2001::/23",     // Protocol assignments, such as Teredo
        "2001:db8::/32", // Documentation
        "2002::/16",     // 6to4
        "3fff::/20",     // Documentation
    ];
    networks.map(|network| network.parse().expect("each is a valid constant")).into()
});

/// This machine's addresses. With IPv6 also its neighbours', since a private network has global addresses there.
pub(crate) fn own_networks() -> io::Result<Vec<IpNet>> {
    let network = |interface: if_addrs::Interface| match interface.addr {
        IfAddr::V4(own) => IpNet::from(IpAddr::V4(own.ip)),
        IfAddr::V6(own) => IpNet::new_assert(own.ip.into(), own.prefixlen.clamp(48, 64)),
    };
    Ok(if_addrs::get_if_addrs()?.into_iter().map(network).collect())
}

pub(crate) fn is_public(address: IpAddr, own: &[IpNet]) -> bool {
    let address = match address {
        IpAddr::V6(address) => ipv4_within(address).map_or(address.into(), IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    !NOT_PUBLIC.iter().chain(own).any(|network| network.contains(&address))
}

/// Where an IPv4-mapped or a NAT64 address leads.
fn ipv4_within(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            Some((address.to_bits() as u32).into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn public(address: &str) -> bool {
        let own = ["11.0.0.7/32", "2a00:1:2:3::7/64"].map(|network| network.parse().unwrap());
        is_public(address.parse().unwrap(), &own)
    }

    #[test]
    fn no_spelling_makes_an_inner_address_public() {
        let ipv4 = "0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 \
                    172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 11.0.0.7";
        for address in ipv4.split(' ') {
            for prefix in ["", "::ffff:", "64:ff9b::", "::"] {
                assert!(!public(&format!("{prefix}{address}")), "{prefix}{address}");
            }
        }
        let ipv6 =
            ":: ::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 2001::1 2002:7f00:1:: 64:ff9b:1::1 2a00:1:2:3::8";
        ipv6.split(' ').for_each(|address| assert!(!public(address), "{address}"));
    }

    #[test]
    fn the_addresses_next_to_those_are_public() {
        let addresses = "9.255.255.255 11.0.0.8 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
                         ::ffff:11.0.0.8 64:ff9b::11.0.0.8 2001:200::1 2a00:1:2:4::7";
        addresses.split(' ').for_each(|address| assert!(public(address), "{address}"));
    }

    #[test]
    fn this_machine_knows_its_own_addresses() {
        assert!(own_networks().unwrap().contains(&"127.0.0.1/32".parse().unwrap()));
    }
}
