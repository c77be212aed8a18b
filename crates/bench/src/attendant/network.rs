//! The container's one way out: a port on loopback that leads to the relay's socket.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::{fs, io, thread};

use super::{RELAY_ADDRESS, RELAY_SOCKET};
use crate::error::At;
use crate::{Error, Result};

/// Reads the kernel's tables, and returns the interfaces that have a route: loopback at most.
pub fn confirm_isolation() -> Result<Vec<String>> {
    let version_4 = fs::read_to_string("/proc/net/route").at("/proc/net/route")?;
    // A kernel without IPv6 has no such file.
    let version_6 = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    let first_words = version_4.lines().skip(1).filter_map(|it| it.split_whitespace().next());
    let last_words = version_6.lines().filter_map(|it| it.split_whitespace().last());
    let mut interfaces: Vec<_> = first_words.chain(last_words).map(String::from).collect();
    interfaces.sort();
    interfaces.dedup();
    match interfaces.iter().find(|name| *name != "lo") {
        Some(name) => Err(Error::failed(format!("the container has a route out, by {name}"))),
        None => Ok(interfaces),
    }
}

pub fn lead_to_the_relay() -> Result<()> {
    UnixStream::connect(RELAY_SOCKET).at("the relay's socket")?;
    let listener = TcpListener::bind(RELAY_ADDRESS).at(RELAY_ADDRESS)?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // A connection that breaks is its client's to retry.
            thread::spawn(move || splice(&client));
        }
    });
    Ok(())
}

fn splice(mut client: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut relay = &UnixStream::connect(RELAY_SOCKET)?;
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut client, &mut relay);
            relay.shutdown(Shutdown::Both)
        });
        let _ = io::copy(&mut relay, &mut client);
        client.shutdown(Shutdown::Both)
    })
}
