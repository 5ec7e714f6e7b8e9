//! What turnback's own writes have left changed, which a model must be told of.

use std::collections::BTreeMap;

use super::selection::NetChanges;
use crate::error::Result;
use crate::git::net_changes;
use crate::log::event::{Body, Event};
use crate::log::outside::shown;
use crate::log::{Log, Place, Turn};
use crate::model::{AbsPath, Change, GitChange, Millis, RelPath};
use crate::protocol::rewind::FileChange;

/// The files put back between the previous prompt and this turn.
pub fn put_back_before(log: &Log, turn: &Turn) -> Result<Vec<String>> {
    match turn.writes_since {
        Some(prompt) => put_back(log, prompt, |event| event.seq < turn.place.seq),
        None => Ok(Vec::new()),
    }
}

/// The files put back between two times.
pub fn put_back_between(log: &Log, since: Millis, until: Millis) -> Result<Vec<String>> {
    let newest = log.events_at(log.state().own_writes.last)?.pop();
    if newest.is_none_or(|write| write.time < since) {
        return Ok(Vec::new());
    }
    let under_way = log.state().turns.iter().rfind(|turn| turn.time < since);
    let start = under_way.map_or(Place::START, |turn| turn.place);
    put_back(log, start, |event| (since..=until).contains(&event.time))
}

/// The paths that turnback's writes have left changed, in the events that `counts` accepts.
fn put_back(log: &Log, start: Place, counts: impl Fn(&Event) -> bool) -> Result<Vec<String>> {
    let mut net = NetChanges::default();
    let (mut outside, mut root) = (NetChanges::default(), AbsPath::default());
    let mut in_git: BTreeMap<RelPath, Vec<GitChange>> = BTreeMap::new();
    log.each_event(start, |event| match event.body {
        _ if !counts(&event) => {}
        Body::Written(written) => written.changes.iter().for_each(|change| net.add(change)),
        Body::Applied(applied) => {
            if let Some(written) = &applied.outside {
                written
                    .changes
                    .iter()
                    .for_each(|change| outside.add(change));
                root = written.root.clone();
            }
            for (top, changes) in applied.git {
                in_git.entry(top.join(b".git")).or_default().extend(changes);
            }
        }
        _ => {}
    })?;
    in_git.retain(|_, changes| !net_changes(changes).is_empty());
    let files = net.files().into_iter().map(|file| file.path);
    let is_changed_file = |change: &&Change| {
        FileChange::of_file(&change.path, &change.before, &change.after).is_some()
    };
    let others = outside
        .changes()
        .filter(is_changed_file)
        .map(|change| shown(&root, &change.path));
    Ok(in_git
        .keys()
        .map(RelPath::to_string)
        .chain(files)
        .chain(others)
        .collect())
}
