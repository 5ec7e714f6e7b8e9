//! Under protection: keeping a mirror of each `.git`, and putting one back that a call has removed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::apply::{AreaDraft, Drafted};
use crate::error::{Error, Result};
use crate::git::Histories;
use crate::git::mirror::{self, Update};
use crate::git::{History, UndoRedoPair};
use crate::log::event::{Body, Kept};
use crate::model::hash::fit_json;
use crate::model::{Area, Entry, Notice, NoticeKind, RelPath};
use crate::transaction::Transaction;

fn git_name() -> RelPath {
    RelPath::ROOT.join(b".git")
}

/// Updates the mirrors once in each turn, and whenever a repository's state has changed. Returns a
/// notice for each that could not be kept.
pub fn update(transaction: &mut Transaction) -> Result<Vec<Notice>> {
    let (location, state) = (transaction.location(), transaction.state());
    let basis = fit_json(xxh3_64(
        format!("{} {:?}", state.turns.len(), state.git.repositories).as_bytes(),
    ));
    if state.git.repositories.is_empty() || basis == state.git.kept_basis {
        return Ok(Vec::new());
    }
    let mut update = Update {
        disk: location.disk(),
        allowance: transaction.settings().protect_cap_bytes(),
        to_flush: BTreeSet::new(),
    };
    let mut kept = Kept {
        basis,
        ..Kept::default()
    };
    let mut notices = Vec::new();
    for (top, known) in &state.git.repositories {
        let folder = mirror::folder(&location.folder, known.identity);
        if location.disk().stat(&folder)?.is_none() {
            location.disk().make_folders(&folder)?;
            update
                .to_flush
                .extend(folder.ancestors().take(3).map(Path::to_owned));
        }
        match update.entry(&top.under(&location.root), &folder, &git_name()) {
            Ok(()) => kept.whole.push(known.identity),
            Err(error) => {
                kept.failed.push(known.identity);
                let message = format!(
                    "{} cannot be brought back if it is removed: {error}",
                    top.join(b".git")
                );
                notices.push(Notice::new(NoticeKind::NotSaved, message));
            }
        }
    }
    transaction.flush_with_objects(update.to_flush);
    transaction.append(Body::Kept(kept))?;
    Ok(notices)
}

/// The area that makes the `.git` in `worktree` like that in `mirror`, with the changes of
/// `rewritten`. Objects that are there stay. Also returns whether somebody else has worked in it.
pub fn restoration(
    transaction: &Transaction,
    worktree: &Path,
    mirror: &Path,
    rewritten: Option<Drafted>,
    history: &History,
    histories: &Histories,
) -> Result<(Drafted, bool)> {
    let location = transaction.location();
    let mut draft = AreaDraft::new(location.disk(), &location.root, worktree);
    draft.may_follow_files();
    let is_worked_in = is_worked_in(&draft, histories)?;
    for (path, stat) in draft.entries_from(&git_name())? {
        if !stat.is_folder() && !mirror::holds_objects(&path) {
            draft.remove(&path)?;
        }
    }
    if draft.copy_from(mirror, &git_name(), |_| true)? == 0 {
        return Err(Error::invalid(
            "the repository is gone, and its objects with it",
        ));
    }
    if let Some(rewritten) = rewritten {
        draft.overlay(&git_name(), rewritten)?;
    }
    for UndoRedoPair { undo, redo } in &history.undo_redo_pairs {
        for (path, entry) in work_between(undo, redo) {
            draft.set(path, entry.clone())?;
        }
    }
    Ok((draft.finish()?, is_worked_in))
}

/// The area that takes back `area`, by which turnback has put a `.git` back or removed it again.
pub fn reversal(
    transaction: &Transaction,
    worktree: &Path,
    area: &Area,
    histories: &Histories,
) -> Result<(Drafted, bool)> {
    let location = transaction.location();
    let mut draft = AreaDraft::new(location.disk(), &location.root, worktree);
    draft.may_follow_files();
    let is_worked_in = is_worked_in(&draft, histories)?;
    if area
        .steps
        .iter()
        .any(|step| step.path == git_name() && step.old.is_absent())
    {
        draft.remove_all(&git_name())?;
    }
    for step in area
        .steps
        .iter()
        .filter(|step| git_name().covers(&step.path))
    {
        draft.set(&step.path, step.old.clone())?;
    }
    Ok((draft.finish()?, is_worked_in))
}

/// What somebody did in a repository after an undo had put it back, and before a redo removed it.
fn work_between<'a>(put_back: &'a Area, removed: &'a Area) -> BTreeMap<&'a RelPath, &'a Entry> {
    // Where the redo had nothing to write, it found what it wanted.
    let both = put_back.steps.iter().chain(&removed.steps);
    let mut found: BTreeMap<_, _> = both.map(|step| (&step.path, &step.old)).collect();
    for step in &put_back.steps {
        if found.get(&step.path) == Some(&&step.new) {
            found.remove(&step.path);
        }
    }
    if found.keys().all(|path| is_index(path)) {
        found.clear();
    }
    found
}

/// Even `git status` rewrites this file, so it is no sign of work.
fn is_index(path: &RelPath) -> bool {
    path.name() == b"index"
}

/// Whether a file has been written at a time when neither the calls nor turnback ran.
fn is_worked_in(draft: &AreaDraft, histories: &Histories) -> Result<bool> {
    let entries = draft.entries_from(&git_name())?;
    let mut files = entries
        .iter()
        .filter(|(path, stat)| stat.is_file() && !is_index(path) && *path != git_name());
    // Older files may be left of the removed repository, but older refs have been moved here.
    let is_a_ref = |path: &RelPath| path.name() == b"HEAD" || git_name().join(b"refs").covers(path);
    Ok(files.any(|(path, stat)| {
        !histories.is_busy_at(stat.mtime) && (stat.mtime > histories.since || is_a_ref(path))
    }))
}
