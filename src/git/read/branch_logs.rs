//! Keeping each branch's reflog, which git deletes along with the branch.

use std::collections::HashMap;
use std::io;

use gix::bstr::ByteSlice;

use super::layout::Layout;
use crate::disk::{Access, Disk};
use crate::git::config::has_credential;
use crate::git::reftable::Stack;
use crate::model::{GitChange, GitKey, Stat, os_name};

/// Only so much of a reflog's end is kept, which is some 400 entries.
const TAIL: u64 = 64 << 10;

/// The end of the reflog of the branch `name`, as the text of its file.
pub fn read(
    disk: &dyn Disk,
    layout: &Layout,
    stack: Option<&Stack>,
    name: &[u8],
) -> io::Result<Vec<u8>> {
    let path = layout.shared.join("logs").join(os_name(name));
    let (text, is_cut) = if let Some(stack) = stack {
        let mut text = stack.reflog(name)?;
        let start = text.len().saturating_sub(TAIL as usize);
        (text.split_off(start), start > 0)
    } else if let Some(stat) = disk.stat(&path)?.filter(Stat::is_file)
        && let Some(file) = disk.open_existing(&path, Access::Read)?
    {
        let start = stat.size.saturating_sub(TAIL);
        (file.bytes(start, stat.size - start)?, start > 0)
    } else {
        return Ok(Vec::new());
    };
    let mut log = Vec::with_capacity(text.len());
    for entry in text.lines_with_terminator().skip(usize::from(is_cut)) {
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
        change.reflog = logs.remove(&change.key).flatten();
    }
}
