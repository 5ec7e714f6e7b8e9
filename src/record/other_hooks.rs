//! Giving a turn what the agent's other hooks, such as a formatter, do to its files.

use super::expected::versions;
use super::formatting::{characters_changed, differs_only_in_layout};
use crate::attribution::{Claimant, Expected, Run, rule};
use crate::log::{Aftermath, OpenCall};
use crate::model::{Activity, Change, Sighting};
use crate::transaction::Reader;

/// The changes among `sightings` that such hooks have made. With `turn_ends`, the turn's end has been
/// reported, and is not in the log yet.
pub fn changes(reader: Reader, sightings: &[Sighting], turn_ends: bool) -> Vec<Change> {
    let calls = &reader.state.calls;
    let aftermath = &calls.aftermath;
    let Some(call) = &aftermath.call else {
        return Vec::new();
    };
    let now = reader.disk().now();
    let may_be_theirs = |sighting: &&Sighting| {
        let Sighting {
            path,
            before,
            after,
            changed_at,
            ..
        } = sighting;
        let is_in_time =
            aftermath.covers(*changed_at) || (turn_ends && Aftermath::is_near(now, *changed_at));
        let is_edit = before.is_file() && after.is_file() && before.content() != after.content();
        is_in_time
            && is_edit
            && aftermath.files.contains(path)
            && !calls.open.iter().any(|call| call.begin.may_change(path))
    };
    let of_call = |sighting: &Sighting| Change {
        turn: Some(call.begin.turn),
        call: Some(call.seq()),
        ..Change::sighted(sighting.clone())
    };
    let mut changes: Vec<Change> = sightings
        .iter()
        .filter(may_be_theirs)
        .map(of_call)
        .collect();
    if changes.is_empty() {
        return changes;
    }

    // What the processes write says little while a job may be reacting to the person's saves.
    for change in changes.iter_mut().filter(|_| !calls.jobs.is_empty()) {
        change
            .activity
            .take_if(|activity| *activity == Activity::Writing);
    }
    let began = call.begin.began.nanos();
    let writing = reader
        .monitor
        .with_samples(|samples| samples.file_writes_since(began));
    let hooks = Claimant {
        call,
        run: Run::Hooks,
        writing,
    };
    let expects =
        |_: &OpenCall, change: &Change| is_formatting(reader, change).then_some(Expected::Output);
    rule(&[hooks], &mut changes, &expects);
    changes.retain(|change| change.call.is_some());
    changes
}

/// Whether a change is a formatter's, going by its text. No formatter is known to run, so more than
/// layout counts only if the agent's processes wrote just then.
fn is_formatting(reader: Reader, change: &Change) -> bool {
    let was_writing = change.activity == Some(Activity::Writing);
    versions(reader, change).is_some_and(|(old, new)| {
        differs_only_in_layout(&old, &new) || (was_writing && characters_changed(&old, &new) == 0)
    })
}
