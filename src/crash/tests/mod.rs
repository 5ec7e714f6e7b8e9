//! The drivers that run under `cargo test`.

mod background;
mod batches;
mod clock;
mod damage;
mod fidelity;
mod git;
mod hard_links;
mod last_instant;
mod late_events;
mod looking;
mod moves;
mod protect;
mod purge;
mod reftable;
mod seeded;
mod slow;
mod stories;
mod sweep;
mod systems;
mod waiting;
mod workspaces;
