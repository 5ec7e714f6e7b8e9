//! Listing sessions, and removing them. Deleting a session needs no free space. Taking its
//! files out of the packs that it has lent does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::folder::Home;
use super::lock::{USE_FILE, lock_for_removal};
use super::presence::Presence;
use super::purge::{DRAFT_LINK, draft_file, lock_home, purge};
use super::sharing::{other_holders, workspaces_of};
use super::usage::{Measured, Usage, list, list_deep, measure, root_of};
use crate::apply::journal;
use crate::disk::{Access, absent_as_none};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::log::{self, Log};
use crate::model::{DAY, Notice, NoticeKind, path_from_text};
use crate::protocol::upkeep::{Collected, Gc, SessionInfo};
use crate::settings::Settings;
use crate::store::is_pack_file;

/// Its mtime says when sessions were last collected without being asked.
const STAMP_FILE: &str = "last-gc";

impl Home {
    /// Every stored session, the last used first.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>> {
        Ok(list(measure(self)?))
    }

    /// Deletes a session's store for good. Other sessions and the workspace are unaffected.
    /// Fails as [`Busy`](ErrorKind::Busy) while any process has the session open.
    ///
    /// What only this session needed is then taken out of the packs that others share. If that
    /// fails, as on a full disk, the error says what is left, and [`Home::gc`] tries again.
    pub fn remove(&self, session: &SessionInfo) -> Result<()> {
        let folder = path_from_text(&session.store).unwrap_or_default();
        let is_ours = folder.file_name().is_some()
            && folder.ancestors().nth(2) == Some(&self.workspaces_folder());
        if !is_ours {
            return Err(Error::new(
                ErrorKind::NoSession,
                "that session is not in this home",
            ));
        }
        let busy = |why| {
            Error::new(
                ErrorKind::Busy,
                format!("session {:?} {why}", session.session),
            )
        };
        let Some(lock) = lock_for_removal(self.disk(), &folder)? else {
            return Err(busy("is in use; stop its agent first"));
        };
        if awaits_recovery(self, &folder)? {
            return Err(
                busy("was cut off while writing files, and must recover first")
                    .with_remedy(Remedy::OpenSession),
            );
        }
        let holders = delete(self, &folder)?;
        drop(lock);
        let mut workspaces = workspaces_of(&holders);
        workspaces.extend(folder.parent().map(Path::to_owned));
        let passed_over = purge(self, workspaces)?.passed_over;
        check_purged(&holders, &passed_over)
    }

    /// Removes idle sessions, oldest first, until the limits on age and size are met, and sweeps up
    /// temporary files. Sessions also do this by themselves once a day, unless they are opened
    /// without [`auto_gc`](crate::Options::auto_gc).
    #[expect(clippy::needless_pass_by_value, reason = "the signature is released")]
    pub fn gc(&self, gc: Gc) -> Result<Collected> {
        Collection::new(self, &gc, Duration::ZERO)?.run()
    }

    pub(crate) fn is_gc_due(&self) -> bool {
        let Ok(Some(stamp)) = self.disk().stat(&self.path().join(STAMP_FILE)) else {
            return true;
        };
        let now = self.disk().now();
        // A stamp from the future means that the clock was set back.
        now.since(stamp.mtime) > DAY || stamp.mtime.since(now) > DAY
    }

    /// The daily collection. A session that starts one process for each command holds no lock in
    /// between, so this spares whatever was used in the last day.
    pub(crate) fn gc_unattended(&self) {
        let _ = Collection::new(self, &Gc::new(), DAY).and_then(Collection::run);
        let _ = self.disk().overwrite(&self.path().join(STAMP_FILE), b"");
    }
}

/// One run of the collector.
struct Collection<'a> {
    home: &'a Home,
    dry_run: bool,
    /// A session that has been idle for less is never removed.
    min_idle: Duration,
    /// A session that has been idle for longer is removed.
    max_idle: Duration,
    budget: u64,
    usage: Usage,
    /// The sessions that hold packs of those that have been removed.
    holders: Vec<PathBuf>,
}

impl<'a> Collection<'a> {
    fn new(home: &'a Home, gc: &Gc, min_idle: Duration) -> Result<Self> {
        // A mistyped limit must not leave the shorter default in force.
        let settings = match home.settings_file() {
            Some(path) => Settings::read_strictly(home.disk(), path)?,
            None => Settings::default(),
        };
        let days = gc.keep_days.unwrap_or(settings.keep_days());
        Ok(Self {
            home,
            dry_run: gc.dry_run.unwrap_or_default(),
            min_idle,
            max_idle: DAY.saturating_mul(days.try_into().unwrap_or(u32::MAX)),
            budget: gc.max_store_bytes.unwrap_or(settings.max_store_bytes()),
            usage: Usage::default(),
            holders: Vec::new(),
        })
    }

    fn run(mut self) -> Result<Collected> {
        let sessions = measure(self.home)?;
        self.usage = Usage::of(&sessions);
        let size_before = self.usage.total();
        let mut collected = Collected::default();
        for session in sessions {
            match self.collect(&session) {
                Ok(true) if session.last_used.is_some() => collected.removed.push(session.info),
                Ok(_) => {}
                Err(error) => {
                    collected.warn([Notice::new(NoticeKind::CleanupFailed, error.to_string())]);
                }
            }
        }
        let purged = self.purge_workspaces(&mut collected)?;
        collected.kept_bytes = self.usage.total().saturating_sub(purged);
        collected.freed_bytes = size_before - collected.kept_bytes;
        if collected.kept_bytes > self.budget {
            collected.warn([Notice::new(
                NoticeKind::OverBudget,
                "the sessions in use are larger than the size budget",
            )]);
        }
        Ok(collected)
    }

    /// Returns how many bytes that freed.
    fn purge_workspaces(&self, collected: &mut Collected) -> Result<u64> {
        let disk = self.home.disk();
        let mut freed = 0;
        let mut done = BTreeSet::new();
        for workspace in disk.list(&self.home.workspaces_folder())? {
            // Finding out takes long, so the daily collection goes by the mark of a removal.
            let is_due =
                self.min_idle.is_zero() || disk.stat(&self.home.purge_file(&workspace))?.is_some();
            if self.dry_run || !is_due || done.contains(&workspace) {
                continue;
            }
            let result = purge(self.home, [workspace].into()).and_then(|purged| {
                freed += purged.freed_bytes;
                done.extend(purged.workspaces);
                check_purged(&self.holders, &purged.passed_over)
            });
            if let Err(error) = result {
                collected.warn([Notice::new(NoticeKind::CleanupFailed, error.to_string())]);
            }
        }
        Ok(freed)
    }

    /// Removes a session that nobody uses, or else its temporary files. Returns whether it is gone.
    fn collect(&mut self, session: &Measured) -> Result<bool> {
        let disk = self.home.disk();
        let Some(_lock) = lock_for_removal(disk, &session.folder)? else {
            return Ok(false);
        };
        let last_used = disk
            .stat(&session.folder.join(log::FILE))?
            .map(|stat| stat.mtime.millis());
        if last_used != session.last_used || awaits_recovery(self.home, &session.folder)? {
            return Ok(false);
        }
        let log = self.home.peek(&session.folder);
        if self.is_unwanted(session, log.as_ref()) {
            if !self.dry_run {
                self.holders.extend(delete(self.home, &session.folder)?);
            }
            session
                .files
                .iter()
                .for_each(|(_, stat)| self.usage.remove(stat));
            return Ok(true);
        }
        let Some(log) = log else { return Ok(false) };
        for (path, stat) in &session.files {
            if is_temporary(path, &session.folder, &log) {
                if !self.dry_run {
                    disk.discard(path)?;
                }
                self.usage.remove(stat);
            }
        }
        // A capture that was cut off leaves bytes past the length that the log knows.
        if let Some(last) = log
            .state()
            .store
            .packs
            .last()
            .filter(|last| !last.sealed && !self.dry_run)
            && let Some(pack) = disk.open_existing(&last.path(&session.folder), Access::Update)?
            && pack.stat()?.size > last.length
        {
            pack.set_len(last.length)?;
        }
        Ok(false)
    }

    fn is_unwanted(&self, session: &Measured, log: Option<&Log>) -> bool {
        let now = self.home.disk().now();
        let mut open_calls = log.iter().flat_map(|log| &log.state().calls.open);
        if open_calls.any(|call| now.since(call.begin.began.nanos()) < DAY) {
            return false;
        }
        let Some(last_used) = session.last_used else {
            return true;
        };
        let idle = now.since(last_used.nanos());
        idle >= self.min_idle && (idle > self.max_idle || self.usage.total() > self.budget)
    }
}

/// Fails if a purge has passed over one of the sessions that hold a removed one's packs.
fn check_purged(holders: &[PathBuf], passed_over: &[PathBuf]) -> Result<()> {
    let Some(holder) = holders.iter().find(|holder| passed_over.contains(holder)) else {
        return Ok(());
    };
    let message = format!(
        "files of a removed session may still be in {}, since that session is damaged or busy; \
         repair or remove it, and then collect again",
        holder.display()
    );
    Err(Error::new(ErrorKind::Busy, message).with_path(holder))
}

/// Whether a file in the folder of an unused session is left over from a process that died.
fn is_temporary(path: &Path, folder: &Path, log: &Log) -> bool {
    let is_cookie = path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"cookie-"));

    let is_logged = || {
        log.state()
            .store
            .packs
            .iter()
            .any(|extent| extent.path(folder) == path)
    };
    path.parent() == Some(folder)
        && (is_cookie
            || path.ends_with(DRAFT_LINK)
            || Presence::is_holder_file(path)
            || (is_pack_file(path) && !is_logged()))
}

/// Whether a workspace that still exists may be half written.
fn awaits_recovery(home: &Home, folder: &Path) -> Result<bool> {
    if !journal::exists(home.disk(), folder)? {
        return Ok(false);
    }
    let log = home.peek(folder);
    let Some(header) = log.as_ref().and_then(Log::header) else {
        return Ok(false);
    };
    let Ok(root) = path_from_text(&root_of(home, folder, header)) else {
        return Ok(false);
    };
    Ok(home.disk().stat(&root)?.is_some())
}

/// Deletes a session. Returns the sessions that still hold some of its packs.
fn delete(home: &Home, folder: &Path) -> Result<Vec<PathBuf>> {
    let disk = home.disk();
    let workspace = folder.parent().unwrap_or(folder);
    // On a full disk, the session is deleted even without these two.
    let _lock = lock_home(home);
    home.mark_for_purge(folder);
    // The log goes first and for good, so that no crash leaves a session without its packs.
    disk.discard(&folder.join(log::FILE))?;
    disk.flush_folder(folder).map_err(Error::flush)?;
    // Without its log it lends no more. These marks come before its packs go, since only those
    // tell who has borrowed.
    let holders = other_holders(home, &[folder.to_owned()])?;
    for holder in &holders {
        home.mark_for_purge(holder);
    }
    // The lock goes last, since a process that waits for it starts afresh once it is gone.
    let mut entries = list_deep(disk, folder)?;
    entries.sort_by_key(|(path, stat)| (path.ends_with(USE_FILE), stat.is_folder()));
    for (path, stat) in entries {
        let removed = if stat.is_folder() {
            disk.remove_folder(&path)
        } else {
            disk.remove_file(&path)
        };
        absent_as_none(removed)?;
    }
    let _ = disk.remove_folder(folder);
    // The workspace goes too, if this was its last session.
    if disk.remove_folder(workspace).is_ok() {
        disk.discard(&home.note_file(workspace))?;
        disk.discard(&home.purge_file(workspace))?;
        disk.discard(&draft_file(home, workspace))?;
    }
    Ok(holders)
}
