//! Keeping each branch's reflog, which git deletes along with the branch.

use std::collections::HashMap;
use std::io;

use gix::bstr::ByteSlice;

use super::layout::Layout;
use super::reflog;
use super::table::{pages, rows_of};
use crate::disk::Disk;
use crate::error::Result;
use crate::git::config::has_credential;
use crate::git::reftable::Stack;
use crate::model::{Content, GitChange, GitKey, escape};
use crate::store::Store;

/// Only so much of a reflog's end is kept, which is some 400 entries.
const TAIL: u64 = 64 << 10;

/// The reflogs that an earlier table holds. Git adds to one when it moves the branch, so that of a
/// branch which has stayed where it was is not read again.
#[derive(Default)]
pub struct StoredLogs(HashMap<String, (String, Content)>);

impl StoredLogs {
    /// Reads only the table's refs. After those comes one page for each branch, in the same order.
    pub fn of(store: &Store, table: Content) -> Result<Self> {
        let pages = pages(store, table)?.unwrap_or_default();
        let mut branches = Vec::new();
        for (place, page) in pages.iter().enumerate() {
            let Some(page) = store.read(&page.id, page.size)? else {
                break;
            };
            for (key, target) in rows_of(&page) {
                if matches!(GitKey::parse(&key), GitKey::Reflog(_)) {
                    let logs = branches.into_iter().zip(&pages[place..]);
                    let logs = logs.map(|((name, target), log)| (name, (target, *log)));
                    return Ok(Self(logs.collect()));
                } else if key.starts_with(GitKey::BRANCHES) {
                    branches.push((key, target));
                }
            }
        }
        Ok(Self::default())
    }

    /// The page with the reflog of the branch `name`, if that was at `target` then too.
    pub fn page_of(&self, name: &[u8], target: &[u8]) -> Option<Content> {
        let (earlier, page) = self.0.get(&*escape(name))?;
        (*earlier == escape(target)).then_some(*page)
    }
}

/// The end of the reflog of the branch `name`, as the text of its file.
pub fn read(
    disk: &dyn Disk,
    layout: &Layout,
    stack: Option<&Stack>,
    name: &[u8],
) -> io::Result<Vec<u8>> {
    let text = reflog::tail(disk, &layout.shared, stack, name, TAIL)?;
    let mut log = Vec::with_capacity(text.len());
    for entry in text.lines_with_terminator() {
        // A message can have a secret, as after `git pull https://TOKEN@example.com`.
        let is_secret = entry.contains_str("://") && has_credential(&entry.to_str_lossy());
        match entry.split_once_str("\t").filter(|_| is_secret) {
            Some((without_message, _)) => log.extend([without_message, b"\n"].concat()),
            None => log.extend(entry),
        }
    }
    Ok(log)
}

/// Drops the changes to reflogs, and gives each deleted branch the one that it had.
pub fn attach(changes: &mut Vec<GitChange>) {
    let mut logs = HashMap::new();
    changes.retain_mut(|change| {
        let GitKey::Reflog(name) = change.key() else {
            return true;
        };
        logs.insert(name.to_owned(), change.before.take());
        false
    });
    for change in changes.iter_mut().filter(|change| change.after.is_none()) {
        change.reflog = logs
            .remove(&change.key)
            .flatten()
            .filter(|log| !log.is_empty());
    }
}
