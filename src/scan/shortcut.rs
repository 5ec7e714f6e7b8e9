//! The shortcut for a folder in which nothing has changed.
//!
//! One fingerprint covers the rules, the folder's stat, what the log says it holds, and the stat of
//! each entry. While it matches the stat cache, no entry needs a closer look. A sweep caches it
//! only after it has looked at every entry in full and found each one as known.

use super::ignore_rules::IgnoreRules;
use super::stat_cache::shortcut_key;
use super::sweep::{Finding, OpenFolder, Sweep};
use crate::disk::Folder;
use crate::model::hash::combine;
use crate::model::listing::Child;
use crate::model::{Entry, RelPath, Stat};

/// The part of an entry whose stat does not count.
pub const ANY_STAT: u64 = 1;
/// In the cache, this says that the shortcut is not worth trying.
const NO_SHORTCUT: u64 = 0;

/// An entry's part of the fingerprint. A recorded folder is entered anyway, so only its kind
/// counts.
pub fn part(known: &Entry, stat: &Stat) -> u64 {
    if known.is_folder() && stat.is_folder() && !stat.is_placeholder {
        ANY_STAT
    } else {
        stat.fingerprint()
    }
}

/// If nothing in the folder has changed, returns its subfolders, which must still be entered.
pub fn try_take<'c>(
    sweep: &Sweep,
    path: &RelPath,
    handle: &dyn Folder,
    stat: &Stat,
    ignore_rules: &IgnoreRules,
    children: &'c [Child],
) -> Option<Vec<(&'c Child<'c>, Stat)>> {
    let cached = sweep
        .cache
        .get(shortcut_key(stat))
        .filter(|&cached| cached != NO_SHORTCUT)?;
    // Each child's part, and a subfolder's stat. The box keeps the list small for plain files.
    let examine = |(name, known): &Child| {
        if known.is_unfollowed() {
            return Some((ANY_STAT, None));
        }
        let stat = handle.stat(name).ok()??;
        Some((
            part(known, &stat),
            known.is_folder().then(|| Box::new(stat)),
        ))
    };
    let mut parts = 0;
    let mut subfolders = Vec::new();
    for (child, examined) in children.iter().zip(sweep.disk.map(children, 256, examine)) {
        let (part, subfolder) = examined?;
        parts = combine([parts, part]);
        subfolders.extend(subfolder.map(|stat| (child, *stat)));
    }
    (fingerprint(sweep, path, stat, ignore_rules, parts) == cached).then_some(subfolders)
}

/// After a full look at a folder, lets later sweeps take the shortcut, or stops them trying.
pub fn update(sweep: &Sweep, folder: &OpenFolder, findings: &[Finding]) {
    let key = shortcut_key(&folder.stat);
    let parts = findings.iter().try_fold(0, |parts, finding| {
        Some(combine([parts, finding.shortcut_part?]))
    });
    if let Some(parts) = parts
        && !folder.stat.is_recent(sweep.now)
    {
        sweep.cache_value(
            key,
            fingerprint(sweep, folder.path, &folder.stat, folder.ignore_rules, parts),
        );
    } else if sweep.cache.get(key).is_some() {
        sweep.cache_value(key, NO_SHORTCUT);
    }
}

fn fingerprint(
    sweep: &Sweep,
    path: &RelPath,
    stat: &Stat,
    ignore_rules: &IgnoreRules,
    parts: u64,
) -> u64 {
    combine([
        ignore_rules.fingerprint,
        stat.fingerprint(),
        sweep.tree.fingerprint(path),
        parts,
    ])
}
