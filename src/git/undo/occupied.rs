//! Sparing a worktree that the agent has added and is still in.
//!
//! To remove it would take the folder from under the agent and its hooks. So it stays with its
//! branch, and the work in it goes back as in any other worktree. Claude Code tells where it is by
//! locking the worktree, with a reason such as `claude session feat (pid 4242 start 17)`.

use std::path::Path;

use crate::changes::Changes;
use crate::disk::{Disk, process};
use crate::error::Result;
use crate::git::describe::{added_worktree, other_work};
use crate::git::history::Histories;
use crate::git::net::net_changes;
use crate::git::read::Layout;
use crate::model::{GitChange, GitKey, Notice, NoticeKind, RelPath, path_from_text};

const MAX_REASON_BYTES: u64 = 4096;

/// What `git worktree lock` says of a worktree.
#[derive(Debug, PartialEq)]
pub enum Lock {
    /// There is none, or the process that it names has ended.
    Free,
    /// The process that it names is running, or may be where this one cannot see it.
    Occupied,
    /// It names no process, so somebody means the worktree to stay.
    Deliberate,
}

impl Lock {
    /// Reads the lock in a worktree's folder of git's data. `namespace` is the pid namespace in which
    /// the worktree was added, if that is known.
    pub fn read(disk: &dyn Disk, data: &Path, namespace: Option<u64>) -> Result<Self> {
        let file = data.join("locked");
        if disk.stat(&file)?.is_none() {
            return Ok(Self::Free);
        }
        let reason = disk.read(&file, MAX_REASON_BYTES).ok().flatten();
        let pid = pid_in(&String::from_utf8_lossy(&reason.unwrap_or_default()));
        Ok(match pid.map(process::find) {
            Some(Some(_)) => Self::Occupied,
            Some(None) if namespace.is_some() && namespace != process::namespace() => {
                Self::Occupied
            }
            Some(None) => Self::Free,
            None => Self::Deliberate,
        })
    }
}

fn pid_in(reason: &str) -> Option<u32> {
    let (_, rest) = reason.rsplit_once("(pid ")?;
    rest.split([' ', ')']).next()?.parse().ok()
}

/// Sets aside the adding of each occupied worktree, and leaves its branches to it.
pub fn spare_occupied(disk: &dyn Disk, histories: &mut Histories) -> Result<()> {
    for history in histories.by_repository.values_mut() {
        let net: Vec<_> = net_changes(&history.chosen).into_values().collect();
        for added in net {
            let (GitKey::Worktree(name), None, Some(top)) =
                (added.key(), &added.before, &added.after)
            else {
                continue;
            };
            let Ok(Some(layout)) = Layout::find(disk, &path_from_text(top)?) else {
                continue;
            };
            let namespace = history
                .chosen_at(&added.key)
                .filter_map(|it| it.pid_namespace)
                .last();
            if Lock::read(disk, &layout.own, namespace)? == Lock::Occupied {
                history.chosen.retain(|change| {
                    change.key != added.key && change.elsewhere.as_deref() != Some(name)
                });
                history.occupied.push(added);
            }
        }
    }
    Ok(())
}

/// Tells the person and the model that these worktrees of the repository at `top` stay.
pub fn report(top: &RelPath, occupied: &[GitChange], changes: &mut Changes) {
    for folder in occupied.iter().filter_map(|added| added.after.as_ref()) {
        let message = format!(
            "the worktree {folder} and its branch stay, since the agent is still in it; if it has \
             ended, release that with git worktree unlock"
        );
        let notice = Notice::new(NoticeKind::GitKept, message);
        changes.notices.push(notice);
        let work = other_work(top, vec![added_worktree(folder)]);
        changes.git_left.push(work);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::disk::sim::{Sim, Traits};

    #[test]
    fn a_pid_that_is_not_found_frees_a_lock_only_in_its_own_namespace() {
        let sim = Sim::new(Traits::default(), Arc::default());
        let (disk, data): (&dyn Disk, _) = (&sim.bystander(), Path::new("/data"));
        disk.make_folders(data).unwrap();
        // No system gives out such a pid, and no namespace has the number 0.
        let reason = b"agent session feat (pid 2000000000 start 1)";
        disk.overwrite(&data.join("locked"), reason).unwrap();
        for (namespace, lock) in [
            (None, Lock::Free),
            (process::namespace(), Lock::Free),
            (Some(0), Lock::Occupied),
        ] {
            assert_eq!(Lock::read(disk, data, namespace).unwrap(), lock);
        }
    }
}
