//! Putting the stash back.
//!
//! Its value has a line for each entry, oldest first, which starts with the entry's commit. Git keeps
//! that list as the reflog of `refs/stash`, and has the ref itself name the newest entry.

use std::fmt::Write;

use crate::model::GitChange;

/// The stash `now`, with `change` taken back. Returns `None` if that leaves it empty.
///
/// An entry that the change made goes, and one that it dropped returns to its place among the older
/// ones. Entries that were made since stay.
pub fn put_back(change: &GitChange, now: Option<&str>) -> Option<String> {
    let (before, after) = (
        entries(change.before.as_deref()),
        entries(change.after.as_deref()),
    );
    let mut list = entries(now);
    list.retain(|entry| before.contains(entry) || !after.contains(entry));
    let mut next_place = 0;
    for entry in before {
        if let Some(place) = list.iter().position(|listed| *listed == entry) {
            next_place = place + 1;
        } else if !after.contains(&entry) {
            list.insert(next_place, entry);
            next_place += 1;
        }
    }
    (!list.is_empty()).then(|| list.concat())
}

fn entries(value: Option<&str>) -> Vec<&str> {
    value.unwrap_or_default().split_inclusive('\n').collect()
}

/// The commit of each entry, oldest first. It serves for any value whose lines start with one.
pub fn commits(value: Option<&str>) -> impl Iterator<Item = &str> {
    let lines = value.unwrap_or_default().lines();
    lines.filter_map(|line| line.split(' ').next())
}

/// The text of the reflog that holds these entries. `no_object` is the name that stands for none.
pub fn reflog(value: &str, no_object: &str) -> String {
    let previous = std::iter::once(no_object).chain(commits(Some(value)));
    let mut log = String::new();
    for (previous, entry) in previous.zip(entries(Some(value))) {
        let _ = write!(log, "{previous} {entry}");
    }
    log
}
