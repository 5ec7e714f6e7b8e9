//! Finding the files and units that a live process uses.
//!
//! To replace such a file would leave that process writing to one that nobody sees.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::disk::{Disk, User, process};
use crate::model::unit::{SERVER_PID_FILE, Shape, Unit};
use crate::model::{PathNoteKind, Reason, RelPath};
use crate::plan::UnitStart;

const MAX_PID_FILE: u64 = 4096;

/// Looks for the users of paths below `root`.
#[derive(Clone, Copy)]
pub struct UseFinder<'a> {
    pub disk: &'a dyn Disk,
    pub root: &'a Path,
    /// The processes that are about to be stopped, and so do not count. It is asked only once a
    /// user is found.
    pub ending: &'a dyn Fn() -> Vec<u32>,
}

impl UseFinder<'_> {
    /// Those of these files that a process has open for writing, or has locked. This one counts too.
    pub fn files(self, paths: &[&RelPath]) -> BTreeMap<RelPath, Reason> {
        let (disk, root) = (self.disk, self.root);
        let if_open = |path: &&RelPath| Some(path.under(root)).filter(|it| disk.may_be_open(it));
        let open: Vec<_> = disk.map(paths, 64, if_open).into_iter().flatten().collect();
        if open.is_empty() {
            return BTreeMap::new();
        }
        let mut users = disk.users_of(&open);
        // After `turnback undo >out`, the shell may hold `out` as well.
        let outputs = users.iter().filter(|user| user.is_own_output);
        let outputs: HashSet<_> = outputs.map(|user| user.file.clone()).collect();
        users.retain(|user| user.writes_or_locks && !outputs.contains(&user.file));
        let note = |user: &User| Some((RelPath::within(root, &user.file)?, reason("it", user)));
        self.staying(users).iter().filter_map(note).collect()
    }

    /// Notes who uses each unit. A database may act on any file that it has open, so here a reader
    /// counts too. For a cache or an environment, [`UseFinder::files`] is enough.
    pub fn mark_units(self, starts: &mut [UnitStart]) {
        let is_precious = |start: &&mut UnitStart| !start.unit.kind.is_regenerable();
        let mut starts: Vec<_> = starts.iter_mut().filter(is_precious).collect();
        if starts.is_empty() {
            return;
        }
        let parts = starts.iter().flat_map(|start| &start.parts);
        let files = parts.filter(|(_, entry)| !entry.is_folder());
        let files: Vec<_> = files.map(|(part, _)| part.under(self.root)).collect();
        let servers = starts.iter().filter_map(|start| self.server(&start.unit));
        let users = self.staying(servers.chain(self.disk.users_of(&files)).collect());
        for UnitStart { unit, in_use, .. } in starts.iter_mut().map(|start| &mut **start) {
            let uses_it = |user: &&User| {
                RelPath::within(self.root, &user.file).is_some_and(|part| unit.contains(&part))
            };
            let subject = format!("the {}", unit.kind.noun());
            let user = users.iter().find(uses_it);
            *in_use = user.map(|user| reason(&subject, user));
        }
    }

    /// The unit's server, if it runs. An idle `PostgreSQL` may have no file open, and locks none.
    fn server(self, unit: &Unit) -> Option<User> {
        if unit.shape == Shape::File {
            return None;
        }
        let place = unit.path.under(self.root);
        let file = self.disk.folder(&place).ok()?.open(SERVER_PID_FILE).ok()?;
        let size = file.stat().ok()?.size.min(MAX_PID_FILE);
        let text = file.bytes(0, size).ok()?;
        let text = String::from_utf8_lossy(&text);
        let pid = text.lines().next()?.trim().parse().ok()?;
        // The file outlives a crash, and its number may have gone to another program.
        let name = process::find(pid)?.name;
        let is_server = name.starts_with("postgres") || name.starts_with("postmaster");
        let file = unit.path.join(SERVER_PID_FILE).under(self.root);
        is_server.then(|| User::writer(file, Some(pid)))
    }

    fn staying(self, mut users: Vec<User>) -> Vec<User> {
        if !users.is_empty() {
            let ending = (self.ending)();
            // A job's brief child, such as a `sleep`, may have ended since it was seen.
            let has_ended = |pid| !ending.is_empty() && process::find(pid).is_none();
            let goes = |pid| ending.contains(&pid) || has_ended(pid);
            users.retain(|user| !user.pid.is_some_and(goes));
        }
        users
    }
}

fn reason(subject: &str, user: &User) -> Reason {
    let text = format!("{subject} is open in {user}; close it there first");
    Reason::new(PathNoteKind::InUse, text)
}
