//! Watching the unrecorded paths that a call names, so that a change to one can at least be told.
//!
//! A probe only takes stats. It reads and stores no content.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk::{Disk, Walk};
use crate::error::Result;
use crate::home::Location;
use crate::log::OpenCall;
use crate::log::event::{Body, Probe, Unrecorded, UnrecordedChange};
use crate::model::hash::{combine, fit_json};
use crate::model::{
    Entry, Kind, ObjectId, RelPath, SkipReason, os_name, path_from_text, path_to_text,
};
use crate::transaction::{Reader, Transaction};

/// How many of a command's words are tried as paths, and how many paths are then probed.
const MAX_NAMED: usize = 256;
const MAX_PROBES: usize = 64;
/// How many entries below an ignored folder are looked at, nearest first.
const MAX_BELOW: usize = 1000;
/// The usual names of a virtual environment, and that of its folder of packages.
const ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
const PACKAGES: &str = "site-packages";
/// What is in these changes by itself.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Probes what is unrecorded among the `named` paths, which are absolute. The recorded files among
/// them are looked at when the call ends, even if no file event comes.
pub fn before_call(transaction: &mut Transaction, named: &[PathBuf]) -> Vec<Probe> {
    let location = transaction.location();

    let places: BTreeSet<PathBuf> = named
        .iter()
        .take(MAX_NAMED)
        .flat_map(|path| location.places_of(path).unwrap_or_default())
        .collect();
    let mut files = Vec::new();
    let mut unrecorded = Vec::new();
    for place in places {
        let Some(inside) = RelPath::within(&location.root, &place) else {
            if is_worth_probing_outside(location, &place) {
                unrecorded.push((path_to_text(&place), SkipReason::Outside));
            }
            continue;
        };
        let Some(known) = transaction.tree().map(|tree| tree.get(&inside)) else {
            continue;
        };
        match known.why_skipped() {
            Some(why) if escapes_scans(&inside, &known) => {
                unrecorded.push((inside.to_string(), why));
            }
            None if known.is_file() => files.push(inside),
            _ => {}
        }
    }
    transaction.recorder().scanner.check_next_time(files);
    let unrecorded = unrecorded.into_iter().take(MAX_PROBES);
    unrecorded
        .filter_map(|(path, why)| probe(location, path, why))
        .collect()
}

/// The folders in which the root's virtual environments keep their packages. An installer writes
/// there, although its command does not name them.
pub fn package_folders(reader: Reader) -> Vec<PathBuf> {
    let (disk, root) = (reader.disk(), &reader.location.root);
    let mut folders = Vec::new();
    for name in ENVIRONMENTS {
        let path = RelPath::ROOT.join(name.as_bytes());
        if !reader.tree_or_blank().get(&path).is_any_folder() {
            continue;
        }
        let libraries = root
            .join(name)
            .join(if cfg!(windows) { "Lib" } else { "lib" });
        for version in names_in(disk, &libraries) {
            let place = libraries.join(os_name(&version));
            if version == PACKAGES.as_bytes() {
                folders.push(place);
            } else if version.starts_with(b"python") {
                folders.push(place.join(PACKAGES));
            }
        }
    }
    folders
}

/// Sorted. A folder that cannot be listed counts as empty.
fn names_in(disk: &dyn Disk, folder: &Path) -> BTreeSet<Vec<u8>> {
    let names = disk.folder(folder).and_then(|open| open.names());
    names.into_iter().flatten().collect()
}

fn is_worth_probing_outside(location: &Location, place: &Path) -> bool {
    let is_shared_by_all =
        place == std::env::temp_dir() || Some(place) == std::env::home_dir().as_deref();
    !location.root.starts_with(place)
        && !place.starts_with(location.home.path())
        && !NOT_FILES.iter().any(|folder| place.starts_with(folder))
        && !is_shared_by_all
}

/// Whether a scan may miss a change to this skipped entry.
fn escapes_scans(path: &RelPath, known: &Entry) -> bool {
    match known {
        Entry::Skipped {
            why: SkipReason::Store | SkipReason::Special,
            ..
        } => false,
        // Git writes in its own folder all the time.
        _ if path.name() == b".git" => false,
        Entry::Skipped { folder, .. } => *folder || known.is_unfollowed(),
        _ => false,
    }
}

/// Returns `None` if the path cannot be looked at, or is no file, folder or link.
fn probe(location: &Location, path: String, why: SkipReason) -> Option<Probe> {
    let place = location.root.join(path_from_text(&path).ok()?);
    let stat = location.disk().stat(&place).ok()?;
    let state = match &stat {
        None => Entry::Absent,
        Some(stat) if stat.kind == Kind::Special => return None,
        // Running a program writes byte code all over it. The names tell each package's version.
        Some(stat) if stat.is_folder() && place.ends_with(PACKAGES) => {
            let mut names = names_in(location.disk(), &place);
            names.remove(&b"__pycache__"[..]);
            let hashes = names.iter().map(|name| ObjectId::of(name).prefix());
            let stamp = hashes.fold(1, |stamp, hash| combine([stamp, hash]));
            Entry::skipped(why, stat, true).with_stamp(fit_json(stamp))
        }
        Some(stat) if stat.is_folder() && why != SkipReason::Outside => {
            let stamp = fit_json(fingerprint_below(location.disk(), &place));
            Entry::skipped(why, stat, true).with_stamp(stamp)
        }
        Some(stat) => Entry::skipped(why, stat, true).with_stamp(fit_json(stat.fingerprint())),
    };
    let born = stat.and_then(|stat| stat.born);
    Some(Probe {
        path,
        why,
        state,
        born: born.map(|born| born.at_the_latest().micros()),
    })
}

fn fingerprint_below(disk: &dyn Disk, folder: &Path) -> u64 {
    let mut fingerprint = 0;
    let mut walk = Walk::new(disk, folder, MAX_BELOW);
    while let Some(found) = walk.next() {
        let Ok((path, stat)) = found else { continue };
        fingerprint = if path == folder {
            stat.fingerprint()
        } else {
            combine([fingerprint, stat.fingerprint()])
        };
        if stat.is_folder() {
            // A folder that cannot be listed counts as empty.
            let _ = walk.enter(&path);
        }
    }
    fingerprint
}

/// Logs which of the call's probed paths have changed since it began.
pub fn log_changes(transaction: &mut Transaction, call: &OpenCall) -> Result<()> {
    let mut changes = Vec::new();
    for before in &call.begin.probes {
        if let Some(after) = probe(transaction.location(), before.path.clone(), before.why)
            && after.state != before.state
        {
            changes.push(UnrecordedChange {
                path: after.path,
                before: before.state.clone(),
                after: after.state,
                born: before.born,
            });
        }
    }
    if !changes.is_empty() {
        transaction.append(Body::Unrecorded(Unrecorded {
            turn: call.begin.turn,
            call: call.seq(),
            changes,
        }))?;
    }
    Ok(())
}
