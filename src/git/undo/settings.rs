//! Taking back the configuration and the sparse patterns, and naming the settings that must stay.

use std::collections::BTreeMap;

use super::repository::Repository;
use super::request::Request;
use crate::apply::{AreaDraft, DraftResult, refusal};
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::git::config::{ConfigFile, Key, is_hashed};
use crate::git::describe::actions;
use crate::git::history::Values;
use crate::git::names::{SPARSE_PATTERNS, WORKTREE_CONFIG};
use crate::git::read::Layout;
use crate::model::{GitChange, GitKey, Notice, NoticeKind, RelPath, unescape};

/// The key that has git read `config.worktree`.
const SWITCH: GitKey = GitKey::Config("extensions.worktreeconfig");

/// Takes out of `standing` the changes to settings that cannot go back, and returns them in words.
pub fn set_aside(now: &Values, standing: &mut BTreeMap<&str, GitChange>) -> Vec<String> {
    // A remote or a submodule goes back whole, or not at all.
    let fixed = standing.values().filter(|change| must_stay(change, now));
    let wholes: Vec<_> = fixed.filter_map(whole_of).collect();
    let stays = |change: &GitChange| {
        must_stay(change, now) || whole_of(change).is_some_and(|whole| wholes.contains(&whole))
    };
    let staying = standing.iter().filter(|(_, change)| stays(change));
    let staying: BTreeMap<_, _> = staying
        .map(|(key, change)| (*key, change.clone()))
        .collect();
    standing.retain(|key, _| !staying.contains_key(key));
    actions(&staying).into_iter().map(|it| it.words).collect()
}

/// Takes the configuration's keys out of `standing` if protection has saved that file, which then
/// comes back whole with the other saved targets. Returns a notice of that.
pub fn leave_to_protection(
    request: Request,
    layout: &Layout,
    standing: &mut BTreeMap<&str, GitChange>,
) -> Option<Notice> {
    let file = layout.shared.join("config");
    let mut saved = request.histories.saved_targets.iter();
    saved.find(|target| target.place(request.location.top()) == file)?;
    standing.retain(|_, change| !matches!(change.key(), GitKey::Config(_)));
    let message = format!(
        "{} goes back to how it was when a call first named it; earlier changes to it stay",
        file.display()
    );
    Some(Notice::new(NoticeKind::GitKept, message))
}

/// Whether a key has or had only a hash for a value, or has made the repository a partial clone.
fn must_stay(change: &GitChange, now: &Values) -> bool {
    let Some(key) = Key::of(change.key()) else {
        return matches!(change.key(), GitKey::Hashed(_));
    };
    let mut values = change
        .before
        .iter()
        .chain(&change.after)
        .chain(now.get(&change.key));
    values.any(|value| is_hashed(value)) || key.name == "promisor" && change.before.is_none()
}

/// The remote or the submodule whose setting a change is.
fn whole_of(change: &GitChange) -> Option<(&str, &str)> {
    let key = Key::of(change.key())?;
    matches!(key.section, "remote" | "submodule").then_some((key.section, key.subsection?))
}

/// Leaves `config.worktree` switched on while some worktree has settings there that stay.
pub fn keep_worktree_config_on(
    disk: &dyn Disk,
    repository: &Repository,
    changes: &mut Vec<GitChange>,
) -> Result<()> {
    if !changes.iter().any(|change| change.key() == SWITCH) {
        return Ok(());
    }
    let is_removed = |key: &str| changes.iter().any(|it| it.key == key && it.after.is_none());
    let is_own = |key: &&String| matches!(GitKey::parse(key), GitKey::WorktreeConfig(_));
    let mut is_needed = (repository.now.keys().filter(is_own)).any(|key| !is_removed(key));
    let Layout { own, shared, .. } = &repository.layout;
    let mut folders = disk.list(&shared.join("worktrees"))?;
    folders.retain(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        !is_removed(&GitKey::Worktree(&name).text())
    });
    for folder in folders.iter().chain([shared]).filter(|it| *it != own) {
        is_needed |= disk.stat(&folder.join(WORKTREE_CONFIG))?.is_some();
    }
    changes.retain(|change| !(is_needed && change.key() == SWITCH && change.after.is_none()));
    Ok(())
}

/// Drafts the files for the changes to settings. `own` is the worktree's folder in the draft's base.
pub fn rewrite(draft: &mut AreaDraft, own: &RelPath, changes: &[GitChange]) -> DraftResult<()> {
    let mut by_file: BTreeMap<RelPath, Vec<(&str, &GitChange)>> = BTreeMap::new();
    for change in changes {
        let (path, key) = match change.key() {
            GitKey::Config(key) => (RelPath::ROOT.join(b"config"), key),
            GitKey::WorktreeConfig(key) => (own.join(WORKTREE_CONFIG.as_bytes()), key),
            GitKey::Sparse => {
                let path = own.join(SPARSE_PATTERNS.as_bytes());
                draft.lock(&path);
                match &change.after {
                    Some(patterns) => draft.write(&path, bytes_of(patterns)?)?,
                    None => draft.remove(&path)?,
                }
                continue;
            }
            _ => continue,
        };
        by_file.entry(path).or_default().push((key, change));
    }
    for (path, changes) in by_file {
        edit(draft, &path, &changes)?;
    }
    Ok(())
}

fn edit(draft: &mut AreaDraft, path: &RelPath, changes: &[(&str, &GitChange)]) -> DraftResult<()> {
    draft.lock(path);
    let current = draft.current(path)?;
    let old = draft.read_secret(path)?.unwrap_or_default();
    let mut file = ConfigFile::parse(&old)?;
    if !(current.is_file() || current.is_absent()) || file.to_bytes() != old {
        return Err(refusal(format!(
            "its {path} is a link, or is written in a way that an edit would not keep"
        )));
    }
    let text_of =
        |text: &str| Ok::<_, Error>(String::from_utf8_lossy(&bytes_of(text)?).into_owned());
    for (key, change) in changes {
        let value = change.after.as_deref().map(text_of).transpose()?;
        file.set(&text_of(key)?, value.as_deref());
    }
    match file.to_bytes() {
        new if new.is_empty() => draft.remove(path),
        new => draft.write(path, new),
    }
}

pub fn bytes_of(text: &str) -> Result<Vec<u8>> {
    unescape(text).ok_or_else(|| Error::damaged("the log's record of git is malformed"))
}

/// A notice for each remote that returns, since git deleted its branches along with it.
pub fn fetch_notices(changes: &[GitChange]) -> impl Iterator<Item = Notice> {
    changes.iter().filter_map(|change| {
        let key = Key::of(change.key()).filter(|_| change.before.is_none())?;
        let remote = key.subsection?;
        let message =
            format!("the remote {remote} is back; to get its branches, run git fetch {remote}");
        ((key.section, key.name) == ("remote", "url"))
            .then(|| Notice::new(NoticeKind::GitKept, message))
    })
}
