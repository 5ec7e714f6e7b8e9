//! Undoing a rename by a rename.
//!
//! Each thing that was renamed is first *parked* under a temporary name, and put in its old place
//! last. The ordinary steps come between the two, and are planned for the workspace as it is then.
//! So they make the folder that the thing returns to, clear its place, remove the folder that it
//! has left, and take back the edits inside it. A swap or a change of case needs no rule.
//!
//! `find` follows each thing through the changes, `rewrite` takes its renames out of them, and
//! `parked` is the workspace while the things are parked.

mod find;
mod journey;
mod parked;
mod rewrite;

use std::borrow::Cow;
use std::collections::HashSet;

use super::draft::Reversal;
use crate::model::{RelPath, Tree};

pub use find::renamed_paths;
pub use parked::{MoveBack, Parked};

/// Parks each thing that is certain to have been renamed, unless it is among the `refused`
/// identities or has been at, in or around one of the `fixed` paths. Also returns what is left to
/// take back, at the paths that hold while the things are parked.
pub fn park<'r>(
    reversals: &'r [Reversal],
    tree: &Tree,
    fixed: &[RelPath],
    refused: &HashSet<u64>,
) -> (Parked, Cow<'r, [Reversal]>) {
    let mut parked = Parked::default();
    let mut rest = Cow::Borrowed(reversals);
    // Folders go first, outermost first, since what lies in one goes along with it.
    for of_folders in [true, false] {
        loop {
            let mut journeys = find::journeys(&rest, of_folders, &parked, tree);
            journeys.retain(|journey| {
                !refused.contains(&journey.identity) && !parked.touches(journey, fixed)
            });
            find::keep_outermost(&mut journeys, &parked);
            if journeys.is_empty() {
                break;
            }
            if parked.is_empty() && find::has_unordered_changes(reversals) {
                return (parked, rest);
            }
            let places = parked.add(&journeys, &rest, tree);
            rest = Cow::Owned(rewrite::without_renames(&rest, &journeys, &places));
        }
    }
    (parked, rest)
}
