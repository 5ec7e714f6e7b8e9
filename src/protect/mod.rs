//! Protection: recording more than the default scope, so that more can be taken back.
//!
//! 1. `scope` takes ignored and large files into the known tree, as far as the budget goes.
//! 2. `targets` sorts out what a call is about to overwrite or delete, and is not recorded even so.
//! 3. `save` stores those of its targets that lie outside the known tree, and logs after the call
//!    what became of them.
//! 4. `plan` works out the writes that take those changes back.
//!
//! A whole `.git` is kept by [`git::mirror`](crate::git::mirror).

pub mod plan;
pub mod save;
pub mod scope;
pub mod targets;
