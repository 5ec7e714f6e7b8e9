//! Taking what no session needs any more out of the packs that sessions share.
//!
//! A session links the packs of an earlier one, in its workspace or in another worktree. Once that
//! one is removed, they may hold files that only it had recorded. A session's own packs may hold
//! what has expired. Each such pack is replaced by a shorter one of the same name.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::folder::Home;
use super::lock::lock_if_there;
use super::sharing::{packs_in, sessions_sharing_with, workspaces_of};
use crate::disk::{Access, File, Lock};
use crate::error::{Error, ErrorKind, Result};
use crate::log::event::{Baseline, Body, Event};
use crate::log::{self, Log, Place};
use crate::model::{Content, Entry, Offset, RelPath, Stat};
use crate::scan::baseline;
use crate::store::{Dropped, Needed, SealedPack, Store};

/// In a session's folder: the shorter pack, while it waits to be renamed into place.
pub const DRAFT_LINK: &str = "purge.link";

/// Each with the index of its sharer.
type Names = Vec<(usize, PathBuf)>;

/// A session that holds shared packs.
struct Sharer {
    folder: PathBuf,
    /// What its log names, up to `log_end`.
    needed: Needed,
    /// What its expired events name.
    expired: Needed,
    log_end: Offset,
}

/// What a purge has done.
#[derive(Default)]
pub struct Purged {
    pub freed_bytes: u64,
    /// The folders of all the workspaces that it took in.
    pub workspaces: BTreeSet<PathBuf>,
    /// The sessions whose packs it left alone, since there is no telling what they need.
    pub passed_over: Vec<PathBuf>,
}

/// Lets one purge or removal at a time work in the home.
pub fn lock_home(home: &Home) -> Result<Box<dyn File>> {
    let folder = home.notes_folder();
    home.disk().make_folders(&folder)?;
    let file = home.disk().open(&folder.join("lock"), Access::Ensure)?;
    file.lock(Lock::Exclusive)?;
    Ok(file)
}

impl Home {
    /// Has the next daily collection purge the packs of this session's workspace.
    pub(crate) fn mark_for_purge(&self, session: &Path) {
        let mark = self.purge_file(session.parent().unwrap_or(session));
        let _ = self.disk().open(&mark, Access::Ensure);
    }
}

/// Where the shorter pack is written.
pub fn draft_file(home: &Home, workspace: &Path) -> PathBuf {
    home.note_file(workspace).with_extension("draft")
}

/// Purges the packs of the sessions in these workspaces' folders, and in all that share with them.
pub fn purge(home: &Home, mut workspaces: BTreeSet<PathBuf>) -> Result<Purged> {
    let disk = home.disk();
    workspaces.retain(|workspace| !disk.list(workspace).is_ok_and(|found| found.is_empty()));
    let Some(draft) = workspaces.first().map(|first| draft_file(home, first)) else {
        return Ok(Purged::default());
    };
    let _lock = lock_home(home)?;
    let sessions = sessions_sharing_with(home, workspaces)?;
    let mut purged = Purged {
        workspaces: workspaces_of(&sessions),
        ..Purged::default()
    };
    for workspace in &purged.workspaces {
        disk.discard(&draft_file(home, workspace))?;
    }
    let mut sharers = Vec::new();
    // By each pack's device and inode: whether it is never lent, and its names.
    let mut packs: BTreeMap<(u64, u64), (bool, Names)> = BTreeMap::new();
    for folder in sessions {
        await_start(home, &folder)?;
        let Some((sharer, log)) = Sharer::read(home, &folder)? else {
            if disk.stat(&folder.join(log::FILE))?.is_some() {
                purged.passed_over.push(folder);
            }
            continue;
        };
        // A first snapshot that is not whole yet may have borrowed too.
        let whole = log
            .state()
            .files
            .first_baseline
            .as_ref()
            .map(|(first, _)| first);
        let first_baseline = whole.or(log.state().files.baseline.as_ref());
        let lent = first_baseline.map_or(0, |baseline| baseline.packs.len());
        let has_expired = log.state().store.has_expired_contents();
        let extents = log.state().store.packs.iter().enumerate();
        for (index, extent) in extents.filter(|(index, _)| *index < lent || has_expired) {
            let path = extent.path(&folder);
            if let Some(stat) = disk.stat(&path)?.filter(|_| extent.sealed) {
                let (is_own, names) = packs.entry((stat.device, stat.inode)).or_default();
                *is_own |= index >= lent;
                names.push((sharers.len(), path));
            }
        }
        sharers.push(sharer);
    }

    let mut first_error = None;
    for (is_own, names) in packs.values() {
        let names: Vec<_> = names
            .iter()
            .map(|(index, path)| (&sharers[*index], &**path))
            .collect();
        match purge_pack(home, &draft, &names, *is_own) {
            Ok(bytes) => purged.freed_bytes += bytes,
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        return Err(error);
    }
    // The daily collection comes back to what was passed over.
    let unfinished = workspaces_of(&purged.passed_over);
    for workspace in purged.workspaces.difference(&unfinished) {
        disk.discard(&home.purge_file(workspace))?;
    }
    Ok(purged)
}

/// Waits for a session that has linked packs and not logged them yet. If it was cut off, they go.
fn await_start(home: &Home, folder: &Path) -> Result<()> {
    let has_logged_none = || {
        home.peek(folder)
            .is_some_and(|log| log.state().store.packs.is_empty())
    };
    if has_logged_none() {
        let _lock = lock_if_there(home.disk(), folder)?;
        if has_logged_none() {
            for (path, _) in packs_in(home, folder)? {
                home.disk().discard(&path)?;
            }
        }
    }
    Ok(())
}

impl Sharer {
    /// Returns `None` if there is no telling what the session needs.
    fn read(home: &Home, folder: &Path) -> Result<Option<(Self, Log)>> {
        let Some(log) = home.peek(folder) else {
            return Ok(None);
        };
        let state = log.state();
        // What a running call or job has saved may rely on any pack, and no event names it yet.
        let jobs = state.calls.jobs.iter().map(|job| &job.call);
        let mut running = state.calls.open.iter().chain(jobs);
        if running.any(|call| call.begin.saved.is_some()) {
            return Ok(None);
        }
        let store = Store::open(home.shared_disk(), folder, &state.store.packs);
        let (mut expired, mut kept) = (Named::default(), Named::default());
        log.each_event(Place::START, |event| {
            let named = if event.seq < state.store.expired_before {
                &mut expired
            } else {
                &mut kept
            };
            named.add(event);
        })?;
        let (needed, true) = kept.objects(home, &store)? else {
            return Ok(None);
        };
        let sharer = Self {
            folder: folder.to_owned(),
            needed,
            expired: expired.objects(home, &store)?.0,
            log_end: log.end(),
        };
        Ok(Some((sharer, log)))
    }
}

/// What some events name.
#[derive(Default)]
struct Named {
    baselines: Vec<Baseline>,
    contents: HashSet<Content>,
}

impl Named {
    fn add(&mut self, event: Event) {
        let sides = event
            .changes()
            .iter()
            .flat_map(|change| [&change.before, &change.after]);
        self.contents.extend(sides.filter_map(Entry::content));
        match event.body {
            Body::Baseline(baseline) => self.baselines.push(baseline),
            Body::Outside(logged) => self.contents.extend(logged.contents()),
            Body::Applied(applied) => self.contents.extend(applied.contents()),
            _ => {}
        }
    }

    /// Also says whether every baseline could be read.
    fn objects(mut self, home: &Home, store: &Store) -> Result<(Needed, bool)> {
        let mut objects = Needed::default();
        let mut is_complete = true;
        for baseline in &self.baselines {
            let Some(tree) = baseline::load(home.disk(), store, baseline)? else {
                is_complete = false;
                continue;
            };
            self.contents.extend(
                tree.below(RelPath::ROOT)
                    .filter_map(|(_, entry)| entry.content()),
            );
            for id in baseline::objects(store, baseline)? {
                objects.add_object(store, &id)?;
            }
        }
        for content in self.contents {
            objects.add_file(store, content)?;
        }
        Ok((objects, is_complete))
    }
}

/// `names` are those of one pack. An error says how much is left in it.
fn purge_pack(home: &Home, draft: &Path, names: &[(&Sharer, &Path)], is_own: bool) -> Result<u64> {
    let Some((_, path)) = names.first() else {
        return Ok(0);
    };
    let Some(mut pack) = SealedPack::open(home.disk(), path)? else {
        return Ok(0);
    };
    pack.keep_only(names.iter().map(|(sharer, _)| &sharer.needed));
    if is_own {
        // It also holds records of git and of calls' targets, which stay.
        pack.drop_only(&names.iter().map(|(sharer, _)| &sharer.expired));
    }
    let count = pack.unneeded_count();
    if count == 0 {
        return Ok(0);
    }
    replace_pack(home, draft, pack, names).map_err(|cause| {
        let message = format!(
            "{count} stored pieces of files that no session needs are still in {}, since {cause}",
            path.display()
        );
        Error::new(cause.kind(), message)
            .with_path(path)
            .with_cause(cause)
    })
}

fn replace_pack(
    home: &Home,
    draft: &Path,
    pack: SealedPack,
    names: &[(&Sharer, &Path)],
) -> Result<u64> {
    let disk = home.disk();
    let old = pack.stat()?;
    let replace_all = |new: Box<dyn File>| {
        let length = pack.write_needed(&*new)?;
        // A pack is lent only if it is no newer than its baseline.
        new.set_modified(old.mtime)?;
        new.flush().map_err(Error::flush)?;
        drop(new);
        let dropped = pack.into_dropped();
        let mut names_left = old.links;
        for (sharer, path) in names {
            if let Some(links) = replace_name(home, sharer, path, &old, &dropped, draft)? {
                names_left = links.saturating_sub(1);
            }
        }
        Ok::<_, Error>((length, names_left))
    };
    let replaced = replace_all(disk.open(draft, Access::Create)?);
    disk.discard(draft)?;
    let (length, names_left) = replaced?;
    if names_left > 0 {
        let message = "a session that is starting, or is damaged, holds it too";
        return Err(Error::new(ErrorKind::Busy, message));
    }
    Ok(old.size - length)
}

/// Returns how many names the old pack had just before, unless this one was gone already.
fn replace_name(
    home: &Home,
    sharer: &Sharer,
    path: &Path,
    old: &Stat,
    dropped: &Dropped,
    draft: &Path,
) -> Result<Option<u32>> {
    let disk = home.disk();
    let _lock = lock_if_there(disk, &sharer.folder)?;
    let Some(found) = disk.stat(path)?.filter(|found| found.inode == old.inode) else {
        return Ok(None);
    };
    // It may have recorded one of the dropped files again, and relied on the copy in this pack.
    let has_worked = home
        .peek(&sharer.folder)
        .is_none_or(|log| log.end() != sharer.log_end);
    if has_worked {
        let now = Sharer::read(home, &sharer.folder)?;
        if now.is_none_or(|(now, _)| dropped.has_any_of(&now.needed)) {
            return Err(Error::new(ErrorKind::Busy, "a session is recording"));
        }
    }
    let link = sharer.folder.join(DRAFT_LINK);
    disk.discard(&link)?;
    disk.hard_link(draft, &link)?;
    disk.rename(&link, path)?;
    disk.flush_folder(&sharer.folder).map_err(Error::flush)?;
    Ok(Some(found.links))
}
