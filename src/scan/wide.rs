//! Which of the entries that the default scope skips are recorded under protection.

use std::path::Path;

use super::sweep::{OpenFolder, Sweep};
use crate::disk::Disk;
use crate::model::unit::{OTHER_HISTORIES, database_markers};
use crate::model::{
    GENERATED_FOLDER_MARKERS, Generated, Rank, RelPath, SkipReason, Stat, escape, is_regenerable,
};

fn holds(disk: &dyn Disk, folder: &Path, name: &str) -> bool {
    matches!(disk.stat(&folder.join(name)), Ok(Some(_)))
}

/// Whether a tool can make this folder again, wherever it lies.
pub fn is_made_by_a_tool(disk: &dyn Disk, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_marked = |marker: &&str| holds(disk, folder, marker);
    Generated::of_name(&name) == Some(Generated::Always)
        || GENERATED_FOLDER_MARKERS.iter().any(is_marked)
}

/// Whether `path` is named like a log, but lies in a database. `LevelDB` keeps its newest rows there.
fn is_databases_log(sweep: &Sweep, path: &RelPath) -> bool {
    let is_database = |folder: RelPath| {
        let place = folder.under(sweep.root);
        database_markers().any(|marker| holds(sweep.disk, &place, marker))
    };
    let mut folders = path.ancestors().chain([RelPath::default()]);
    path.name().ends_with(b".log") && folders.any(is_database)
}

pub fn is_in_wider_scope(
    sweep: &Sweep,
    folder: &OpenFolder,
    path: &RelPath,
    stat: &Stat,
    why: SkipReason,
) -> bool {
    let Some(limit) = sweep.policy.rules.wider_limit() else {
        return false;
    };
    let is_wanted = match why {
        SkipReason::TooLarge => true,
        SkipReason::Ignored if folder.ignore_rules.is_in_ignored_folder() => {
            !is_regenerable(&path.to_string())
        }
        SkipReason::Ignored => !is_regenerable(&escape(path.name())),
        _ => false,
    };
    let is_wanted = is_wanted || (why == SkipReason::Ignored && is_databases_log(sweep, path));
    if !is_wanted || !stat.is_folder() {
        return is_wanted && Rank::of(path, stat.size) < limit;
    }
    // Another program's history must not be put back file by file. In a repository the rules
    // start afresh, so the budget would not reach there.
    let place = path.under(sweep.root);
    !OTHER_HISTORIES.contains(&path.name())
        && !holds(sweep.disk, &place, ".git")
        && !is_made_by_a_tool(sweep.disk, &place)
}
