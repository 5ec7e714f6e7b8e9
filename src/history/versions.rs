//! The history of some paths, whoever changed them.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use crate::error::{Error, Remedy, Result};
use crate::log::event::{Body, Event};
use crate::log::{Log, Place, State};
use crate::model::{Change, Entry, EventSeq, RelPath, TurnSeq, shorten};
use crate::protocol::review::{Author, Version};
use crate::protocol::rewind::{Action, FileChange};

const MAX_PROMPT: usize = 200;
/// How far back another session's record of the same state is looked for.
const VERSIONS_COMPARED: usize = 64;

/// A version, with the states that it leads from and to.
pub struct Transition {
    pub version: Version,
    before: Entry,
    after: Entry,
}

/// Every change at or below `path`, oldest first.
pub fn versions(log: &Log, path: &RelPath) -> Result<Vec<Transition>> {
    let mut found: Vec<Transition> = Vec::new();
    let mut prompts: HashMap<TurnSeq, String> = HashMap::new();
    let mut writer_of_turn = Author::Revert;
    let mut reverted_by_turn = None;
    log.each_event(Place::START, |event| {
        match &event.body {
            Body::Message(message) if message.starts_turn() => {
                prompts.insert(event.seq.as_turn(), shorten(&message.text(), MAX_PROMPT));
                writer_of_turn =
                    Author::deserialize(&message.data["source"]["by"]).unwrap_or(Author::Revert);
                reverted_by_turn = message.data["source"]["reverts"].as_u64();
            }
            // What a redo wrote is logged just ahead of it, and has been taken for an undo's.
            Body::Restore(_) => {
                let is_its_write = |version: &&mut Version| {
                    version.seq + 1 == event.seq.0 && version.by == Author::Undo
                };
                let newest_first = found.iter_mut().rev().map(|found| &mut found.version);
                for version in newest_first.take_while(is_its_write) {
                    version.by = Author::Redo;
                }
            }
            _ => {}
        }
        for (change, action, is_folder) in worth_listing(&event, path) {
            let by = match (&event.body, change.turn) {
                (Body::Written(_), None) => Author::Undo,
                (Body::Written(_), Some(_)) => writer_of_turn,
                (_, Some(_)) => Author::Agent,
                (_, None) => Author::Person,
            };
            let version = Version {
                session: log.session_id().into(),
                seq: event.seq.0,
                time: event.time.0,
                path: change.path.to_string(),
                is_folder,
                action,
                by,
                reverts: reverted_by_turn.filter(|_| by == Author::Revert),
                turn: change.turn.map(|turn| turn.0),
                prompt: change.turn.and_then(|turn| prompts.get(&turn).cloned()),
                size_before: change.before.content().map(|content| content.size),
                size_after: change.after.content().map(|content| content.size),
            };
            found.push(Transition {
                version,
                before: change.before.clone(),
                after: change.after.clone(),
            });
        }
    })?;
    Ok(found)
}

/// Each change with its action, and whether it is to a folder. That a folder comes or goes with its
/// contents needs no saying.
fn worth_listing<'a>(event: &'a Event, top: &RelPath) -> Vec<(&'a Change, Action, bool)> {
    let changes = || {
        event
            .changes()
            .iter()
            .filter(|change| top.covers(&change.path))
    };
    let parents: HashSet<RelPath> = changes().map(|change| change.path.parent()).collect();
    let mut listed = Vec::new();
    for change in changes() {
        let Change {
            path,
            before,
            after,
            ..
        } = change;
        if let Some(file) = FileChange::of_file(path, before, after) {
            listed.push((change, file.action, false));
        } else if let Some(folder) = FileChange::of_folder(path, before, after)
            && (folder.action == Action::Modify || !parents.contains(path))
        {
            listed.push((change, folder.action, true));
        }
    }
    listed
}

/// Puts the versions of several sessions in one order. To each session, what another one did looks
/// like the person's work, and is listed only once here.
pub fn interleave(sessions: Vec<Vec<Transition>>) -> Vec<Version> {
    let mut all = Vec::new();
    for mut versions in sessions {
        // A session keeps its own order even if the clock was set back.
        let mut latest = i64::MIN;
        all.extend(versions.drain(..).map(|found| {
            latest = latest.max(found.version.time);
            (latest, found)
        }));
    }
    all.sort_by_key(|(time, _)| *time);

    let mut listed: Vec<Transition> = Vec::new();
    let mut by_path: HashMap<String, Vec<usize>> = HashMap::new();
    for (_, next) in all {
        let earlier = by_path.entry(next.version.path.clone()).or_default();
        let is_echo = |&last: &usize| {
            listed[last].version.session != next.version.session
                && listed[last].after.matches(&next.after)
        };
        if let Some(last) = earlier.last().copied().filter(is_echo) {
            let mut recent = earlier.iter().rev().take(VERSIONS_COMPARED);
            if next.version.by == Author::Person
                && recent.any(|&index| listed[index].before.matches(&next.before))
            {
                continue;
            }
            if listed[last].version.by == Author::Person
                && listed[last].before.matches(&next.before)
            {
                listed[last] = next;
                continue;
            }
        }
        earlier.push(listed.len());
        listed.push(next);
    }
    listed.into_iter().map(|found| found.version).collect()
}

/// Fails if the log has no event `seq`.
pub fn require_event(state: &State, seq: EventSeq) -> Result<()> {
    if seq < state.next_seq {
        return Ok(());
    }
    Err(Error::not_recorded(format!("there is no event {seq}")).with_remedy(Remedy::ListVersions))
}

/// For each path at or below `paths` that has changed from the event `seq` on, its first such
/// change. That change's `before` is the path's state just before `seq`.
pub fn first_changes(
    log: &Log,
    seq: EventSeq,
    paths: &[RelPath],
) -> Result<BTreeMap<RelPath, Change>> {
    first_changes_since(log, seq, |path| path.is_in_any(paths).then_some(seq))
}

/// The same, where `since` gives each path that is meant its own event. None is before `earliest`.
pub fn first_changes_since(
    log: &Log,
    earliest: EventSeq,
    since: impl Fn(&RelPath) -> Option<EventSeq>,
) -> Result<BTreeMap<RelPath, Change>> {
    let start = log
        .state()
        .turn_at(earliest)
        .map_or(Place::START, |turn| turn.place);
    let mut firsts = BTreeMap::new();
    log.each_event(start, |event| {
        if !event.counts_from(earliest) {
            return;
        }
        let counts =
            |change: &&Change| since(&change.path).is_some_and(|seq| event.counts_from(seq));
        for change in event.changes().iter().filter(counts) {
            firsts.entry(change.path.clone()).or_insert_with(|| Change {
                caveat: None,
                ..change.clone()
            });
        }
    })?;
    Ok(firsts)
}
