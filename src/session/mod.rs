//! The public face of a session: a façade over `record`, `rewind`, `history` and `upkeep`.

mod answer;
mod background;
mod diff;
mod for_command;
mod guard;
mod handle;
mod options;
mod pending_ends;
mod views;

pub use guard::CallGuard;
pub use handle::Session;
pub use options::Options;
