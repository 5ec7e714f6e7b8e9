//! Dropping nothing that holds the only copy of a file which turnback has not recorded.
//!
//! After `git stash -u`, a large file is in the stash and nowhere else. The same goes for an ignored
//! file that was committed on a branch, staged or moved into a new worktree, and then removed.
//! Such a file is given back along with the undo where that is sure to be right. Otherwise the undo
//! is refused, with the command that saves the file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::repository::Repository;
use super::request::Request;
use super::stash;
use crate::apply::{AreaDraft, DraftResult, Drafted, refusal};
use crate::disk::{GitFacts, StoredFile};
use crate::error::Result;
use crate::git::names::short_name;
use crate::git::read::{MAX_FILE, index};
use crate::model::hash::fit_json;
use crate::model::{
    Entry, GitChange, GitKey, RelPath, SkipReason, Stat, is_regenerable, os_name, unescape,
};

const PATHS_LISTED: usize = 10;
/// The files that are given back pass through memory, so together they may be this large.
const MAX_GIVEN_BACK: u64 = 512 << 20;
/// A smaller file may have the size of a lost one by chance.
const TELLING_SIZE: u64 = 1 << 20;
/// A file that was made this long before the work began is surely older than it.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// Drafts the return of each file whose only copy `changes` would drop, or refuses.
///
/// `remote` has the commits of the
/// remote-tracking branches, and `detached_heads` those of the worktrees that go.
pub fn give_back(
    request: Request,
    repository: &Repository,
    objects: &GitFacts,
    remote: &[gix::ObjectId],
    changes: &[GitChange],
    detached_heads: &[String],
) -> DraftResult<Vec<(PathBuf, Drafted)>> {
    let keys: HashSet<&str> = changes.iter().map(|change| &*change.key).collect();
    let now = repository.now.iter();
    let unchanged = now.filter(|(key, _)| !keys.contains(key.as_str()));
    let mut staying: Vec<_> = unchanged
        .flat_map(|(key, value)| tips(key, Some(value)))
        .collect();
    let mut going: Vec<_> = detached_heads
        .iter()
        .flat_map(|id| id.parse::<gix::ObjectId>())
        .collect();
    staying.extend(remote);
    for change in changes {
        staying.extend(tips(&change.key, change.after.as_deref()));
        going.extend(tips(&change.key, change.before.as_deref()));
    }

    // The oldest version of each path comes last, and is the one that was there before the work.
    let mut files: BTreeMap<Vec<u8>, StoredFile> = BTreeMap::new();
    let staged = changes.iter().filter_map(staged_file);
    for file in staged.chain(objects.files_only_in(&going, &staying)) {
        files.insert(file.path.clone(), file);
    }
    let lost_sizes: HashSet<u64> = losses(request)
        .filter_map(|(_, entry)| entry.size().filter(|size| *size >= TELLING_SIZE))
        .collect();
    let (mut given_back, mut only_copies) = (Vec::new(), Vec::new());
    let mut room = MAX_GIVEN_BACK;
    for file in files.into_values() {
        let place = repository.worktree.join(os_name(&file.path));
        let Some(path) = RelPath::within(&request.location.root, &place) else {
            continue;
        };
        let size = match unrecorded_at_start(request, &path) {
            Some(entry) => entry.size(),
            // It may have been moved here first, in the same call.
            None if lost_sizes.is_empty() => continue,
            None => match objects.size_of(file.blob) {
                Some(size) if lost_sizes.contains(&size) => Some(size),
                _ => continue,
            },
        };
        if is_on_disk(request, &place, &file, size)? {
            continue;
        }
        let is_taken = request.location.disk().stat(&place)?.is_some();
        if let Some(size) = size.filter(|size| *size <= room && !is_taken)
            && let Some(area) = draft_file(request, repository, objects, &path, &file)?
        {
            room -= size;
            given_back.push((place, area));
        } else {
            only_copies.push((file, is_taken));
        }
    }
    advice(&only_copies).map_or(Ok(given_back), |text| Err(refusal(text)))
}

/// Drafts `file` at its old place, if it was left unrecorded only for its size and git has it as it
/// was. An ignored file may be a secret, and writing it would put it in the store.
fn draft_file(
    request: Request,
    repository: &Repository,
    objects: &GitFacts,
    path: &RelPath,
    file: &StoredFile,
) -> DraftResult<Option<Drafted>> {
    let (disk, root) = (request.location.disk(), &request.location.root);
    let is_large = |entry: &&Entry| entry.why_skipped() == Some(SkipReason::TooLarge);
    let start = request.histories.starts.get(path).filter(is_large);
    // A filter, such as that of Git LFS, gives the object another size.
    let is_as_it_was = start.is_some_and(|start| start.size() == objects.size_of(file.blob));
    let mut changes = request.files.iter().map(|reversal| &reversal.change);
    let is_planned = changes.any(|change| change.path == *path && change.after.is_file());
    let folder = path.parent();
    if !is_as_it_was || !file.is_plain || is_planned || !request.known(&folder).is_folder() {
        return Ok(None);
    }
    let Some(bytes) = objects.bytes_of(file.blob) else {
        return Ok(None);
    };
    let mut in_git = AreaDraft::new(disk, root, &repository.layout.own);
    let mut draft = AreaDraft::new(disk, root, &folder.under(root));
    draft.model_after(in_git.current(&RelPath::ROOT.join(b"HEAD"))?);
    draft.write(&RelPath::ROOT.join(path.name()), bytes)?;
    draft.finish().map(Some)
}

/// The commits and tags that a key keeps within a person's reach.
fn tips(key: &str, value: Option<&str>) -> Vec<gix::ObjectId> {
    match GitKey::parse(key) {
        GitKey::Head | GitKey::Ref(_) | GitKey::Stash => {
            stash::commits(value).flat_map(str::parse).collect()
        }
        _ => Vec::new(),
    }
}

/// The file that a change takes out of the index.
fn staged_file(change: &GitChange) -> Option<StoredFile> {
    let GitKey::Staged(path) = change.key() else {
        return None;
    };
    let staged = index::stages(change.before.as_deref()).next()?;
    let stays = index::stages(change.after.as_deref()).any(|after| after.id == staged.id);
    (index::has_object(staged.mode, staged.flags) && !stays).then_some(StoredFile {
        path: unescape(path)?,
        blob: staged.id,
        is_plain: staged.mode == gix::index::entry::Mode::FILE,
        commit: None,
    })
}

/// Whether the entry stands for content that is not recorded, and that no tool makes again.
fn is_precious(request: Request, path: &RelPath, entry: &Entry) -> bool {
    let place = path.under(&request.location.root);
    let mut saved = request.histories.saved_targets.iter();
    let is_unrecorded = match entry.why_skipped() {
        Some(SkipReason::Ignored) => !is_regenerable(&path.to_string()),
        Some(SkipReason::Excluded | SkipReason::TooLarge | SkipReason::Unreadable) => true,
        _ => false,
    };
    is_unrecorded && !saved.any(|target| place.starts_with(target.place(request.location.top())))
}

/// What was unrecorded when the work began, and is gone from its place now.
fn losses(request: Request<'_>) -> impl Iterator<Item = (&RelPath, &Entry)> {
    let starts = request.histories.starts.iter();
    starts.filter(move |(path, entry)| {
        is_precious(request, path, entry) && request.known(path).is_absent()
    })
}

/// The entry of the unrecorded file at `path` when the work began, or of the folder around it.
fn unrecorded_at_start(request: Request, path: &RelPath) -> Option<Entry> {
    let start = |path: &RelPath| match request.histories.starts.get(path) {
        Some(entry) => entry.clone(),
        None => request.known(path),
    };
    if start(path).is_file() {
        return None;
    }
    let mut places = path.ancestors().chain([path.clone()]);
    let found = places.find(|place| is_precious(request, place, &start(place)))?;
    Some(start(&found))
}

/// Whether the file at `place` is a copy of `file`. `size` is what it had when the work began.
fn is_on_disk(
    request: Request,
    place: &Path,
    file: &StoredFile,
    size: Option<u64>,
) -> Result<bool> {
    let disk = request.location.disk();
    let Some(stat) = disk.stat(place)? else {
        return Ok(false);
    };
    // Git may have converted the bytes, so a file that the work has not written counts by its size.
    let is_untouched = !request.histories.is_busy_at(stat.mtime);
    if !stat.is_file() || is_untouched && size.is_none_or(|size| size == stat.size) {
        return Ok(true);
    }
    let bytes = disk
        .read(place, MAX_FILE)
        .ok()
        .flatten()
        .unwrap_or_default();
    let blob = gix::objs::compute_hash(file.blob.kind(), gix::objs::Kind::Blob, &bytes);
    Ok(blob.is_ok_and(|blob| blob == file.blob))
}

/// Says where the first of these files is, and what to do. Each comes with whether another file has
/// taken its place.
fn advice(only_copies: &[(StoredFile, bool)]) -> Option<String> {
    let commit = only_copies.first()?.0.commit;
    let together = only_copies.iter().filter(|(file, _)| file.commit == commit);
    let listed: Vec<_> = together.clone().take(PATHS_LISTED).collect();
    let paths: Vec<String> = listed.iter().map(|(file, _)| quoted(&file.path)).collect();
    let unlisted = together.count() - listed.len();
    let mut files = paths.join(", ");
    if unlisted > 0 {
        files = format!("{files} and {unlisted} more files");
    }
    let (holder, source, keep) = match commit.map(|id| id.to_string()) {
        Some(id) => {
            let id = short_name(&id);
            (
                format!("the stash or commit {id}"),
                format!(" --source={id}"),
                format!("git branch saved-{id} {id}"),
            )
        }
        None => ("the index".into(), String::new(), "git stash".into()),
    };
    let can_restore = unlisted == 0 && listed.iter().all(|(_, is_taken)| !is_taken);
    let remedy = if can_restore {
        format!(
            "get that back with `git restore{source} -- {}`",
            paths.join(" ")
        )
    } else {
        format!("keep that with `{keep}`")
    };
    Some(format!(
        "{holder} holds the only copy of {files}; first {remedy}"
    ))
}

/// A path as one word of a shell's command.
fn quoted(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    let is_plain = |character: char| character.is_alphanumeric() || "./_-".contains(character);
    if path.chars().all(is_plain) {
        return path.into();
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}

/// Refuses if one of a worktree's `entries` was moved into it, or is a copy of a file that is lost.
/// Their paths start at `base`.
pub fn check_worktree(
    request: Request,
    base: &Path,
    entries: &[(RelPath, Stat)],
) -> DraftResult<()> {
    let histories = request.histories;
    let lost: Vec<_> = losses(request).collect();
    let recorded = histories
        .starts
        .values()
        .filter(|entry| entry.is_recorded());
    let recorded: HashSet<u64> = recorded.filter_map(Entry::identity).collect();
    for (path, stat) in entries {
        let identity = fit_json(stat.identity());
        let is_lost = lost.iter().any(|(original, entry)| {
            let is_like = path.name() == original.name() || stat.size >= TELLING_SIZE;
            entry.identity() == Some(identity) || is_like && entry.size() == Some(stat.size)
        });
        let is_older = stat
            .born
            .is_some_and(|born| born < histories.since - CLOCK_SLACK);
        // What the person has moved in is their work, which is a conflict of its own.
        let was_moved_in = is_older && stat.is_file() && histories.is_busy_at(stat.ctime);
        if is_lost || was_moved_in && stat.links == 1 && !recorded.contains(&identity) {
            return Err(refusal(format!(
                "{} may be the only copy of something; first move it out of the worktree",
                path.under(base).display()
            )));
        }
    }
    Ok(())
}
