//! The paths that an operation leaves as they are.

use super::choose::Operation;
use crate::attribution::renames;
use crate::error::{Error, Result};
use crate::home::Location;
use crate::model::{AbsPath, GitChoice, Notice, RelPath, path_from_text};
use crate::plan::Reversal;

#[derive(Default)]
pub struct Keep {
    /// For the plan in the recorded workspace.
    pub inside: Vec<RelPath>,
    /// For the plan outside it. That includes ignored folders below the root.
    pub outside: Vec<AbsPath>,
    /// Says so if something stays only because git does.
    pub notice: Option<Notice>,
}

impl Keep {
    /// The paths that the request has `named`, and those that must stay along with git.
    pub fn of(location: &Location, operation: &Operation, named: &[String]) -> Result<Self> {
        let root = location.root_from_top();
        let mut keep = Self::default();
        for text in named {
            if let Some(path) = changed_outside_the_root(location, operation, text) {
                keep.outside.push(path);
            } else {
                let path = find_inside(location, &operation.files, text)?;
                keep.outside.push(root.join(&path));
                keep.inside.push(path);
            }
        }
        keep.add_other_names(&operation.files);
        if operation.keep_files {
            keep.inside.push(RelPath::ROOT.clone());
        }
        keep.add_git_data(&root, operation);
        Ok(keep)
    }

    /// Adds the other name of each rename in doubt. To keep one half alone would leave the file
    /// under both names, or under neither.
    fn add_other_names(&mut self, reversals: &[Reversal]) {
        if self.inside.is_empty() {
            return;
        }
        let in_doubt = reversals.iter().filter(|it| it.doubt.is_some());
        let changes: Vec<_> = in_doubt.map(|it| &it.change).collect();
        let mut others = Vec::new();
        for (from, to) in renames(&changes) {
            let (from, to) = (changes[from], changes[to]);
            let is_kept = from.path.is_in_any(&self.inside) || to.path.is_in_any(&self.inside);
            // A new file can be given the inode of one that has just been removed.
            if is_kept && from.before.is_file() && from.before.content() == to.after.content() {
                others.extend([from.path.clone(), to.path.clone()]);
            }
        }
        self.inside.extend(others);
    }

    /// Adds the saved targets in git's own data, unless git is taken back too. In a repository that
    /// was removed they always stay, since they come back with the whole of it.
    fn add_git_data(&mut self, root: &AbsPath, operation: &Operation) {
        let is_git_undone = operation.git_choice == Some(GitChoice::Undo);
        for target in &operation.outside.targets {
            let path = target.below_top();
            if !path.is_in_git() {
                continue;
            }
            let holds_worktrees = path.name() == b"worktrees";
            let is_own_data = root.covers(target) && !holds_worktrees;
            let is_in_removed = operation.git.by_repository.iter().any(|(top, history)| {
                history.removed.is_some() && root.join(&top.join(b".git")).covers(target)
            });
            if is_own_data && is_in_removed {
                self.outside.push(target.clone());
            } else if (is_own_data || holds_worktrees) && !is_git_undone {
                self.outside.push(target.clone());
                if is_own_data && has_change_at(&operation.outside.reversals, path) {
                    let message = format!(
                        "the agent changed {}, which comes back only if you choose to undo git too",
                        target.shown(root)
                    );
                    let notice = Notice::git_stays(operation.git_choice, message);
                    self.notice.get_or_insert(notice);
                }
            }
        }
    }
}

fn has_change_at(reversals: &[Reversal], top: &RelPath) -> bool {
    let mut paths = reversals.iter().map(|reversal| &reversal.change.path);
    paths.any(|path| top.covers(path))
}

/// The path that `text` names, if that lies outside the root and has changes to take back.
fn changed_outside_the_root(
    location: &Location,
    operation: &Operation,
    text: &str,
) -> Option<AbsPath> {
    let written = location.root.join(path_from_text(text).ok()?);
    let place = location.disk().resolve(&written).ok()?;
    let path = AbsPath::of(location.top(), &place)?;
    let is_changed = has_change_at(&operation.outside.reversals, path.below_top());
    (is_changed && !place.starts_with(&location.root)).then_some(path)
}

/// The path in the workspace that `text` names. A mistyped one would keep nothing, and is an error.
fn find_inside(location: &Location, reversals: &[Reversal], text: &str) -> Result<RelPath> {
    let written = location.inside(text)?;
    if has_change_at(reversals, &written) {
        return Ok(written);
    }
    let path = location.through_links(&written).unwrap_or(written);
    let stat = location.disk().stat(&path.under(&location.root));
    if has_change_at(reversals, &path) || matches!(stat, Ok(Some(_))) {
        return Ok(path);
    }
    Err(Error::invalid(format!(
        "there is no {path} to keep, so nothing was done; check the path"
    )))
}
