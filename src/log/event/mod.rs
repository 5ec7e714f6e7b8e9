//! The events of a log. `table` lists every type, and the other files hold the data of some.

mod call;
pub(super) mod format2;
mod git;
mod link;
mod message_head;
pub mod outside;
mod revision;
mod stayed;
mod surface_op;
mod table;

pub use call::*;
pub use git::*;
pub use link::Link;
pub use revision::Revision;
pub use stayed::Stayed;
pub use surface_op::SurfaceOp;
pub use table::*;
