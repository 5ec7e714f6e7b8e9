//! Paths that may lie outside the workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::path::RelPath;

/// A path from the top of the file system. It is stored without a leading `/`.
///
/// Code that works below some root, such as the planner, gets the top for its root and
/// [`AbsPath::below_top`] for the path.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AbsPath(RelPath);

impl AbsPath {
    /// The path of `place`, if that lies in the file system whose top is `top`.
    pub fn of(top: &Path, place: &Path) -> Option<Self> {
        RelPath::within(top, place).map(Self)
    }

    pub fn from_top(path: RelPath) -> Self {
        Self(path)
    }

    pub fn below_top(&self) -> &RelPath {
        &self.0
    }

    /// The system's path for this one.
    pub fn place(&self, top: &Path) -> PathBuf {
        self.0.under(top)
    }

    pub fn join(&self, path: &RelPath) -> Self {
        Self(
            path.names()
                .fold(self.0.clone(), |folder, name| folder.join(name)),
        )
    }

    /// Whether `other` is this path or lies below it.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.covers(&other.0)
    }

    /// Whether this path is one of `folders`, or lies below one.
    pub fn is_in_any(&self, folders: &BTreeSet<Self>) -> bool {
        folders.contains(self)
            || self
                .0
                .ancestors()
                .any(|above| folders.contains(&Self(above)))
    }

    /// This path relative to `root`, if it lies there.
    pub fn inside(&self, root: &Self) -> Option<RelPath> {
        RelPath::new(self.0.relative_to(&root.0)).filter(|_| root.covers(self))
    }

    /// This path as results show it: relative to `root` if it lies there, and else absolute.
    pub fn shown(&self, root: &Self) -> String {
        match self.inside(root) {
            Some(inside) => inside.to_string(),
            None => format!("/{}", self.0),
        }
    }
}
