//! Checks that a container has no network, and forwards one loopback port to the relay.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::{fs, thread};

use crate::container::RELAY_ADDRESS;
use crate::error::PathContext;
use crate::relay::splice;
use crate::{Error, Result};

pub fn check_no_route() -> Result<()> {
    match routed_interfaces()?.iter().find(|name| *name != "lo") {
        Some(name) => Err(Error::failed(format!("the container has a route out, by {name}"))),
        None => Ok(()),
    }
}

/// The network interfaces that have a route in the kernel's IPv4 or IPv6 table.
pub fn routed_interfaces() -> Result<Vec<String>> {
    let version_4 = fs::read_to_string("/proc/net/route").at("/proc/net/route")?;
    // A kernel without IPv6 has no such file.
    let version_6 = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    let first_words = version_4.lines().skip(1).filter_map(|it| it.split_whitespace().next());
    let last_words = version_6.lines().filter_map(|it| it.split_whitespace().last());
    let mut interfaces: Vec<_> = first_words.chain(last_words).map(String::from).collect();
    interfaces.sort();
    interfaces.dedup();
    Ok(interfaces)
}

/// Listens on [`RELAY_ADDRESS`] in the background, and joins each client to a new connection from
/// `connect`.
pub fn forward_port_to_relay<S>(
    connect: impl Fn() -> io::Result<S> + Send + Sync + 'static,
) -> Result<()>
where
    S: AsFd + Sync,
    for<'a> &'a S: Read + Write,
{
    connect().at("the relay")?;
    let (listener, connect) =
        (TcpListener::bind(RELAY_ADDRESS).at(RELAY_ADDRESS)?, Arc::new(connect));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let connect = Arc::clone(&connect);
            // Errors are ignored: a client whose connection breaks retries by itself.
            thread::spawn(move || {
                client.set_nodelay(true).and_then(|()| splice::<S>(&client, &connect()?))
            });
        }
    });
    Ok(())
}
