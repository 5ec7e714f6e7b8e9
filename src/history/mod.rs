//! Views of a session's log: the timeline, versions, diffs, and the work of some turns. Nothing
//! here writes.

mod account;
mod checkouts;
mod checkpoint;
mod diff;
mod displaced;
mod latest;
mod linked;
mod own_lines;
mod patch;
mod put_back;
mod resume;
mod selection;
mod timeline;
mod undo_writes;
mod versions;
mod work;

pub use account::Account;
pub use checkouts::drop_checkout;
pub use diff::{DiffStyle, changes_to_show, diff};
pub use displaced::displaced;
pub use latest::newest_turn;
pub use linked::{Linked, whole_turn_page};
pub use put_back::{put_back_before, put_back_between};
pub use resume::{LastGreen, last_green, resumable};
pub use selection::{NetChanges, Selection};
pub use timeline::{call_result, outline, turn_refs};
pub use undo_writes::UndoWrites;
pub use versions::{first_changes, first_changes_since, interleave, require_event, versions};
pub use work::{OutsideReversals, Work};
