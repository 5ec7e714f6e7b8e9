//! A simulated disk, on which the production code runs unchanged while processes die, calls fail
//! and the power goes.

mod content;
mod fingerprint;
mod machine;
mod process;
mod volume;
mod watcher;
mod world;

pub use content::Survival;
pub use fingerprint::Fingerprint;
pub use machine::Sim;
pub use process::Process;
pub use volume::Traits;
#[cfg(test)]
pub use world::Events;
#[cfg(test)]
pub use world::FlushSite;
pub use world::{Fault, Flushes};
