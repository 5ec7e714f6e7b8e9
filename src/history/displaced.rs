//! The person's versions that were replaced during calls, and that an operation does not bring back.

use std::collections::{BTreeMap, HashSet};

use crate::error::Result;
use crate::log::event::Body;
use crate::log::{Log, Place};
use crate::model::{Change, Entry, RelPath, Step};

/// What has happened at one path.
#[derive(Default)]
struct PathHistory {
    /// Each series of changes during calls, summed up as one.
    runs: Vec<Run>,
    /// The latest change was the agent's, so what it left is no version of the person's.
    is_agents: bool,
    latest: Entry,
}

struct Run {
    change: Change,
    is_taken_back: bool,
}

impl PathHistory {
    fn observe(&mut self, change: &Change) {
        let was_during_call = change.call.is_some() || change.verdict.is_some();
        match self.runs.last_mut() {
            _ if !was_during_call => {}
            Some(run) if self.is_agents => run.change.after.clone_from(&change.after),
            _ => self.runs.push(Run {
                change: change.clone(),
                is_taken_back: false,
            }),
        }
        self.is_agents = change.call.is_some();
        self.latest.clone_from(&change.after);
    }

    /// Notes a write of turnback's. That of a redo returns the path to what a run left.
    fn write(&mut self, new: &Entry) {
        for run in &mut self.runs {
            run.is_taken_back = run.change.after.content() != new.content();
        }
        self.is_agents = false;
        self.latest.clone_from(new);
    }
}

/// The changes from `start` on that have replaced or removed a file of the person's during a call,
/// and that still stand once the `steps` are taken. What the person did between calls was meant.
pub fn displaced(log: &Log, start: Place, steps: &[Step]) -> Result<Vec<Change>> {
    let mut paths: BTreeMap<RelPath, PathHistory> = BTreeMap::new();
    log.each_event(start, |event| {
        for change in event.changes() {
            let history = paths.entry(change.path.clone()).or_default();
            match event.body {
                Body::Written(_) => history.write(&change.after),
                _ => history.observe(change),
            }
        }
    })?;
    for step in steps {
        paths.entry(step.path.clone()).or_default().write(&step.new);
    }

    let contents = paths.values().filter_map(|path| path.latest.content());
    let on_disk: HashSet<_> = contents.map(|content| content.id).collect();
    let is_gone = |Change { before, after, .. }: &Change| {
        let content = before.content().filter(|&it| Some(it) != after.content());
        content.is_some_and(|content| !on_disk.contains(&content.id))
    };
    let runs = paths.into_values().flat_map(|path| path.runs);
    let standing = runs.filter(|run| !run.is_taken_back).map(|run| run.change);
    Ok(standing.filter(is_gone).collect())
}
