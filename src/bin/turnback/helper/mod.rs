//! A resident process that keeps one session warm for hooks and one-shot commands.
//!
//! On each connection the helper sends its greeting, reads one request line, sends an empty line
//! now and then while it works, and then sends the reply. An empty request only asks it to do what has
//! been postponed. A client that hears nothing kills it.
//! That frees the session's lock, and is as safe as any other crash.

mod control;
mod detach;
pub mod postponed;
mod server;
mod transport;

use std::time::Duration;

pub use control::{
    Connection, catch_up, is_running, postpone, say_when_waiting, start, stop, wait_for_postponed,
};
pub use detach::spawn_detached;
pub use server::run;
pub use transport::random_word;

/// The helper holds the lock on this file in its store, so that only one runs.
const LOCK: &str = "helper.lock";

/// The request line that asks for the postponed work, and is answered before that is done.
const NOT_AWAITED: &str = "later";

/// How long a helper stays without a request. Zero turns the helper off.
fn idle_limit() -> Duration {
    let setting = std::env::var("TURNBACK_HELPER_IDLE_SECONDS").ok();
    let seconds = setting.and_then(|text| text.parse().ok());
    seconds.map_or(Duration::from_mins(30), Duration::from_secs)
}
