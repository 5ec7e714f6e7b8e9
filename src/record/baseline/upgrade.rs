//! Bringing a session of an earlier format up to the current one.

use super::log_baseline;
use crate::disk::Disk;
use crate::error::Result;
use crate::log::event::{Body, Upgrade};
use crate::model::{Attributes, Entry, RelPath};
use crate::transaction::Transaction;
use crate::{log, store};

/// Logs that the session is in the current format from here on. An earlier release then refuses
/// it, and so cannot overlook a verdict.
pub fn upgrade_if_due(transaction: &mut Transaction) -> Result<()> {
    let version = transaction.log().version();
    if version == log::VERSION {
        return Ok(());
    }
    transaction.append(Body::Upgrade(Upgrade {
        log_version: log::VERSION,
        store_version: store::VERSION,
    }))?;
    if version == 1 {
        complete_baseline(transaction)?;
    }
    Ok(())
}

/// Logs a baseline with the inodes and attributes that format 1 lacks. Without it, the first call
/// to edit a file would seem to have added the file's access list, and undo would remove that.
fn complete_baseline(transaction: &mut Transaction) -> Result<()> {
    transaction.pin_scope()?;
    let Some(tree) = transaction.tree() else {
        return Ok(());
    };
    let location = transaction.location();
    let root = tree.get(RelPath::ROOT);
    let mut known = vec![(RelPath::default(), &*root)];
    known.extend(tree.below(RelPath::ROOT));
    let completed = location.disk().map(&known, 64, |(path, entry)| {
        let completed = complete(location.disk(), &path.under(&location.root), entry);
        Some((path.clone(), completed?))
    });
    let completed: Vec<_> = completed.into_iter().flatten().collect();
    transaction.recorder().scanner.apply_entries(&completed);
    log_baseline(transaction, false)
}

/// Returns `None` if the entry is no longer there, or cannot be read.
fn complete(disk: &dyn Disk, path: &std::path::Path, known: &Entry) -> Option<Entry> {
    let stat = disk.stat(path).ok()??;
    let attributes = if known.is_folder() {
        disk.folder(path).ok()?.attributes().ok()?
    } else if known.is_file() {
        let folder = disk.folder(path.parent()?).ok()?;
        let file = folder.open(path.file_name()?.as_encoded_bytes()).ok()?;
        file.attributes().ok()?
    } else {
        Attributes::default()
    };
    let entry = known.clone().with_clues(&stat);
    Some(entry.with_attributes(attributes.only_recorded()))
}
