//! Dropping nothing that holds the only copy of a file which the undo does not bring back.
//!
//! After `git stash -u`, a large file is in the stash and nowhere else. The same goes for an ignored
//! file that was committed on a branch, staged or moved into a new worktree, and then removed.
//! Such a file is given back along with the undo where that is sure to be right. Otherwise the undo
//! is refused, with the command that saves the file. So it is where a recorded file was stashed,
//! and the person keeps its removal.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::bstr::ByteSlice;

use super::repository::Repository;
use super::request::Request;
use super::stash;
use crate::apply::{AreaDraft, DraftResult, Drafted, refusal};
use crate::changes::Changes;
use crate::disk::{GitFacts, MadeSince, StoredFile};
use crate::error::Result;
use crate::git::names::short_name;
use crate::git::read::{MAX_FILE, index};
use crate::model::hash::fit_json;
use crate::model::{
    Content, Entry, GitChange, GitKey, Notice, NoticeKind, Owner, RelPath, SkipReason, Stat,
    is_regenerable, os_name, unescape,
};

const PATHS_LISTED: usize = 10;
/// The files that are given back pass through memory, so together they may be this large.
const MAX_GIVEN_BACK: u64 = 512 << 20;
/// A smaller file may have the size of a lost one by chance.
const TELLING_SIZE: u64 = 1 << 20;
/// A file that was made this long before the work began is surely older than it.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The files that come back from git's objects, and the areas that write them.
#[derive(Default)]
pub struct GivenBack {
    paths: Vec<RelPath>,
    areas: Vec<Drafted>,
}

impl GivenBack {
    /// Adds the writes to `changes`, and tells of them.
    pub fn add_to(self, request: Request, changes: &mut Changes) {
        if self.paths.is_empty() {
            return;
        }
        let files = listing(self.paths.iter().map(RelPath::as_bytes));
        let message =
            format!("git had the only copy of {files}; that is back, and a redo leaves it");
        changes
            .notices
            .push(Notice::new(NoticeKind::GitKept, message));
        changes.given_back.extend(self.places(request));
        changes.areas.extend(self.areas);
    }

    /// The absolute paths of the files.
    pub fn places(&self, request: Request) -> Vec<PathBuf> {
        let root = &request.location.root;
        self.paths.iter().map(|path| path.under(root)).collect()
    }
}

/// Drafts the return of each file whose only copy `changes` would drop, or refuses.
///
/// `remote` has the commits of the remote-tracking branches, and `detached_heads` those of the
/// worktrees that go.
pub fn give_back(
    request: Request,
    repository: &Repository,
    objects: &GitFacts,
    remote: &[gix::ObjectId],
    changes: &[GitChange],
    detached_heads: &[String],
) -> DraftResult<GivenBack> {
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
    let mut going_blobs = HashSet::new();
    for file in staged.chain(objects.files_only_in(&going, &staying)) {
        going_blobs.insert(file.blob);
        files.insert(file.path.clone(), file);
    }
    let lost_sizes: HashSet<u64> = losses(request)
        .filter_map(|(_, entry)| entry.size().filter(|size| *size >= TELLING_SIZE))
        .collect();
    let (mut given_back, mut only_copies) = (Vec::new(), Vec::new());
    let mut drafts = BTreeMap::new();
    let has_filters = has_filters(request, repository)?;
    let planned = request.files.iter().map(|reversal| &reversal.change);
    let planned = planned.filter(|change| change.after.is_file());
    let planned: HashSet<&RelPath> = planned.map(|change| &change.path).collect();
    let set_aside = set_aside(request, objects, &going_blobs)?;
    let mut room = MAX_GIVEN_BACK;
    for file in files.into_values() {
        let place = repository.worktree.join(os_name(&file.path));
        let Some(path) = RelPath::within(&request.location.root, &place) else {
            continue;
        };
        if set_aside.contains(&path) {
            let now = request.known(&path);
            if !blobs_of(request, objects, &now)?.contains(&file.blob) {
                only_copies.push((file, !now.is_absent()));
            }
            continue;
        }
        let start = unrecorded_at_start(request, &path);
        let size = match &start {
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
        let stored_size = objects.size_of(file.blob).filter(|size| *size <= room);
        // A filter, such as that of Git LFS, gives the object another size. That of a file in an
        // unrecorded folder is not known.
        let is_as_it_was = size.map_or(!has_filters, |size| Some(size) == stored_size);
        let is_free = !is_taken && !planned.contains(&path);
        if let (Some(start), Some(stored_size)) = (start, stored_size)
            && is_as_it_was
            && is_free
            && !file.is_link
            && let Some(bytes) = objects.bytes_of(file.blob)
        {
            room -= stored_size;
            let rights = rights_for(request, repository, &file, &start)?;
            draft_file(request, &mut drafts, &path, rights, bytes)?;
            given_back.push(path);
        } else {
            only_copies.push((file, is_taken));
        }
    }
    if let Some(advice) = advice(&only_copies) {
        return Err(refusal(advice));
    }
    let areas = drafts
        .into_values()
        .map(|draft| Ok(draft.finish()?.unlogged()));
    Ok(GivenBack {
        paths: given_back,
        areas: areas.collect::<DraftResult<_>>()?,
    })
}

/// The paths at which uncommitted work of the person's has given way to nothing, or to a version that
/// git keeps, as by `git stash`. `going` has the blobs that git is about to lose.
fn set_aside<'a>(
    request: Request<'a>,
    objects: &GitFacts,
    going: &HashSet<gix::ObjectId>,
) -> Result<HashSet<&'a RelPath>> {
    let stays_in_git = |entry: &Entry| -> Result<bool> {
        let mut blobs = blobs_of(request, objects, entry)?.into_iter();
        Ok(blobs.any(|blob| !going.contains(&blob) && objects.size_of(blob).is_some()))
    };
    let mut paths = HashSet::new();
    for change in request.displaced {
        let has_given_way = change.after.is_absent() || stays_in_git(&change.after)?;
        if has_given_way && !stays_in_git(&change.before)? {
            paths.insert(&change.path);
        }
    }
    Ok(paths)
}

/// The names that git may have for a recorded file: as it is, and with its line endings converted.
fn blobs_of(request: Request, objects: &GitFacts, entry: &Entry) -> Result<Vec<gix::ObjectId>> {
    let Some(content) = entry.content() else {
        return Ok(Vec::new());
    };
    let bytes = request.store.read(&content.id, content.size)?;
    let forms = bytes
        .into_iter()
        .flat_map(|raw| [raw.replace("\r\n", "\n"), raw]);
    let kind = objects.object_hash();
    let hash = |form: Vec<u8>| gix::objs::compute_hash(kind, gix::objs::Kind::Blob, &form);
    Ok(forms.flat_map(hash).collect())
}

/// Whether the worktree's main attributes file has git convert some files as it stores them.
fn has_filters(request: Request, repository: &Repository) -> Result<bool> {
    let (disk, file) = (
        request.location.disk(),
        repository.worktree.join(".gitattributes"),
    );
    let text = disk
        .read(&disk.resolve(&file)?, MAX_FILE)?
        .unwrap_or_default();
    Ok(text.contains_str("filter="))
}

/// The mode and the owner to give `file` back with. Its own are not known, so it takes those of HEAD.
/// An ignored file may be a secret, so only its owner may read that.
fn rights_for(
    request: Request,
    repository: &Repository,
    file: &StoredFile,
    start: &Entry,
) -> DraftResult<(u16, Owner)> {
    let (disk, root) = (request.location.disk(), &request.location.root);
    let head =
        AreaDraft::new(disk, root, &repository.layout.own).current(&RelPath::ROOT.join(b"HEAD"))?;
    let (mut mode, owner) = head
        .mode()
        .zip(head.owner())
        .ok_or_else(|| refusal("its HEAD is no file"))?;
    if start.why_skipped() != Some(SkipReason::TooLarge) {
        mode &= 0o700;
    }
    if file.is_executable {
        mode = with_execute(mode);
    }
    Ok((mode, owner))
}

/// Lets those execute a file, or enter a folder, who may read it.
fn with_execute(mode: u16) -> u16 {
    mode | (mode & 0o444) >> 2
}

/// Drafts a file in the nearest folder above it that is there, or that comes back with the recorded
/// files. `drafts` has a draft for each such folder.
fn draft_file<'a>(
    request: Request<'a>,
    drafts: &mut BTreeMap<RelPath, AreaDraft<'a>>,
    path: &RelPath,
    (mode, owner): (u16, Owner),
    bytes: Vec<u8>,
) -> DraftResult<()> {
    let (disk, root) = (request.location.disk(), &request.location.root);
    let mut base = path.parent();
    let comes_back = |folder: &RelPath| {
        let mut changes = request.files.iter().map(|reversal| &reversal.change);
        changes.any(|change| change.path == *folder && change.before.is_folder())
    };
    while !base.is_root() && disk.stat(&base.under(root))?.is_none() && !comes_back(&base) {
        base = base.parent();
    }
    let place = base.under(root);
    let inner = RelPath::within(&place, &path.under(root)).unwrap_or_default();
    let is_missing = disk.stat(&place)?.is_none();
    let draft = drafts
        .entry(base)
        .or_insert_with(|| AreaDraft::new(disk, root, &place));
    if is_missing {
        draft.may_follow_files();
    }
    for folder in inner.ancestors().filter(|folder| !folder.is_root()) {
        draft.set(&folder, Entry::folder(with_execute(mode), owner))?;
    }
    draft.model_after(Entry::file(Content::of(b""), mode, owner));
    draft.write(&inner, bytes)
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
        is_link: staged.mode == gix::index::entry::Mode::SYMLINK,
        is_executable: staged.mode == gix::index::entry::Mode::FILE_EXECUTABLE,
        commit: None,
    })
}

/// Whether the entry stands for content that is not recorded, and that no tool makes again.
fn is_precious(request: Request, path: &RelPath, entry: &Entry) -> bool {
    let place = path.under(&request.location.root);
    let mut saved = request.histories.saved_targets.iter();
    let is_unrecorded = match entry.why_skipped() {
        Some(SkipReason::Ignored) => !is_regenerable(&path.to_string()),
        Some(
            SkipReason::Excluded
            | SkipReason::TooLarge
            | SkipReason::Unreadable
            | SkipReason::Placeholder,
        ) => true,
        _ => false,
    };
    is_unrecorded && !saved.any(|target| place.starts_with(target.place(request.location.top())))
}

/// Whether anything is gone of which git may hold the only copy.
pub fn has_losses(request: Request) -> bool {
    losses(request).next().is_some()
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
    let together: Vec<_> = together.collect();
    let paths = || together.iter().map(|(file, _)| &file.path[..]);
    let files = listing(paths());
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
    let can_restore =
        together.len() <= PATHS_LISTED && together.iter().all(|(_, is_taken)| !is_taken);
    let remedy = if can_restore {
        format!(
            "get that back with `git restore{source} -- {}`",
            paths().map(quoted).collect::<Vec<_>>().join(" ")
        )
    } else {
        format!("keep that with `{keep}`")
    };
    Some(format!(
        "{holder} holds the only copy of {files}; first {remedy}"
    ))
}

/// Names the first few of `paths`, and counts the rest.
fn listing<'a>(mut paths: impl Iterator<Item = &'a [u8]>) -> String {
    let listed: Vec<_> = paths.by_ref().take(PATHS_LISTED).map(quoted).collect();
    let listed = listed.join(", ");
    match paths.count() {
        0 => listed,
        more => format!("{listed} and {more} more files"),
    }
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
    let disk = request.location.disk();
    let folder = disk.stat(base).ok().flatten();
    let made = folder.and_then(|folder| MadeSince::find(disk, folder, &request.location.folder));
    for (path, stat) in entries {
        let stat = made.as_ref().map_or(*stat, |made| made.date(*stat));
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
