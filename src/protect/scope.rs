//! Taking ignored and large files into the scope or out of it, and measuring how much they are.

use std::cmp::Reverse;

use crate::error::Result;
use crate::home::Location;
use crate::home::{is_too_wide, worktree_above};
use crate::log::event::Body;
use crate::model::{Protection, Rank, RelPath};
use crate::protocol::coverage::{Coverage, UncoveredFile, Worth};
use crate::scan::{Reach, Scanner};
use crate::settings::Settings;
use crate::store::Store;
use crate::transaction::Shared;
use crate::transaction::Transaction;

const FILES_LISTED: usize = 20;
const SECRET_WORDS: [&str; 9] = [
    "env",
    "envrc",
    "pem",
    "key",
    "p12",
    "secret",
    "secrets",
    "credentials",
    "tfstate",
];
const DATABASE_EXTENSIONS: [&str; 5] = ["db", "sqlite", "sqlite3", "duckdb", "rdb"];
const LARGE: u64 = 2 << 20;

/// Logs anew which files are protected, if that is due. Protection begins as soon as no call is
/// open, but it narrows or ends only when a turn begins.
pub fn update(transaction: &mut Transaction, reach: Reach) -> Result<()> {
    let (state, settings) = (transaction.state(), transaction.settings());
    let budget = settings.protect_budget_bytes();
    let is_due = match state.files.protection {
        None => {
            settings.protects()
                && reach != Reach::Forced
                && (reach == Reach::EverywhereWithNewScope || !state.awaits_changes())
        }
        Some(known) => {
            reach == Reach::EverywhereWithNewScope
                && (!settings.protects()
                    || known.budget != budget
                    || state.files.wider_added > Some(0))
        }
    };
    if !is_due {
        return Ok(());
    }
    let mut protection = None;
    if settings.protects() {
        protection = Some(Protection::within(
            budget,
            &measure(transaction.location(), settings)?,
        ));
    }
    transaction.append(Body::Protect(protection)).map(drop)
}

/// The size of each file that only protection would record. None is read.
fn measure(location: &Location, settings: &Settings) -> Result<Vec<(RelPath, u64)>> {
    let Location {
        home, root, folder, ..
    } = location;
    if is_too_wide(root) {
        return Ok(Vec::new());
    }
    let above = worktree_above(home.disk(), root);
    let scanner = Scanner::new(home.shared_disk(), root, above, home.path(), folder, None);
    scanner.measure_wider_scope(
        &Store::open(home.shared_disk(), folder, &[]),
        settings.rules()?,
    )
}

/// Says what protection covers or would cover, and which valuable files are not recorded.
pub fn coverage(session: &Shared) -> Result<Coverage> {
    let (settings, _) = session.fresh_settings();
    let files = measure(session.location(), &settings)?;
    let limit = Protection::within(settings.protect_budget_bytes(), &files).limit;
    let mut coverage = Coverage {
        protect: settings.protects(),
        budget_bytes: settings.protect_budget_bytes(),
        cap_bytes: settings.protect_cap_bytes(),
        ..Coverage::default()
    };
    for (path, bytes) in files {
        let fits = Rank::of(&path, bytes) < limit;
        if fits {
            coverage.files += 1;
            coverage.bytes += bytes;
        }
        if !fits || !coverage.protect {
            coverage.uncovered_files += 1;
            coverage.uncovered_bytes += bytes;
            let uncovered = |kind| UncoveredFile {
                path: path.to_string(),
                bytes,
                kind,
            };
            coverage
                .valuable
                .extend(worth_of(&path, bytes).map(uncovered));
        }
    }
    coverage
        .valuable
        .sort_by_key(|file| (file.kind, Reverse(file.bytes), file.path.clone()));
    coverage.valuable.truncate(FILES_LISTED);
    Ok(coverage)
}

/// Why a file is probably worth protecting, by its name and size.
pub fn worth_of(path: &RelPath, bytes: u64) -> Option<Worth> {
    let name = String::from_utf8_lossy(path.name()).to_lowercase();
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    if name.split('.').any(|word| SECRET_WORDS.contains(&word)) {
        Some(Worth::Secret)
    } else if DATABASE_EXTENSIONS.contains(&extension) {
        Some(Worth::Database)
    } else {
        (bytes > LARGE).then_some(Worth::Large)
    }
}
