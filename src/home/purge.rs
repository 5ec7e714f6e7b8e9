//! Taking what no session needs any more out of the packs that sessions share.
//!
//! A session links the packs of an earlier one. Once that one is removed, they may hold files that
//! only it had recorded. A session's own packs may hold what has expired. Each such pack is replaced by a shorter one of the same name.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::folder::Home;
use super::lock::lock_if_there;
use crate::disk::{Access, File, Lock};
use crate::error::{Error, ErrorKind, Result};
use crate::log::event::{Baseline, Body, Event};
use crate::log::{Log, Place};
use crate::model::{Content, Entry, EventSeq, Offset, RelPath, Stat};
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

/// Lets one purge or removal at a time work in a workspace.
pub fn lock_workspace(home: &Home, workspace: &Path) -> Result<Box<dyn File>> {
    home.disk().make_folders(&home.notes_folder())?;
    let note = home
        .disk()
        .open(&home.note_file(workspace), Access::Ensure)?;
    note.lock(Lock::Exclusive)?;
    Ok(note)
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

/// Purges the packs of the sessions in one workspace's folder. Returns how many bytes that freed.
pub fn purge(home: &Home, workspace: &Path) -> Result<u64> {
    let disk = home.disk();
    if disk.list(workspace)?.is_empty() {
        return Ok(0);
    }
    let _lock = lock_workspace(home, workspace)?;
    disk.discard(&draft_file(home, workspace))?;
    let mut sharers = Vec::new();
    // By each pack's device and inode: whether it is never lent, and its names.
    let mut packs: BTreeMap<(u64, u64), (bool, Names)> = BTreeMap::new();
    for folder in disk.list(workspace)? {
        let Some((sharer, log)) = Sharer::read(home, &folder)? else {
            continue;
        };
        let first_baseline = log.state().first_baseline.iter();
        let lent = first_baseline
            .map(|(baseline, _)| baseline.packs.len())
            .sum();
        let has_expired = log.state().expired_before > EventSeq::default();
        let extents = log.state().packs.iter().enumerate();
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

    let mut freed = 0;
    let mut first_error = None;
    for (is_own, names) in packs.values() {
        let names: Vec<_> = names
            .iter()
            .map(|(index, path)| (&sharers[*index], &**path))
            .collect();
        match purge_pack(home, workspace, &names, *is_own) {
            Ok(bytes) => freed += bytes,
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        return Err(error);
    }
    disk.discard(&home.purge_file(workspace))?;
    Ok(freed)
}

impl Sharer {
    /// Returns `None` if there is no telling what the session needs.
    fn read(home: &Home, folder: &Path) -> Result<Option<(Self, Log)>> {
        let Some(log) = home.peek(folder) else {
            return Ok(None);
        };
        let state = log.state();
        let has_expired = state.expired_before > EventSeq::default();
        // Such a call relies on objects that no event names yet.
        if has_expired
            && state
                .calls
                .open
                .iter()
                .any(|call| call.begin.saved.is_some())
        {
            return Ok(None);
        }
        let store = Store::open(home.shared_disk(), folder, &state.packs);
        let (mut expired, mut kept) = (Named::default(), Named::default());
        log.each_event(Place::START, |event| {
            let named = if event.seq < state.expired_before {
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
fn purge_pack(
    home: &Home,
    workspace: &Path,
    names: &[(&Sharer, &Path)],
    is_own: bool,
) -> Result<u64> {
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
    replace_pack(home, workspace, pack, names).map_err(|cause| {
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
    workspace: &Path,
    pack: SealedPack,
    names: &[(&Sharer, &Path)],
) -> Result<u64> {
    let disk = home.disk();
    let old = pack.stat()?;
    let draft = draft_file(home, workspace);
    let replace_all = |new: Box<dyn File>| {
        let length = pack.write_needed(&*new)?;
        // A pack is lent only if it is no newer than its baseline.
        new.set_modified(old.mtime)?;
        new.flush().map_err(Error::flush)?;
        drop(new);
        let dropped = pack.into_dropped();
        let mut names_left = old.links;
        for (sharer, path) in names {
            if let Some(links) = replace_name(home, sharer, path, &old, &dropped, &draft)? {
                names_left = links.saturating_sub(1);
            }
        }
        Ok::<_, Error>((length, names_left))
    };
    let replaced = replace_all(disk.open(&draft, Access::Create)?);
    disk.discard(&draft)?;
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
