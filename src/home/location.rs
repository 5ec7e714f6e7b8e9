//! Where a session is, and how the paths in a request become paths below its root.

use std::path::{Path, PathBuf};

use super::{Home, StoredSession, is_worktree};
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::model::{AbsPath, ObjectId, RelPath, os_name, path_from_text, path_to_text};

const MAX_ID: usize = 4096;
const MAX_PATH: usize = 4096;
const MAX_LINKS: usize = 40;
const FIRST_ROOT_FILE: &str = "came-from";
const REPOSITORY_FILE: &str = "repository";
const MAX_ROOT_BYTES: u64 = 1 << 16;
const LINKED_PREFIX: &str = "linked-";
const ROOT_TAG_DIGITS: usize = 16;

/// What never changes about an open session.
pub struct Location {
    pub home: Home,
    pub id: String,
    pub root: PathBuf,
    /// The folder that holds the log and the packs.
    pub folder: PathBuf,
    /// The paths that a call declares are relative to this.
    start: PathBuf,
}

/// All that a write to a declared path may change.
pub struct Declared {
    /// The path, and each place that its links lead to, as far as they are in the workspace.
    pub paths: Vec<RelPath>,
    pub ends_outside: bool,
}

impl Location {
    pub fn new(home: Home, start: PathBuf, root: PathBuf, id: &str) -> Self {
        let folder = home.session_folder(&root, id);
        Self {
            home,
            id: id.into(),
            root,
            folder,
            start,
        }
    }

    pub fn sibling(&self, id: &str) -> Result<Self> {
        check_id("a session", id)?;
        Ok(Self::new(
            self.home.clone(),
            self.root.clone(),
            self.root.clone(),
            id,
        ))
    }

    /// The session that records this one's conversation in the workspace at `root`.
    ///
    /// Away from the root where the conversation began, that is a linked session, whose id is made
    /// of that root and the conversation's id. So it is never one that somebody opened there.
    pub fn at_root(&self, root: &Path) -> Self {
        let named = |id: &str| Self::new(self.home.clone(), root.into(), root.into(), id);
        match split_linked_id(&self.id) {
            Some((tag, first_id)) if named(first_id).root_tag() == tag => named(first_id),
            None if root != self.root => {
                named(&format!("{LINKED_PREFIX}{}-{}", self.root_tag(), self.id))
            }
            _ => named(&self.id),
        }
    }

    /// Stands for the root in the ids of linked sessions. It is made from the root in the log's
    /// header, which stays the same when the workspace is renamed.
    fn root_tag(&self) -> String {
        let header = self.home.header_in(&self.folder);
        let root = header.map_or_else(|| path_to_text(&self.root), |header| header.root);
        let hash = ObjectId::of(root.as_bytes()).prefix();
        format!("{hash:0ROOT_TAG_DIGITS$x}")
    }

    /// Whether this session records a conversation that began in another workspace.
    pub fn is_linked(&self) -> bool {
        split_linked_id(&self.id).is_some()
    }

    /// How results show a path that the session at `root` shows as `path`: relative to this root if
    /// it lies below that, and else absolute.
    pub fn shown_from(&self, root: &Path, path: &str) -> String {
        if root == self.root || Path::new(path).has_root() {
            return path.into();
        }
        let place = RelPath::within(&self.root, root);
        let place = place.map_or_else(|| path_to_text(root), |below| below.to_string());
        match path {
            "." => place,
            _ => format!("{place}/{path}"),
        }
    }

    /// The root from which a conversation of this id has come to this workspace, if one has.
    pub fn first_root(&self) -> Option<PathBuf> {
        let folders = self.disk().list(self.folder.parent()?).ok()?;
        folders.into_iter().find_map(|folder| {
            let file = folder.join(FIRST_ROOT_FILE);
            let text = self.disk().read(&file, MAX_ROOT_BYTES).ok()??;
            let root = path_from_text(str::from_utf8(&text).ok()?).ok()?;
            let first = Self::new(self.home.clone(), root.clone(), root, &self.id);
            (first.at_root(&self.root).folder == folder).then_some(first.root)
        })
    }

    /// Notes in a linked session where its conversation began, for [`Location::first_root`]. It is a
    /// hint for hosts, and no plan reads it.
    pub fn set_first_root(&self, root: &Path) -> Result<()> {
        let file = self.folder.join(FIRST_ROOT_FILE);
        let text = path_to_text(root);
        let noted = self.disk().read(&file, MAX_ROOT_BYTES)?;
        if noted.as_deref() != Some(text.as_bytes()) {
            self.disk().make_folders(&self.folder)?;
            self.disk().overwrite(&file, text.as_bytes())?;
        }
        Ok(())
    }

    pub fn disk(&self) -> &dyn Disk {
        self.home.disk()
    }

    /// The top of the file system.
    pub fn top(&self) -> &Path {
        self.root.ancestors().last().unwrap_or(&self.root)
    }

    pub fn root_from_top(&self) -> AbsPath {
        AbsPath::of(self.top(), &self.root).unwrap_or_default()
    }

    /// Whether anything is stored for the session.
    pub fn is_stored(&self) -> Result<bool> {
        self.home.has_session(&self.root, &self.id)
    }

    /// The other sessions of this workspace, the last written first.
    pub fn siblings(&self) -> Result<Vec<StoredSession>> {
        let mut sessions = self.home.sessions_of(&self.root)?;
        sessions.retain(|session| session.folder != self.folder);
        Ok(sessions)
    }

    /// Notes which repository the session records, for [`Location::in_other_worktrees`]. Git's own
    /// list would not do, since a session outlives its worktree. Losing the note only costs space.
    pub fn note_repository(&self, repository: &Path) {
        let file = self.folder.join(REPOSITORY_FILE);
        let _ = self
            .disk()
            .overwrite(&file, path_to_text(repository).as_bytes());
    }

    /// The sessions of other workspaces that have noted `repository`, the last written first.
    pub fn in_other_worktrees(&self, repository: &Path) -> Result<Vec<StoredSession>> {
        let wanted = path_to_text(repository).into_bytes();
        let mut workspaces = self.disk().list(&self.home.workspaces_folder())?;
        workspaces.retain(|workspace| !self.folder.starts_with(workspace));
        let mut sessions = self.home.sessions_in(&workspaces)?;
        sessions.retain(|session| {
            let file = session.folder.join(REPOSITORY_FILE);
            matches!(self.disk().read(&file, MAX_ROOT_BYTES), Ok(Some(noted)) if noted == wanted)
        });
        Ok(sessions)
    }

    /// Follows every link in `path`, except one in the last place.
    fn resolve_folders(&self, path: &Path) -> Result<PathBuf> {
        Ok(match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => self.disk().resolve(parent)?.join(name),
            _ => self.disk().resolve(path)?,
        })
    }

    /// A path from a request, which is absolute or relative to the root.
    ///
    /// Links below the root are not followed. So a path from a result still names its file after a
    /// folder above it has become a link.
    pub fn inside(&self, text: &str) -> Result<RelPath> {
        let written = self.root.join(parse_path(text)?);
        if let Some(inside) = RelPath::within(&self.root, &written) {
            return Ok(inside);
        }
        let resolved = self.resolve_folders(&written)?;
        let inside = RelPath::within(&self.root, &resolved)
            .or_else(|| RelPath::within(&self.root, &self.disk().resolve(&resolved).ok()?));
        inside.ok_or_else(|| {
            let message = format!(
                "{} is outside the workspace {}",
                resolved.display(),
                self.root.display()
            );
            Error::invalid(message).with_path(&resolved)
        })
    }

    pub fn all_inside(&self, texts: &[String]) -> Result<Vec<RelPath>> {
        texts.iter().map(|text| self.inside(text)).collect()
    }

    /// Where `path` is once the links above it are followed, if that is in the workspace.
    pub fn through_links(&self, path: &RelPath) -> Option<RelPath> {
        let resolved = self.resolve_folders(&path.under(&self.root)).ok()?;
        RelPath::within(&self.root, &resolved)
    }

    /// The git worktree around the starting folder, if it lies below the root.
    pub fn inner_worktree(&self) -> Option<RelPath> {
        let mut below_root = self
            .start
            .ancestors()
            .take_while(|folder| *folder != self.root);
        let worktree = below_root.find(|folder| is_worktree(self.disk(), folder))?;
        RelPath::within(&self.root, worktree)
    }

    /// A path from a call, which is absolute or relative to the starting folder.
    pub fn absolute(&self, text: &str) -> Result<PathBuf> {
        Ok(self.start.join(parse_path(text)?))
    }

    /// An absolute path without the links above it, and each place that it leads to as a link.
    pub fn places_of(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let first = self.resolve_folders(path)?;
        let places = std::iter::successors(Some(first), |link| self.link_target(link));
        Ok(places.take(MAX_LINKS).collect())
    }

    /// A path that a call declares.
    pub fn declared(&self, text: &str) -> Result<Declared> {
        let mut declared = Declared {
            paths: Vec::new(),
            ends_outside: false,
        };
        for place in self.places_of(&self.absolute(text)?)? {
            let inside = if self.root.starts_with(&place) {
                Some(RelPath::default())
            } else {
                RelPath::within(&self.root, &place)
            };
            declared.ends_outside = inside.is_none();
            // Where names fold, an edit of `readme.md` changes `README.md`.
            let folded = inside
                .as_ref()
                .filter(|_| self.disk().folds_names(&self.root));
            let stored = folded.and_then(|path| {
                let name = self.disk().spelling(&self.root, path).ok()??;
                (name != path.name()).then(|| path.parent().join(&name))
            });
            declared.paths.extend(inside.into_iter().chain(stored));
        }
        Ok(declared)
    }

    /// Returns `None` if `link` is no link.
    fn link_target(&self, link: &Path) -> Option<PathBuf> {
        let parent = link.parent()?;
        let folder = self.disk().folder(parent).ok()?;
        let target = folder
            .read_link(link.file_name()?.as_encoded_bytes())
            .ok()?;
        self.resolve_folders(&parent.join(os_name(&target))).ok()
    }
}

/// The root's tag and the id that a linked session's id is made of.
fn split_linked_id(id: &str) -> Option<(&str, &str)> {
    let (tag, first_id) = id.strip_prefix(LINKED_PREFIX)?.split_once('-')?;
    let is_tag = tag.len() == ROOT_TAG_DIGITS && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_tag.then_some((tag, first_id))
}

fn parse_path(text: &str) -> Result<PathBuf> {
    if text.len() > MAX_PATH {
        return Err(Error::invalid(format!(
            "a path is longer than {MAX_PATH} bytes"
        )));
    }
    path_from_text(text)
}

/// `owner` is what the id names, such as "a call".
pub fn check_id(owner: &str, id: &str) -> Result<()> {
    if (1..=MAX_ID).contains(&id.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the id of {owner} must have 1 to {MAX_ID} bytes, not {}",
        id.len()
    )))
}
