//! Finding the databases that some changes touch, and who has them open.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use crate::disk::Disk;
use crate::error::Result;
use crate::log::Place;
use crate::record::capture::observe;
use crate::record::jobs;
use crate::transaction::Transaction;

use crate::log::event::JobRecord;
use crate::model::{Change, Entry, EventSeq, PathNoteKind, Reason, RelPath, sqlite};
use crate::plan::{Database, Reversal};
use crate::scan::Reach;

/// The main files of the databases of which these changes touch a recorded part.
pub fn among<'a>(
    transaction: &Transaction,
    changes: impl Iterator<Item = &'a Change>,
) -> Result<BTreeSet<RelPath>> {
    let mut found = BTreeSet::new();
    for change in changes {
        let main = sqlite::main_file(&change.path);
        if !found.contains(&main) && touches_database(transaction, change, &main)? {
            found.insert(main);
        }
    }
    Ok(found)
}

fn touches_database(transaction: &Transaction, change: &Change, main: &RelPath) -> Result<bool> {
    let versions = [change.before.content(), change.after.content()];
    for content in versions.into_iter().flatten() {
        if sqlite::may_be_part(&change.path, content.size)
            && sqlite::starts_a_part(&transaction.store().first_piece(content)?)
        {
            return Ok(true);
        }
    }
    // An empty part has no header. The main file beside it does, recorded or not.
    let is_recorded = versions.iter().any(Option::is_some);
    Ok(is_recorded && *main != change.path && is_database_now(transaction, main))
}

fn is_database_now(transaction: &Transaction, main: &RelPath) -> bool {
    let location = transaction.location();
    let folder = location.disk().folder(&main.parent().under(&location.root));
    let file = folder.and_then(|folder| folder.open(main.name()));
    let header = file.and_then(|file| file.bytes(0, sqlite::HEADER_SIZE));
    header.is_ok_and(|header| sqlite::starts_a_part(&header))
}

/// What a plan must know of each database that the reversals touch. The jobs in `stopping` are
/// about to end, and so do not count as users.
pub fn describe(
    transaction: &mut Transaction,
    reversals: &[Reversal],
    stopping: &[JobRecord],
) -> Result<Vec<Database>> {
    let mains = among(
        transaction,
        reversals.iter().map(|reversal| &reversal.change),
    )?;
    if mains.is_empty() {
        return Ok(Vec::new());
    }
    // The parts that the turns did not change matter too.
    observe(transaction, Reach::Changed)?;
    let mut starts = starts_of_changed_parts(transaction, &mains, reversals)?;
    let mut in_use = find_users(
        transaction.location().disk(),
        &transaction.location().root,
        &mains,
        &jobs::pids_to_stop(stopping),
    );
    let Some(tree) = transaction.tree() else {
        return Ok(Vec::new());
    };
    let mut databases = Vec::new();
    for main in &mains {
        let mut database = Database {
            starts: BTreeMap::new(),
            in_use: in_use.remove(main),
        };
        for part in sqlite::parts(main) {
            let start = starts
                .remove(&part)
                .unwrap_or_else(|| tree.get(&part).into_owned());
            database.starts.insert(part, start);
        }
        databases.push(database);
    }
    Ok(databases)
}

/// For each part that anyone has changed since its database's first reversal, its state before.
fn starts_of_changed_parts(
    transaction: &Transaction,
    mains: &BTreeSet<RelPath>,
    reversals: &[Reversal],
) -> Result<HashMap<RelPath, Entry>> {
    let mut since: HashMap<RelPath, EventSeq> = HashMap::new();
    for Reversal { change, seq, .. } in reversals {
        let main = sqlite::main_file(&change.path);
        if mains.contains(&main) {
            since.entry(main).or_insert(*seq);
        }
    }
    let first_turn = since
        .values()
        .min()
        .and_then(|&seq| transaction.state().turn_at(seq));
    let mut starts = HashMap::new();
    transaction.log().each_event(
        first_turn.map_or(Place::START, |turn| turn.place),
        |event| {
            for change in event.changes() {
                let since = since.get(&sqlite::main_file(&change.path));
                if since.is_some_and(|&since| event.counts_from(since)) {
                    starts
                        .entry(change.path.clone())
                        .or_insert_with(|| change.before.clone());
                }
            }
        },
    )?;
    Ok(starts)
}

/// By the databases' main files.
pub fn find_users(
    disk: &dyn Disk,
    root: &Path,
    mains: &BTreeSet<RelPath>,
    ending: &[u32],
) -> HashMap<RelPath, Reason> {
    let parts = mains.iter().flat_map(sqlite::parts);
    let files: Vec<_> = parts.map(|part| part.under(root)).collect();
    let mut reasons = HashMap::new();
    for user in disk.users_of(&files) {
        if user.pid.is_none_or(|pid| !ending.contains(&pid))
            && let Some(part) = RelPath::within(root, &user.file)
        {
            let text = format!("the database is open in {user}; close it there first");
            let reason = Reason::new(PathNoteKind::InUse, text);
            reasons.entry(sqlite::main_file(&part)).or_insert(reason);
        }
    }
    reasons
}
