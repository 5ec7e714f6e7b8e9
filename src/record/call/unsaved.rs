//! Warning, before a call runs, of valuable files that it destroys and that are not recorded.
//!
//! Only the call's sure targets are looked at, and only their stats are taken.

use std::path::{Path, PathBuf};

use crate::disk::Walk;
use crate::home::Location;
use crate::model::{
    Nanos, Notice, NoticeKind, RelPath, Stat, is_usual_output, looks_like_a_log, path_to_text,
};
use crate::protect::scope::worth_of;
use crate::protect::targets;
use crate::scan::is_made_by_a_tool;
use crate::shell::{Extent, Target};
use crate::transaction::Reader;

const PATHS_NAMED: usize = 3;
/// How many entries are looked at for one call, and how many of those below one target.
const MAX_ENTRIES: usize = 2000;
const MAX_BELOW: usize = 200;

/// The warning for a call with these `targets`, in a turn that began at `turn_began`.
pub fn warning(reader: Reader, mut targets: Vec<Target>, turn_began: Nanos) -> Option<Notice> {
    let location = reader.location;
    targets.retain(|target| target.is_sure);
    let sorted = targets::sort(location, reader.tree()?, &targets);
    let mut files: Vec<_> = sorted.in_tree.into_iter().collect();
    files.sort_by_cached_key(|(size, path)| worth_of(path, *size).is_none());

    let is_repository =
        |target: &Target| target.path.ends_with(".git") && target.extent == Extent::All;
    let repositories = targets.into_iter().filter(is_repository);
    let files = files.iter().map(|(_, path)| path.under(&location.root));
    let unrecorded = repositories
        .chain(files.map(Target::whole))
        .chain(sorted.outside);

    let mut search = Search {
        location,
        turn_began,
        entries_left: MAX_ENTRIES,
    };
    let mut names = Vec::new();
    for target in unrecorded {
        let name = shown(location, &target.path);
        if !names.contains(&name) && search.finds_value_in(&target) {
            names.push(name);
        }
    }
    let message = format!(
        "this call overwrites or deletes {}, which undo cannot bring back",
        first_few(&names)?
    );
    Some(Notice::new(NoticeKind::NotSaved, message))
}

/// The first of some paths, and how many more there are. Returns `None` if there is none.
pub fn first_few(paths: &[String]) -> Option<String> {
    let (named, others) = paths.split_at(paths.len().min(PATHS_NAMED));
    match (named.join(", "), others.len()) {
        _ if paths.is_empty() => None,
        (named, 0) => Some(named),
        (named, others) => Some(format!("{named} and {others} more")),
    }
}

fn shown(location: &Location, place: &Path) -> String {
    RelPath::within(&location.root, place)
        .map_or_else(|| path_to_text(place), |path| path.to_string())
}

/// A bounded search for files that the person would miss.
struct Search<'a> {
    location: &'a Location,
    turn_began: Nanos,
    entries_left: usize,
}

impl Search<'_> {
    fn finds_value_in(&mut self, target: &Target) -> bool {
        let disk = self.location.disk();
        if self.entries_left == 0 || self.is_temporary(&target.path) {
            return false;
        }
        let mut walk = Walk::new(disk, &target.path, MAX_BELOW.min(self.entries_left));
        while let Some(found) = walk.next() {
            self.entries_left = self.entries_left.saturating_sub(1);
            let Ok((place, stat)) = found else { continue };
            if self.is_disposable(&place, &stat) {
                continue;
            }
            let names = place.iter().map(std::ffi::OsStr::as_encoded_bytes);
            if stat.is_file() && stat.size > 0 && target.extent.takes_in(names) {
                return true;
            }
            if stat.is_folder() && !is_made_by_a_tool(disk, &place) {
                // A folder that cannot be listed counts as empty.
                let _ = walk.enter(&place);
            }
        }
        false
    }

    /// Whether a tool can make it again, or it was not there before the turn.
    fn is_disposable(&self, place: &Path, stat: &Stat) -> bool {
        let is_new = stat.is_file() && stat.born.is_some_and(|born| born > self.turn_began);
        let names = self.own_part(place).iter().map(path_to_text);
        let path = names.collect::<Vec<_>>().join("/");
        // A program outside the workspace may well be a script of the person's.
        let is_built =
            stat.is_file() && stat.mode & 0o100 != 0 && place.starts_with(&self.location.root);
        is_new || is_usual_output(&path, false, is_built) || looks_like_a_log(&path)
    }

    /// `place` without the folders that it shares with the root, whose names say nothing of it.
    fn own_part<'p>(&self, place: &'p Path) -> &'p Path {
        let mut shared = self.location.root.ancestors();
        let below = shared.find_map(|folder| place.strip_prefix(folder).ok());
        below.unwrap_or(place)
    }

    /// Whether it lies in the system's folder for temporary files, and not near the workspace.
    fn is_temporary(&self, place: &Path) -> bool {
        let Some(shared) = place
            .ancestors()
            .find(|it| self.location.root.starts_with(it))
        else {
            return false;
        };
        let resolved = |folder: PathBuf| self.location.disk().resolve(&folder).ok();
        let folders = [std::env::temp_dir(), "/tmp".into()].into_iter();
        let mut folders = folders.filter_map(resolved);
        folders.any(|folder| place.starts_with(&folder) && folder.starts_with(shared))
    }
}
