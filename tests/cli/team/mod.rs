//! `solve --team`, the roles of a solo run, and the commands for live and past runs.

mod appeals;
mod crashes;
mod external_backends;
mod findings;
mod peer_setups;
mod runs;
mod scouts;
mod tmux;
mod trajectory;
mod verifier;
mod workers;
