//! Finding the workspaces that an undo or a redo spans, and which of them a named path lies in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::Location;
use crate::log::{Link, Turn};
use crate::model::{Notice, NoticeKind, TurnSeq, path_from_text, path_to_text};
use crate::transaction::{Reader, Shared};

/// The position of the session that was asked.
pub const OWN: usize = 0;

/// The sessions that are locked, each known by its position.
pub struct Workspaces<'a> {
    session: &'a Shared,
    readers: Vec<Reader<'a>>,
    failed: &'a [Failed],
    /// The roots that turned out to be needed too. The search must be repeated with them locked.
    pub missing: Vec<PathBuf>,
    /// One for each workspace that is left as it is.
    pub notices: Vec<Notice>,
}

/// Another workspace in which an operation has failed, and that it goes on without.
pub struct Failed {
    pub root: PathBuf,
    why: String,
}

impl Failed {
    /// The other workspace that `error` arose in, if the request keeps that. Otherwise the error
    /// stands: it may pass, and the workspaces should go back together.
    pub fn if_kept(own: &Location, keep: &[String], known: &[Self], error: Error) -> Result<Self> {
        let is_of_request = matches!(
            error.kind(),
            ErrorKind::InvalidInput | ErrorKind::Busy | ErrorKind::Stale
        );
        let is_new = |root: &&Path| *root != own.root && known.iter().all(|old| old.root != *root);
        let root = error.workspace().filter(is_new);
        let root = root.filter(|_| !is_of_request && !error.is_failed_flush());
        let Some(root) = root.map(Path::to_owned) else {
            return Err(error);
        };
        if keep
            .iter()
            .any(|text| place_of(own, text).is_some_and(|place| root.starts_with(place)))
        {
            let why = format!("it has an error: {error}");
            return Ok(Self { root, why });
        }
        let more = format!("that is in the workspace {}", root.display());
        Err(error
            .adding(&more)
            .with_path(&root)
            .with_remedy(Remedy::KeepWorkspace))
    }
}

/// Where a path in a request lies, if it is well formed.
fn place_of(own: &Location, text: &str) -> Option<PathBuf> {
    let written = own.root.join(path_from_text(text).ok()?);
    own.places_of(&written).ok()?.into_iter().next()
}

/// Says that the work in the workspace at `root` stays, and why.
pub fn left_as_it_is(root: &Path, why: &str) -> Notice {
    let root = root.display();
    let message = format!("the agent also worked in {root}, which stays as it is, since {why}");
    Notice::new(NoticeKind::OtherWorktree, message)
}

impl<'a> Workspaces<'a> {
    pub fn new(session: &'a Shared, readers: Vec<Reader<'a>>, failed: &'a [Failed]) -> Self {
        Self {
            session,
            readers,
            failed,
            missing: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn reader(&self, index: usize) -> Reader<'a> {
        self.readers[index]
    }

    fn leave(&mut self, root: &Path, why: &str) {
        let notice = left_as_it_is(root, why);
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// The position of the session at `root`, if it is locked.
    fn position(&mut self, root: &Path) -> Result<Option<usize>> {
        let mut readers = self.readers.iter();
        if let Some(index) = readers.position(|reader| reader.location.root == root) {
            return Ok(Some(index));
        }
        let blame = |error: Error| error.in_workspace(root);
        if let Some(failed) = self.failed.iter().find(|failed| failed.root == root) {
            self.leave(root, &failed.why);
        } else if !self.is_there(root).map_err(blame)? {
            // A worktree that has been removed since must not come back as a heap of files.
            self.leave(root, "it is gone");
        } else if !self.session.has_log_at(root).map_err(blame)? {
            self.leave(root, "its record is gone or damaged");
        } else if !self.missing.iter().any(|missing| missing == root) {
            self.missing.push(root.to_owned());
        }
        Ok(None)
    }

    /// Whether the workspace at `root` is still there. Only the one where a turn began may be no
    /// repository.
    fn is_there(&self, root: &Path) -> Result<bool> {
        let own = self.reader(OWN);
        let mut links = own.state.links.all.iter();
        let is_first = links.any(|link| link.began_there && link.root() == root);
        let mark = if is_first { root } else { &root.join(".git") };
        Ok(own.disk().stat(mark)?.is_some())
    }

    /// The sessions that an undo of the own turn `first` spans, each with its first turn. The one
    /// where that turn began comes first.
    pub fn of_turns(&mut self, first: &Turn) -> Result<Vec<(usize, Turn)>> {
        let mut spanned = vec![(OWN, first.clone())];
        let mut next = 0;
        while let Some((index, first)) = spanned.get(next) {
            for (root, links) in links_from(self.reader(*index), first.seq()) {
                // These lead back to a session that is spanned, perhaps by its root's old name.
                if next > 0 && links.iter().all(|link| link.began_there) {
                    continue;
                }
                let Some(other) = self.position(&root)? else {
                    continue;
                };
                if spanned.iter().all(|(known, _)| *known != other) {
                    spanned.extend(self.first_turn(other, &links).map(|turn| (other, turn)));
                }
            }
            next += 1;
        }
        spanned.sort_by_key(|(index, first)| {
            let mut links = self.reader(*index).state.links.all.iter();
            links.any(|link| link.turn == first.seq() && link.began_there)
        });
        Ok(spanned)
    }

    /// The first standing turn that `links` lead to, unless undoing it would take other turns too.
    fn first_turn(&mut self, index: usize, links: &[&Link]) -> Option<Turn> {
        let Reader {
            state, location, ..
        } = self.reader(index);
        let ends: Vec<_> = links.iter().filter_map(|link| state.end_of(link)).collect();
        if ends.len() < links.len() {
            self.leave(&location.root, "its record is gone or damaged");
            return None;
        }
        let standing = ends.iter().filter(|turn| !turn.undone);
        let linked: BTreeSet<_> = standing.map(|turn| turn.seq()).collect();
        let first = state.turn(*linked.first()?)?;
        let mut taken = state.standing_from(first.seq());
        if first.compacted || taken.any(|turn| !linked.contains(&turn.seq())) {
            let why = format!(
                "other turns have followed there; its turn is {}",
                first.seq()
            );
            self.leave(&location.root, &why);
            return None;
        }
        Some(first.clone())
    }

    /// The sessions in which the own session's newest undo is the newest too, in that undo's order.
    pub fn of_last_undo(&mut self) -> Result<Vec<usize>> {
        let joint_in = |reader: Reader<'a>| reader.state.rewinds.last()?.joint.as_ref();
        let Some(joint) = joint_in(self.reader(OWN)) else {
            return Ok(vec![OWN]);
        };
        let mut spanned = Vec::new();
        // The first root is where the turn began. That may be the own one, under its old name.
        let own = self.session.location();
        let is_renamed = !own.is_linked() && joint.roots().all(|root| root != own.root);
        for root in joint.roots().skip(usize::from(is_renamed)) {
            match self.position(&root)? {
                Some(index) if joint_in(self.reader(index)) == Some(joint) => spanned.push(index),
                Some(_) => self.leave(&root, "work has gone on there"),
                None => {}
            }
        }
        if !spanned.contains(&OWN) {
            spanned.insert(0, OWN);
        }
        Ok(spanned)
    }

    /// [`Self::paths_for`], for the paths to keep. The own root keeps every workspace, and one that
    /// has failed is kept anyway.
    pub fn kept_paths(&self, index: usize, spanned: &[usize], named: &[String]) -> Vec<String> {
        let own = self.session.location();
        let mut paths = Vec::new();
        for text in named {
            let place = place_of(own, text).unwrap_or_default();
            if index != OWN && place == own.root {
                paths.push(".".into());
            } else if !self.failed.iter().any(|failed| place == failed.root) {
                paths.extend(self.paths_for(index, spanned, std::slice::from_ref(text)));
            }
        }
        paths
    }

    /// Those of the paths in a request that concern the session `index`, of all in `spanned`.
    ///
    /// A path belongs to the innermost workspace around it, and covers those that lie below it.
    pub fn paths_for(&self, index: usize, spanned: &[usize], named: &[String]) -> Vec<String> {
        let root_of = |index: usize| &self.reader(index).location.root;
        let own = self.session.location();
        let mut paths = Vec::new();
        for text in named {
            let place = place_of(own, text).unwrap_or_else(|| own.root.clone());
            let around = spanned.iter().filter(|&&at| place.starts_with(root_of(at)));
            let owner = around.max_by_key(|&&at| root_of(at)).copied();
            if index == owner.unwrap_or(OWN) {
                let is_own = index == OWN;
                paths.push(if is_own {
                    text.clone()
                } else {
                    path_to_text(&place)
                });
            } else if root_of(index).starts_with(&place) {
                paths.push(".".into());
            }
        }
        paths
    }
}

/// The links of the standing turns from `first` on, by the root that they lead to.
fn links_from(reader: Reader<'_>, first: TurnSeq) -> BTreeMap<PathBuf, Vec<&Link>> {
    let mut by_root: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for link in &reader.state.links.all {
        let stands = reader
            .state
            .turn(link.turn)
            .is_some_and(|turn| !turn.undone);
        if stands && link.turn >= first {
            by_root.entry(link.root()).or_default().push(link);
        }
    }
    by_root
}
