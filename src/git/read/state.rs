//! Reading a repository's state from its files.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::branch_logs::StoredLogs;
use super::cache::Watch;
use super::layout::{Layout, MAX_FILE, read_line};
use super::table::Table;
use super::{branch_logs, format, index, settings};
use crate::disk::Disk;
use crate::git::names::{OPERATIONS, STASH};
use crate::git::reftable::{LIST, Stack};
use crate::model::{GitKey, MAX_TEXT_BYTES, os_name};

/// The other files that an operation in progress needs, by the start of their names.
const COMPANIONS: [&str; 4] = ["MERGE_", "BISECT_", "AUTO_MERGE", "REBASE_HEAD"];
/// The folders in which such an operation keeps refs of its own.
const OPERATIONS_REFS: [&str; 2] = ["refs/bisect", "refs/rewritten"];

/// The parts of the state. Each is read only if its own files have changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// HEAD, and any operation in progress.
    Own,
    /// The refs, the reflogs of the branches, the stash and the list of worktrees.
    Shared,
    Index,
    /// The configuration, the sparse patterns and the hooks.
    Settings,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Own, Self::Shared, Self::Index, Self::Settings];
}

/// One part of the state, and the files that it was read from.
pub struct Reading {
    pub table: Table,
    pub watch: Watch,
}

/// Reads one part of the state. Returns `None` if it is malformed, or this user may not read it.
///
/// The table only names those of the reflogs that are among the `stored` ones.
pub fn read(
    disk: &dyn Disk,
    layout: &Layout,
    part: Part,
    stored: &StoredLogs,
) -> io::Result<Option<Reading>> {
    use io::ErrorKind::{FileTooLarge, InvalidData, IsADirectory, PermissionDenied};
    let mut reader = PartReader::new(disk, layout);
    let result = format::object_hash(disk, layout).and_then(|hash| match part {
        Part::Own => reader.own(),
        Part::Shared => reader.shared(stored),
        Part::Index => reader.index(hash),
        Part::Settings => settings::add_rows(disk, layout, &mut reader.watch, &mut reader.table),
    });
    let PartReader { table, watch, .. } = reader;
    match result {
        Ok(()) => Ok(Some(Reading { table, watch })),
        Err(error)
            if matches!(
                error.kind(),
                PermissionDenied | InvalidData | FileTooLarge | IsADirectory
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The commits of the remote-tracking branches.
pub fn remote_tips(disk: &dyn Disk, layout: &Layout) -> io::Result<Vec<gix::ObjectId>> {
    let stack = Stack::read(disk, &layout.shared)?;
    let refs = PartReader::new(disk, layout).shared_refs(stack.as_ref(), &["refs/remotes/"])?;
    let ids = refs.values().map(|target| gix::ObjectId::from_hex(target));
    Ok(ids.flatten().collect())
}

/// The value of each ref, by its name.
type Refs = BTreeMap<Vec<u8>, Vec<u8>>;

struct PartReader<'a> {
    disk: &'a dyn Disk,
    layout: &'a Layout,
    table: Table,
    watch: Watch,
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

/// Whether this is one of git's locks, or a file that turnback is staging.
fn is_temporary(path: &Path) -> bool {
    name_of(path).starts_with(b".") || name_of(path).ends_with(b".lock")
}

impl<'a> PartReader<'a> {
    fn new(disk: &'a dyn Disk, layout: &'a Layout) -> Self {
        Self {
            disk,
            layout,
            table: Table::default(),
            watch: Watch::default(),
        }
    }

    fn own(&mut self) -> io::Result<()> {
        let own = &self.layout.own;
        self.watch.add(self.disk, own)?;
        self.watch.add(self.disk, &own.join("HEAD"))?;
        let stack = self.watched_stack(own)?;
        let head = match &stack {
            Some(stack) => stack.value(b"HEAD")?,
            None => read_line(self.disk, &own.join("HEAD"))?,
        };
        if let Some(head) = head {
            self.table.push(GitKey::Head.text().as_bytes(), &head);
        }
        let names = OPERATIONS.map(|(name, _)| name.trim_end_matches('/'));
        let starts = || names.iter().chain(&COMPANIONS);
        let is_wanted = |name: &[u8]| starts().any(|start| name.starts_with(start.as_bytes()));
        for path in self.disk.list(own)? {
            if is_wanted(name_of(&path)) && !is_temporary(&path) {
                self.operation_files(name_of(&path))?;
            }
        }
        for folder in OPERATIONS_REFS {
            if !self.disk.list(&own.join(folder))?.is_empty() {
                self.operation_files(folder.as_bytes())?;
            }
        }
        // Some of an operation's files are refs, such as `CHERRY_PICK_HEAD`, and a stack holds those.
        if let Some(stack) = stack {
            let mut refs = Refs::new();
            for start in starts().chain(&OPERATIONS_REFS) {
                refs.extend(stack.refs(start.as_bytes())?);
            }
            for (name, target) in refs {
                let key = [GitKey::File("").text().as_bytes(), &name].concat();
                self.table.push(&key, &[&target, &b"\n"[..]].concat());
            }
        }
        Ok(())
    }

    /// Reads the stack of tables in `folder`, if it has one. Only its list can change.
    fn watched_stack(&mut self, folder: &Path) -> io::Result<Option<Stack>> {
        self.watch.add(self.disk, &folder.join(LIST))?;
        Stack::read(self.disk, folder)
    }

    fn operation_files(&mut self, name: &[u8]) -> io::Result<()> {
        let path = self.layout.own.join(os_name(name));
        let key = [GitKey::File("").text().as_bytes(), name].concat();
        match self.watch.add(self.disk, &path)? {
            Some(stat) if stat.is_folder() => {
                self.table.push(&[&key, &b"/"[..]].concat(), b"");
                for inner in self
                    .disk
                    .list(&path)?
                    .iter()
                    .filter(|path| !is_temporary(path))
                {
                    self.operation_files(&[name, b"/", name_of(inner)].concat())?;
                }
            }
            Some(stat) if stat.is_file() && stat.size <= MAX_TEXT_BYTES => {
                if let Some(text) = self.disk.read(&path, MAX_FILE)? {
                    self.table.push(&key, &text);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn shared(&mut self, stored: &StoredLogs) -> io::Result<()> {
        let stack = self.watched_stack(&self.layout.shared)?;
        let folders = [
            GitKey::BRANCHES,
            GitKey::NOTES,
            GitKey::REPLACEMENTS,
            GitKey::TAGS,
        ];
        let refs = self.shared_refs(stack.as_ref(), &folders)?;
        for (name, target) in &refs {
            self.table.push(name, target);
        }
        // Git writes a reflog when it moves the ref, so those files need no watch of their own.
        let is_branch = |name: &[u8]| name.starts_with(GitKey::BRANCHES.as_bytes());
        for (name, target) in refs.iter().filter(|(name, _)| is_branch(name)) {
            if let Some(page) = stored.page_of(name, target) {
                self.table.push_stored(page);
            } else {
                let log = branch_logs::read(self.disk, self.layout, stack.as_ref(), name)?;
                let key = [GitKey::Reflog("").text().as_bytes(), name].concat();
                self.table.push_alone(&key, &log);
            }
        }
        self.stash(stack.as_ref())?;
        self.worktrees()
    }

    /// The refs below `folders`, which end in a slash.
    fn shared_refs(&mut self, stack: Option<&Stack>, folders: &[&str]) -> io::Result<Refs> {
        let mut refs = Refs::new();
        if let Some(stack) = stack {
            for folder in folders {
                refs.extend(stack.refs(folder.as_bytes())?);
            }
            return Ok(refs);
        }
        // Loose refs come first, since git packs a ref before it deletes the loose one.
        for folder in folders {
            self.loose_refs(folder.as_bytes(), &mut refs)?;
        }
        let packed = self
            .watched_file(&self.layout.shared.join("packed-refs"))?
            .unwrap_or_default();
        for (name, target) in packed.split(|&byte| byte == b'\n').filter_map(packed_ref) {
            if folders
                .iter()
                .any(|folder| name.starts_with(folder.as_bytes()))
            {
                refs.entry(name.to_vec()).or_insert_with(|| target.to_vec());
            }
        }
        Ok(refs)
    }

    fn watched_file(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.watch.add(self.disk, path)?;
        self.disk.read(path, MAX_FILE)
    }

    /// Adds the refs that have a file below `folder`, which ends in a slash.
    fn loose_refs(&mut self, folder: &[u8], refs: &mut Refs) -> io::Result<()> {
        let folder_path = self.layout.shared.join(os_name(folder));
        self.watch.add(self.disk, &folder_path)?;
        for path in self
            .disk
            .list(&folder_path)?
            .iter()
            .filter(|path| !is_temporary(path))
        {
            let name = [folder, name_of(path)].concat();
            if self.disk.stat(path)?.is_some_and(|stat| stat.is_folder()) {
                self.loose_refs(&[&name, &b"/"[..]].concat(), refs)?;
            } else if let Some(target) = read_line(self.disk, path)? {
                refs.insert(name, target);
            }
        }
        Ok(())
    }

    /// Reads the stash, which is the reflog of its ref. Each line there starts with the commit of the
    /// line before, and that is left out.
    fn stash(&mut self, stack: Option<&Stack>) -> io::Result<()> {
        let file = self.layout.shared.join("logs").join(STASH);
        let log = match stack {
            Some(stack) => stack.reflog(STASH.as_bytes())?,
            None => self.watched_file(&file)?.unwrap_or_default(),
        };
        let lines = log.split_inclusive(|&byte| byte == b'\n');
        let entries = lines.filter_map(|line| line.splitn(2, |&byte| byte == b' ').nth(1));
        let value = entries.collect::<Vec<_>>().concat();
        if !value.is_empty() {
            self.table.push(GitKey::Stash.text().as_bytes(), &value);
        }
        Ok(())
    }

    fn worktrees(&mut self) -> io::Result<()> {
        let folder = self.layout.shared.join("worktrees");
        self.watch.add(self.disk, &folder)?;
        for entry in self.disk.list(&folder)? {
            if let Some(text) = self.watched_file(&entry.join("gitdir"))? {
                let git_file = entry.join(os_name(text.trim_ascii_end()));
                let top = self.disk.resolve(git_file.parent().unwrap_or(&git_file))?;
                let key = [GitKey::Worktree("").text().as_bytes(), name_of(&entry)].concat();
                self.table.push(&key, top.as_os_str().as_encoded_bytes());
            }
        }
        Ok(())
    }

    fn index(&mut self, hash: gix::hash::Kind) -> io::Result<()> {
        let path = self.layout.own.join("index");
        let bytes = self.watched_file(&path)?;
        let index = index::decode(bytes.as_deref(), &path, hash)?;
        index::add_rows(&index, &mut self.table)
    }
}

/// The name and the target in a line of `packed-refs`. Other lines have none.
pub fn packed_ref(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let space = line.iter().position(|&byte| byte == b' ')?;
    let name = line[space + 1..].trim_ascii_end();
    name.starts_with(b"refs/").then_some((name, &line[..space]))
}
