//! The data of the events that tell of git, and of writes outside the known tree.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::outside::Outside;
use crate::model::{
    Activity, Area, CallSeq, Claim, Content, GitChange, Micros, ObjectId, RelPath, TurnSeq,
};
use crate::store::Extent;

/// A repository has been found in another state than before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitSeen {
    /// The top of its worktree.
    pub repository: RelPath,
    /// `None` if it is gone.
    pub state: Option<GitState>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<GitChange>,
    /// The identity of the repository that was known here, if it is gone or another has its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<u64>,
    /// The top that it had, if its worktree has been renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<RelPath>,
    /// There is a mirror of the removed one.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub kept: bool,
    /// `None` for the person's changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnSeq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallSeq>,
    /// The changes may be the person's all the same.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_doubt: bool,
    /// When the changes were made, at the latest.
    pub at: Micros,
    /// When the first of them was made, at the latest. Format 2 does not have this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Extent>,
}

impl GitSeen {
    pub fn set_claim(&mut self, claim: &Claim) {
        (self.turn, self.call) = claim.call.unzip();
        self.in_doubt = claim.verdict.doubt().is_some();
    }
}

/// What the next look at a repository is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    /// What the repository is known by: a hash of the inode and birth time that `.git` had when it
    /// was first seen.
    pub identity: u64,
    /// The same hash as it is now, and one of a file that git writes only when it makes the
    /// repository. It is the same repository while either stays. Format 2 does not have these.
    #[serde(default)]
    pub marks: [Option<u64>; 2],
    /// Four tables in the store: the worktree's own things, those that all worktrees share, the
    /// index, and the settings. `None` for one that has never been readable.
    #[serde(deserialize_with = "padded")]
    pub tables: [Option<Content>; 4],
}

/// Reads a list of tables, which in format 2 lacks the last.
fn padded<'de, D: serde::Deserializer<'de>>(from: D) -> Result<[Option<Content>; 4], D::Error> {
    let tables = Vec::<Option<Content>>::deserialize(from)?;
    Ok(std::array::from_fn(|place| *tables.get(place)?))
}

/// The mirrors of the repositories have been brought up to date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    /// A hash of the turn and of the repositories' states.
    pub basis: u64,
    /// By the repositories' identities.
    pub whole: Vec<u64>,
    pub failed: Vec<u64>,
}

/// Allows the journal that follows to write in its areas.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    /// The name of the journal's bytes.
    pub journal: ObjectId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Extent>,
}

/// What turnback has written outside the known tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Applied {
    /// Set for a revert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnSeq>,
    /// By repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<(RelPath, Vec<GitChange>)>,
    #[serde(rename = "beyond", default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<Outside>,
}

impl Applied {
    /// The stored versions that taking it back needs.
    pub fn contents(&self) -> impl Iterator<Item = Content> {
        let changes = self.git.iter().flat_map(|(_, changes)| changes);
        let areas = changes.flat_map(|change| &change.removed);
        areas
            .flat_map(Area::contents)
            .chain(self.outside.iter().flat_map(Outside::contents))
    }
}
