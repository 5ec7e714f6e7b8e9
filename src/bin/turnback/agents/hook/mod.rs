//! `turnback hook`: one event of an agent, handled so that the agent never notices a failure.

mod follow;
mod input;
mod repeats;
mod respond;
mod sender;
mod sessions;
mod subagents;
mod supervise;

pub use input::is_event_waiting;
pub use sessions::find_session;
pub use supervise::{handle, refuse_arguments};
