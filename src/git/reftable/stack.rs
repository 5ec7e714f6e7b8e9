//! Reading all the tables of a folder as one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use gix::bstr::ByteSlice;

use super::decode::{Budget, Records, Table};
use super::record::{LogEntry, Target, Value};
use crate::disk::Disk;
use crate::model::os_name;

/// The file that names the tables, from git's folder. While it is unchanged, so are all the refs.
pub const LIST: &str = "reftable/tables.list";
/// How large all the tables of a stack may be together.
const MAX_BYTES: u64 = 1 << 30;
/// How often a reading starts over because git has merged tables meanwhile.
const ATTEMPTS: usize = 32;

/// The refs and reflogs in one of git's folders, as they were at one moment.
pub struct Stack {
    /// The text of [`LIST`].
    pub(super) list: Vec<u8>,
    /// Oldest first, each with its name.
    tables: Vec<(String, Table)>,
}

fn damaged(name: &str) -> io::Error {
    let message = format!("its table of refs {name} is missing, damaged or of an unknown version");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

impl Stack {
    /// Reads the stack in a repository's or a worktree's `folder`. Returns `None` if it has none,
    /// and so keeps its refs in files.
    pub fn read(disk: &dyn Disk, folder: &Path) -> io::Result<Option<Self>> {
        Self::read_with(|path, limit| disk.read(&folder.join(os_name(path)), limit))
    }

    /// The same, where `read` gives a file by its path in that folder, up to a limit on its size.
    pub fn read_with(
        mut read: impl FnMut(&[u8], u64) -> io::Result<Option<Vec<u8>>>,
    ) -> io::Result<Option<Self>> {
        let mut missing = String::new();
        'attempts: for _ in 0..ATTEMPTS {
            let Some(list) = read(LIST.as_bytes(), MAX_BYTES)? else {
                return Ok(None);
            };
            let mut tables = Vec::new();
            let mut room = MAX_BYTES;
            for line in list.lines().filter(|line| !line.is_empty()) {
                let name = line.to_str_lossy().into_owned();
                if name.len() > 255 || name.contains(['/', '\\', '\0']) {
                    return Err(damaged(LIST));
                }
                let Some(bytes) = read(&[b"reftable/", line].concat(), room)? else {
                    missing = name;
                    continue 'attempts;
                };
                room = room.saturating_sub(bytes.len() as u64);
                let table = Table::new(bytes).ok_or_else(|| damaged(&name))?;
                tables.push((name, table));
            }
            return Ok(Some(Self { list, tables }));
        }
        Err(damaged(&missing))
    }

    /// The newest record for each key that starts with `prefix`, unless that is a deletion.
    fn search<V: Value>(
        &self,
        prefix: &[u8],
    ) -> io::Result<impl DoubleEndedIterator<Item = (Vec<u8>, V)> + use<V>> {
        let (mut found, mut budget) = (Records::new(), Budget::default());
        for (name, table) in &self.tables {
            let searched = table.search(prefix, &mut found, &mut budget);
            searched.ok_or_else(|| damaged(name))?;
        }
        let found = found.into_iter();
        Ok(found.filter_map(|(key, value)| Some((key, value?))))
    }

    /// The refs whose names start with `prefix`. A value is `ref: NAME`, or an object's name.
    pub fn refs(&self, prefix: &[u8]) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let refs = self.search::<Target>(prefix)?;
        Ok(refs.map(|(name, target)| (name, target.text())).collect())
    }

    /// The value of one ref.
    pub fn value(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(self.refs(name)?.remove(name))
    }

    /// A ref's log as its file would have it. That is empty if there is none.
    pub fn reflog(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        for (_, entry) in self.log_entries(name)? {
            if !entry.is_marker() {
                text.extend(entry.line());
            }
        }
        Ok(text)
    }

    /// The entries of a ref's log with their keys, oldest first.
    pub(super) fn log_entries(&self, name: &[u8]) -> io::Result<Vec<(Vec<u8>, LogEntry)>> {
        Ok(self.search(&[name, b"\0"].concat())?.rev().collect())
    }

    /// The number of the last update, or 0 before the first.
    pub(super) fn last_update(&self) -> u64 {
        self.tables.last().map_or(0, |(_, table)| table.last_update)
    }
}

#[cfg(test)]
mod tests {
    use super::super::update::{Addition, Update};
    use super::*;

    const ID: &str = "1111111111111111111111111111111111111111";

    /// The first table of a stack, with a branch and its reflog.
    fn first_table() -> Addition {
        let empty = Stack::read_with(|_, _| Ok(Some(Vec::new())));
        let mut update = Update::new(empty.unwrap().unwrap(), gix::hash::Kind::Sha1);
        update.set(b"refs/heads/a", Some(ID.into()));
        let line = format!("{ID} {ID} A <a@example.com> 300 -0130\tmoved\n");
        update.set(b"logs/refs/heads/a", Some(line.into()));
        update.finish(&|_| None).unwrap().unwrap()
    }

    /// Reads a stack from files that come in this order.
    fn read(files: impl IntoIterator<Item = Option<Vec<u8>>>) -> io::Result<Stack> {
        let mut files = files.into_iter();
        Stack::read_with(|_, _| Ok(files.next().unwrap())).map(Option::unwrap)
    }

    #[test]
    fn a_reading_starts_over_if_git_merges_tables_meanwhile() {
        let Addition { table, list, .. } = first_table();
        let stack = read([Some(b"merged.ref\n".into()), None, Some(list), Some(table)]);
        assert_eq!(
            stack.unwrap().value(b"refs/heads/a").unwrap(),
            Some(ID.into())
        );
    }

    #[test]
    fn a_table_that_stays_missing_or_lies_elsewhere_is_damage() {
        for list in ["gone.ref\n", "../../elsewhere\n"] {
            let files = [Some(list.into()), None].into_iter().cycle();
            assert_eq!(
                read(files).err().unwrap().kind(),
                io::ErrorKind::InvalidData
            );
        }
    }

    #[test]
    fn damage_to_a_table_is_an_error_unless_it_hits_a_ref() {
        let Addition { table, list, .. } = first_table();
        let reflog = |table: Vec<u8>| {
            let stack = read([Some(list.clone()), Some(table)])?;
            stack.refs(b"")?;
            stack.reflog(b"refs/heads/a")
        };
        let sound = reflog(table.clone()).unwrap();
        assert!(sound.ends_with(b"> 300 -0130\tmoved\n"));
        for place in 0..table.len() {
            assert!(reflog(table[..place].into()).is_err(), "cut at {place}");
            for bits in [1, 0x80, 0xff] {
                let mut table = table.clone();
                table[place] ^= bits;
                // A block of refs has no checksum.
                assert!(reflog(table).ok().is_none_or(|log| log == sound), "{place}");
            }
        }
    }
}
