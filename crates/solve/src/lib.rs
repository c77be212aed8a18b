//! From a task to a verdict: repair rounds and delivery.
//!
//! A [`Solver`] lets an agent work in a workspace, has the gate judge each claim that the work is
//! done, sends the findings back, and delivers what the gate accepts.

mod brief;
mod delivery;
mod error;
mod event;
mod next_step;
mod preflight;
mod rounds;
mod solver;

pub use delivery::{Delivery, Destination};
pub use error::Error;
pub use event::{Event, Progress};
pub use next_step::Next;
pub use solver::{Outcome, Request, Solver};

pub type Result<T> = std::result::Result<T, Error>;
