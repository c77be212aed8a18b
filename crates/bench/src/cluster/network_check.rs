//! Verifies from inside a pod that the NetworkPolicy is enforced, and connects the pod to the
//! relay.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::relay_pod::{BLOCKED_PORT, PORT, set_keepalive};
use crate::error::PathContext;
use crate::{Error, Result};

/// The exit code of a pod that finds the NetworkPolicy not enforced. It is the code of a usage
/// error, and a probe can fail with no other usage error.
pub const NOT_ENFORCED_EXIT: i64 = 2;
pub const NOT_ENFORCED_HINT: &str =
    "Use a network plugin that enforces policies, such as Calico or Cilium.";
/// How long the check is repeated, since a network plugin may take a while to apply the policy to a
/// new pod.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A port that does not answer within this time counts as blocked. The time allows for one lost
/// packet to be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// `fence.json`: the two ports of the relay that a pod tried before the arm began. It reached the
/// first, and the NetworkPolicy blocked the second.
#[derive(Debug, Serialize, Deserialize)]
pub struct NetworkCheck {
    pub reached: SocketAddr,
    pub blocked: SocketAddr,
}

impl NetworkCheck {
    pub fn check(relay: IpAddr) -> Result<Self> {
        let [reached, blocked] = [PORT, BLOCKED_PORT].map(|port| SocketAddr::new(relay, port));
        let (is_open, began) = (
            |address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).is_ok(),
            Instant::now(),
        );
        loop {
            // The allowed port is tried before and after the other, so that an outage is not
            // mistaken for an enforced policy.
            let error = match is_open(reached) {
                true if is_open(blocked) => Error::usage(
                    format!(
                        "the cluster does not enforce the NetworkPolicy: a pod reached {blocked}"
                    ),
                    NOT_ENFORCED_HINT,
                ),
                true if is_open(reached) => return Ok(Self { reached, blocked }),
                _ => Error::failed(format!("the relay cannot be reached at {reached}")),
            };
            if began.elapsed() > TIMEOUT {
                return Err(error);
            }
            thread::sleep(Duration::from_secs(1));
        }
    }

    /// Connects to the relay, and sends the first line, which tells the relay what the connection
    /// is for.
    pub fn connect(&self, first_line: &str) -> io::Result<TcpStream> {
        let mut relay = TcpStream::connect(self.reached)?;
        set_keepalive(&relay)?;
        relay.write_all(format!("{first_line}\n").as_bytes()).map(|()| relay)
    }

    /// Replaces stdin and stdout with a connection to the relay. The rest of the attempt then works
    /// as it does in Docker, where they lead to the harness.
    pub fn redirect_stdio_to_relay(&self, job: &str, token: &str) -> Result<()> {
        let relay = self.connect(&format!("attend {job} {token}")).at("the relay")?;
        rustix::stdio::dup2_stdin(&relay)
            .and_then(|()| rustix::stdio::dup2_stdout(&relay))
            .at("the relay")
    }
}
