//! Saving, under protection, what a call may destroy before it runs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::unsaved::first_few;
use crate::error::Result;
use crate::git::mirror;
use crate::log::event::Body;
use crate::log::outside::Saved;
use crate::model::{Notice, NoticeKind};
use crate::protect::save::{Allowance, Saver};
use crate::protect::targets;
use crate::record::capture::observe_forcing;
use crate::scan::Reach;
use crate::shell::Target;
use crate::transaction::Transaction;

/// Files are stored in batches of this size, and the time is checked in between.
const BATCH_BYTES: u64 = 64 << 20;

/// Brings the mirror of each `.git` up to date. Returns a notice for each that could not be.
pub fn update_mirrors(transaction: &mut Transaction) -> Result<Vec<Notice>> {
    let cap = transaction.settings().protect_cap_bytes();
    let Some(updated) = mirror::update_all(transaction.location(), transaction.state(), cap)?
    else {
        return Ok(Vec::new());
    };
    transaction.flush_with_objects(updated.to_flush);
    transaction.append(Body::Kept(updated.event))?;
    Ok(updated.notices)
}

#[derive(Default)]
pub struct SavedTargets {
    /// What was saved outside the known tree.
    pub outside: Option<Saved>,
    /// The absolute paths of those targets.
    pub places: Vec<PathBuf>,
    /// Names what was too large to save.
    pub notice: Option<Notice>,
}

/// Saves the parts of a call's targets that are not recorded already, as far as the cap allows.
pub fn save(transaction: &mut Transaction, targets: &[Target]) -> Result<SavedTargets> {
    let location = transaction.location();
    let Some(tree) = transaction.tree() else {
        return Ok(SavedTargets::default());
    };
    let sorted = targets::sort(location, tree, targets);

    let mut allowance = Allowance::new(location.disk(), transaction.settings().protect_cap_bytes());
    let mut unsaved = Vec::new();
    let mut batch = BTreeSet::new();
    let mut batch_bytes = 0;
    let mut files = sorted.in_tree.into_iter().peekable();
    while let Some((size, path)) = files.next() {
        if allowance.take(size) {
            batch.insert(path);
            batch_bytes += size;
        } else {
            unsaved.push(path.to_string());
        }
        if !batch.is_empty() && (batch_bytes > BATCH_BYTES || files.peek().is_none()) {
            observe_forcing(transaction, Reach::Forced, &std::mem::take(&mut batch))?;
            batch_bytes = 0;
        }
    }

    let mut saver = Saver::new(location, transaction.store(), allowance);
    let mut outside = saver.save(&sorted.outside)?;
    unsaved.append(&mut saver.unsaved);
    if let Some(saved) = &mut outside {
        saved.pack = transaction.store_mut().finish_batch(false)?;
    }
    Ok(SavedTargets {
        outside,
        notice: not_saved(&unsaved),
        places: sorted
            .outside
            .into_iter()
            .map(|target| target.path)
            .collect(),
    })
}

fn not_saved(paths: &[String]) -> Option<Notice> {
    let named = first_few(paths)?;
    let message = format!("too large to save first, so undo cannot bring it back: {named}");
    Some(Notice::new(NoticeKind::NotSaved, message))
}
