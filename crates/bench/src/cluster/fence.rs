//! A pod's way to the relay, and the proof that it is the only one.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::relay_pod::{BAIT_PORT, PORT, tend};
use crate::error::At;
use crate::{Error, Result};

/// The exit code of a pod that finds the NetworkPolicy not enforced. It is the code of a usage
/// error, and a probe can fail with no other usage error.
pub const NOT_ENFORCED_EXIT: i64 = 2;
pub const NOT_ENFORCED_HINT: &str =
    "Use a network plugin that enforces policies, such as Calico or Cilium.";
/// A network plugin may take a while to learn of a new pod.
const PATIENCE: Duration = Duration::from_secs(30);
/// Long enough for a lost packet to be sent again.
const SILENCE: Duration = Duration::from_secs(4);

/// `fence.json`: two ports of the relay's, as a pod found them before the arm began.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fence {
    pub reached: SocketAddr,
    pub blocked: SocketAddr,
}

impl Fence {
    pub fn confirm(relay: IpAddr) -> Result<Self> {
        let [reached, blocked] = [PORT, BAIT_PORT].map(|port| SocketAddr::new(relay, port));
        let (is_open, began) =
            (|address| TcpStream::connect_timeout(&address, SILENCE).is_ok(), Instant::now());
        loop {
            // The relay before and after, so that an outage does not pass for a fence.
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
            if began.elapsed() > PATIENCE {
                return Err(error);
            }
            thread::sleep(Duration::from_secs(1));
        }
    }

    pub fn connect(&self, greeting: &str) -> io::Result<TcpStream> {
        let mut relay = TcpStream::connect(self.reached)?;
        tend(&relay)?;
        relay.write_all(format!("{greeting}\n").as_bytes()).map(|()| relay)
    }

    /// From here on the relay is at stdin and stdout, where Docker would put the harness.
    pub fn report_to_the_relay(&self, job: &str, ticket: &str) -> Result<()> {
        let relay = self.connect(&format!("attend {job} {ticket}")).at("the relay")?;
        rustix::stdio::dup2_stdin(&relay)
            .and_then(|()| rustix::stdio::dup2_stdout(&relay))
            .at("the relay")
    }
}
