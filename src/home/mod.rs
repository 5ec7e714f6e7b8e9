//! The folder that holds every session: where each one lives, its locks, and removing it.

mod collector;
mod folder;
mod gc;
mod location;
mod lock;
mod names;
mod presence;
mod purge;
mod queue;
mod roots;
mod sharing;
mod usage;
mod workspace;

pub use collector::Collector;
pub use folder::{Home, StoredSession};
pub use location::{Location, check_id};
pub use lock::{Reservation, SessionLock};
pub use names::id_named;
pub use presence::Presence;
pub use queue::Queue;
pub use roots::{
    DEFAULT_ID, find_root, is_too_wide, is_worktree, latest_session, root_of_session,
    worktree_above,
};
pub use usage::list_workspace;
pub use workspace::{clock_offset, follow_rename, note_activity};
