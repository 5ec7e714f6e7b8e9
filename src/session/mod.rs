//! The public face of a session: a façade over `record`, `rewind`, `history` and `upkeep`.

mod answer;
mod diff;
mod guard;
mod handle;
mod options;
mod views;

pub use guard::CallGuard;
pub use handle::Session;
pub use options::Options;
