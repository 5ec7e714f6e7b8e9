//! Paths inside the workspace: names joined by `/`, which cannot lead out of the root.

use std::borrow::Borrow;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::text::{escape, os_name, unescape};

const STAGING_PREFIX: &str = ".turnback-";
const STAGING_SUFFIX: &str = ".tmp";

/// The name under which a file is written, before it is renamed into place.
pub fn staging_name(nonce: u64, index: usize) -> String {
    format!("{STAGING_PREFIX}{nonce:x}-{index}{STAGING_SUFFIX}")
}

pub fn is_staging_name(name: &[u8]) -> bool {
    name.starts_with(STAGING_PREFIX.as_bytes()) && name.ends_with(STAGING_SUFFIX.as_bytes())
}

/// A path below the root, or the root itself when empty. A folder sorts before its contents.
///
/// It is displayed as results show it: escaped without loss, and the root as `.`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Vec<u8>);

impl RelPath {
    pub const ROOT: &Self = &Self(Vec::new());

    /// Returns `None` unless every part is a plain name.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Option<Self> {
        let bytes = bytes.into();
        let is_valid = bytes.is_empty() || bytes.split(|&byte| byte == b'/').all(Self::is_name);
        is_valid.then_some(Self(bytes))
    }

    pub fn is_name(name: &[u8]) -> bool {
        !matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, 0 | b'/'))
    }

    /// `path` relative to `root`, if it lies there.
    pub fn within(root: &Path, path: &Path) -> Option<Self> {
        let mut inside = Self::default();
        for part in path.strip_prefix(root).ok()?.components() {
            let Component::Normal(name) = part else {
                return None;
            };
            inside = inside.join(name.as_encoded_bytes());
        }
        Some(inside)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        if self.is_root() {
            Self(name.to_vec())
        } else {
            Self([&self.0, &b"/"[..], name].concat())
        }
    }

    /// The path that has `below` after this one, as [`RelPath::relative_to`] gives it.
    pub fn join_path(&self, below: &[u8]) -> Self {
        if below.is_empty() {
            self.clone()
        } else {
            self.join(below)
        }
    }

    fn split_last(&self) -> (&[u8], &[u8]) {
        match self.0.iter().rposition(|&byte| byte == b'/') {
            Some(slash) => (&self.0[..slash], &self.0[slash + 1..]),
            None => (&[], &self.0),
        }
    }

    pub fn name(&self) -> &[u8] {
        self.split_last().1
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.parent_bytes().to_vec())
    }

    /// [`RelPath::parent`] without a copy. Maps with paths for keys can be searched by it.
    pub fn parent_bytes(&self) -> &[u8] {
        self.split_last().0
    }

    /// The folders above this path, nearest first, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.parent()), |path| Some(path.parent()))
            .take_while(|path| !path.is_root())
    }

    /// This path, and then its [ancestors](Self::ancestors).
    pub fn and_ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::once(self.clone()).chain(self.ancestors())
    }

    /// Whether this path is a `.git`, or lies in one.
    pub fn is_in_git(&self) -> bool {
        self.names().any(|name| name == b".git")
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
    }

    /// Whether `other` is this path or lies below it.
    pub fn covers(&self, other: &Self) -> bool {
        let rest = other.0.strip_prefix(&self.0[..]);
        self.is_root() || matches!(rest, Some([] | [b'/', ..]))
    }

    /// Whether one of the two paths covers the other.
    pub fn is_related(&self, other: &Self) -> bool {
        self.covers(other) || other.covers(self)
    }

    /// Whether this path is one of `folders`, or lies below one.
    pub fn is_in_any(&self, folders: &[Self]) -> bool {
        folders.iter().any(|folder| folder.covers(self))
    }

    /// What follows `folder`, which must cover this path.
    pub fn relative_to(&self, folder: &Self) -> &[u8] {
        let start = if folder.is_root() {
            0
        } else {
            folder.0.len() + 1
        };
        self.0.get(start..).unwrap_or_default()
    }

    /// The system's path for this one, in the workspace at `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() {
            root.to_owned()
        } else {
            root.join(os_name(&self.0))
        }
    }

    /// Whether writing here is safe: the path is not the root, and holds no `.git`. Where names
    /// fold, the aliases of `.git` and the system's reserved names are refused too.
    pub fn is_writable(&self, folds_names: bool) -> bool {
        let options = gix::validate::path::component::Options {
            protect_windows: cfg!(windows),
            protect_hfs: true,
            protect_ntfs: true,
        };
        let is_allowed = |name: &[u8]| {
            if folds_names {
                gix::validate::path::component(name.into(), None, options).is_ok()
            } else {
                name != b".git"
            }
        };
        !self.is_root() && self.names().all(is_allowed)
    }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&escape(if self.is_root() { b"." } else { &self.0 }))
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.0.escape_ascii())
    }
}

impl Serialize for RelPath {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&escape(&self.0))
    }
}

impl<'de> Deserialize<'de> for RelPath {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let path = unescape(&text).and_then(Self::new);
        path.ok_or_else(|| D::Error::custom(format!("{text:?} is no path below the root")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_cannot_leave_the_root() {
        for bad in ["..", "a/../b", "/a", "a/", "a//b", ".", "a\0b"] {
            assert_eq!(RelPath::new(bad), None, "{bad:?}");
        }
    }

    #[test]
    fn git_aliases_are_refused_where_names_fold() {
        for alias in [
            ".GIT/config",
            "x/.g\u{200c}it/y",
            "GIT~1/config",
            ".git./config",
            ".git::$INDEX_ALLOCATION/c",
        ] {
            let path = RelPath::new(alias).unwrap();
            assert!(
                !path.is_writable(true) && path.is_writable(false),
                "{alias}"
            );
        }
        assert!(!RelPath::new("sub/.git/hooks/x").unwrap().is_writable(false));
    }
}
