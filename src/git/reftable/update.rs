//! Turning changes to refs and reflogs into one more table for a stack.

use std::collections::BTreeMap;
use std::io;

use gix::bstr::ByteSlice;
use gix::hash::Kind;
use xxhash_rust::xxh3::xxh3_64;

use super::decode::Records;
use super::encode;
use super::record::{LogEntry, Target, log_key};
use super::stack::Stack;

/// The refs outside `refs/` whose names do not end in `HEAD`.
const ODD_REFS: [&[u8]; 3] = [b"AUTO_MERGE", b"BISECT_EXPECTED_REV", b"MERGE_AUTOSTASH"];
/// These can name several commits, so they are files in any repository.
const NO_REFS: [&[u8]; 2] = [b"MERGE_HEAD", b"FETCH_HEAD"];

/// Changes to a stack. Each ref and reflog goes by the path that its file would have, such as `HEAD`
/// or `logs/refs/stash`, and has that file's text.
pub struct Update {
    stack: Stack,
    hash: Kind,
    wanted: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

/// A new table, and the list that ends with it.
pub struct Addition {
    pub name: String,
    pub table: Vec<u8>,
    pub list: Vec<u8>,
}

fn unwritable(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

fn malformed(path: &[u8]) -> io::Error {
    unwritable(format!("the recorded {} is malformed", path.as_bstr()))
}

impl Update {
    pub fn new(stack: Stack, hash: Kind) -> Self {
        Self {
            stack,
            hash,
            wanted: BTreeMap::new(),
        }
    }

    /// Whether a stack holds what would otherwise be the file at `path`.
    pub fn holds(path: &[u8]) -> bool {
        if path.contains(&b'/') {
            return path.starts_with(b"refs/") || path.starts_with(b"logs/");
        }
        ODD_REFS.contains(&path) || (path.ends_with(b"HEAD") && !NO_REFS.contains(&path))
    }

    /// The text at `path` before the update.
    pub fn read(&self, path: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(match path.strip_prefix(b"logs/") {
            Some(name) => Some(self.stack.reflog(name)?).filter(|log| !log.is_empty()),
            None => self
                .stack
                .value(path)?
                .map(|line| [&line[..], b"\n"].concat()),
        })
    }

    /// Gives `path` a new text, or deletes it.
    pub fn set(&mut self, path: &[u8], text: Option<Vec<u8>>) {
        self.wanted.insert(path.into(), text);
    }

    /// Makes the table, unless it would be empty. `commit_of` gives the commit that a tag leads to.
    pub fn finish(
        self,
        commit_of: &dyn Fn(&str) -> Option<String>,
    ) -> io::Result<Option<Addition>> {
        // A stack that has counted this far is damaged, and the numbers below could overflow.
        if self.stack.last_update() > u64::MAX / 2 {
            return Err(unwritable("its last table of refs is damaged".into()));
        }
        let first = self.stack.last_update() + 1;
        let mut newest = first;
        let (mut refs, mut logs) = (Records::new(), Records::new());
        for (path, text) in &self.wanted {
            if let Some(name) = path.strip_prefix(b"logs/") {
                let text = text.as_deref().unwrap_or_default();
                let added = self.replace_reflog(name, text, first, &mut logs)?;
                newest = newest.max(first + added - 1);
            } else {
                let parse = |text| self.target(text, commit_of).ok_or_else(|| malformed(path));
                refs.insert(path.clone(), text.as_deref().map(parse).transpose()?);
            }
        }
        if refs.is_empty() && logs.is_empty() {
            return Ok(None);
        }
        let table = encode::table(self.hash, &(first..=newest), &refs, &logs);
        let table = table.ok_or_else(|| unwritable("over 16 MiB of refs would change".into()))?;

        // Where git ends the name with a random number, this takes one that is the same in each run.
        let mut list = self.stack.list;
        let name = format!(
            "0x{first:012x}-0x{newest:012x}-{:08x}.ref",
            xxh3_64(&list) as u32
        );
        if !list.is_empty() && !list.ends_with(b"\n") {
            list.push(b'\n');
        }
        list.extend(format!("{name}\n").bytes());
        Ok(Some(Addition { name, table, list }))
    }

    fn target(&self, text: &[u8], commit_of: &dyn Fn(&str) -> Option<String>) -> Option<Target> {
        let target = Target::parse(text, self.hash)?;
        let Target::Object(id) = target else {
            return Some(target);
        };
        let commit = commit_of(&id.to_string()).and_then(|commit| commit.parse().ok());
        let peeled = commit.filter(|commit: &gix::ObjectId| *commit != id);
        Some(peeled.map_or(target, |commit| Target::Tag(id, commit)))
    }

    /// Adds the records that make `text` the log of the ref `name`. Returns how many entries are new.
    ///
    /// The entries that `text` starts with stay. The others are deleted, and the rest of its lines
    /// get numbers from `first` on.
    fn replace_reflog(
        &self,
        name: &[u8],
        text: &[u8],
        first: u64,
        logs: &mut Records<LogEntry>,
    ) -> io::Result<u64> {
        let mut lines = text.lines_with_terminator().peekable();
        let mut has_diverged = false;
        for (key, entry) in self.stack.log_entries(name)? {
            if !entry.is_marker() && !has_diverged {
                has_diverged = lines.next_if(|line| *line == entry.line()).is_none();
            }
            if has_diverged || entry.is_marker() {
                logs.insert(key, None);
            }
        }
        let mut added = 0;
        for line in lines {
            let entry = LogEntry::parse(line, self.hash).ok_or_else(|| malformed(name))?;
            logs.insert(log_key(name, first + added), Some(entry));
            added += 1;
        }
        Ok(added)
    }
}
