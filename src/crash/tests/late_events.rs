//! Histories whose file events are late, merged or dropped, against the same with whole sweeps.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use arbitrary::{Result, Unstructured};

use super::looking::with_other_files;
use super::seeded::noise;
use super::stories::{rig_after, write};
use crate::crash::files::{Edit, Name, differing};
use crate::crash::setup::{MAIN, ROOT, files, open};
use crate::disk::Disk;
use crate::disk::sim::{Events, Sim};
use crate::model::RelPath;
use crate::model::samples::path;
use crate::{Call, OnConflict, Session, Undo};

/// Files that only the person touches.
const THEIRS: [&str; 2] = ["mine", "own/mine"];

struct Run {
    sim: Sim,
    session: Session,
    /// The events that are under way.
    pending: Vec<RelPath>,
    edits: u64,
    /// What each undo said, and which paths it changed.
    undos: Vec<String>,
}

impl Run {
    fn apply(&mut self, edit: Edit) {
        let before = files(&self.sim);
        self.edits += 1;
        // An edit of what is not there does nothing.
        let _ = edit.apply(&self.sim.bystander(), Path::new(ROOT), self.edits);
        self.pending.extend(differing(&before, &files(&self.sim)));
        self.sim.wait(Duration::from_millis(1));
    }

    fn deliver_all(&mut self) {
        for path in self.pending.drain(..) {
            self.sim.deliver_event(path);
        }
    }

    fn undo(&mut self) {
        let before = files(&self.sim);
        let undo = Undo::last_turn().on_conflict(OnConflict::Keep);
        let outcome = self.session.undo(undo).unwrap();
        let changed = differing(&before, &files(&self.sim));
        let conflicts: Vec<_> = outcome
            .conflicts
            .iter()
            .map(|conflict| &conflict.path)
            .collect();
        let status = outcome.status;
        self.undos
            .push(format!("{status:?} {changed:?} {conflicts:?}"));
    }
}

/// An edit inside the workspace. Half of them write in place, which only an event tells.
fn any_edit(input: &mut Unstructured) -> Result<Edit> {
    Ok(match (input.arbitrary()?, input.arbitrary()?) {
        (true, _) | (_, Edit::RemoveRoot | Edit::Enlarge(_) | Edit::FlipMode(Name(""))) => write(
            input.choose(&["a", "d/a", "d/e/a"])?,
            input.int_in_range(0..=7)?,
        ),
        (false, edit) => edit,
    })
}

fn play(seed: u64, events: Option<Events>) -> Result<Run> {
    let bytes = noise(seed, 2000);
    let input = &mut Unstructured::new(&bytes);
    let sim = rig_after(&[]).sim;
    if let Some(events) = events {
        sim.set_events(events);
    }
    let mut run = Run {
        session: open(&sim.spawn(), MAIN).unwrap(),
        sim,
        pending: Vec::new(),
        edits: 0,
        undos: Vec::new(),
    };
    let mut last_end = None;
    for _ in 0..2 {
        run.session.begin_turn("work").unwrap();
        // No thread records a late event here, so a save on top of such a write would hide it.
        let mut has_unseen_write = false;
        for _ in 0..6 {
            run.sim.wait(Duration::from_secs(*input.choose(&[0, 3])?));
            let act = input.int_in_range(0..=5)?;
            // A save just after a command is asked about, which has a test of its own.
            let now = run.sim.bystander().now();
            if act >= 3 && last_end.is_some_and(|end| now.since(end) < Duration::from_secs(3)) {
                run.sim.wait(Duration::from_secs(3));
            }
            match act {
                0..3 => {
                    run.session.begin_call(Call::new("1", "tool")).unwrap();
                    run.apply(any_edit(input)?);
                    run.apply(any_edit(input)?);
                    has_unseen_write = input.ratio(2, 3)?;
                    if !has_unseen_write {
                        run.deliver_all();
                    }
                    run.session.end_call("1").unwrap();
                    last_end = Some(run.sim.bystander().now());
                }
                3 => {
                    let Name(name) = input.arbitrary()?;
                    run.session
                        .begin_call(Call::new("1", "edit").path(name))
                        .unwrap();
                    run.apply(write(name, 2));
                    run.apply(write(input.choose(&THEIRS)?, 1));
                    run.session.end_call("1").unwrap();
                }
                _ if !has_unseen_write => run.apply(any_edit(input)?),
                4 => run.apply(write(input.choose(&THEIRS)?, 3)),
                _ => run.apply(Edit::Remove(Name(input.choose(&THEIRS)?))),
            }
            match input.int_in_range(0..=2)? {
                0 => run.deliver_all(),
                1 => run.pending.clear(),
                _ => {}
            }
        }
        if input.arbitrary()? {
            run.session.end_turn().unwrap();
        }
    }
    run.undo();
    run.undo();
    Ok(run)
}

#[test]
fn undo_does_the_same_as_with_whole_sweeps() {
    for seed in 0..50 {
        let swept = play(seed, Some(Events::Overflowing)).unwrap();
        for events in [Some(Events::Late(BTreeMap::new())), None] {
            let context = format!("seed {seed}, with events: {}", events.is_some());
            let run = play(seed, events).unwrap();
            assert_eq!(run.undos, swept.undos, "{context}");
            let different = differing(&files(&run.sim), &files(&swept.sim));
            assert!(different.is_empty(), "{context}: {different:?}");
        }
    }
}

#[test]
fn the_look_after_a_command_leaves_out_the_quiet_folders_unless_many_events_came() {
    for (more_events, is_sweep) in [(0, false), (300, true)] {
        let sim = with_other_files(1000);
        sim.set_events(Events::Late(BTreeMap::new()));
        let session = open(&sim.spawn(), MAIN).unwrap();
        session.begin_turn("work").unwrap();
        session.begin_call(Call::new("1", "tool")).unwrap();
        for edit in [
            write("d/e/a", 1),
            write("d/new", 1),
            Edit::Remove(Name("a")),
        ] {
            edit.apply(&sim.bystander(), Path::new(ROOT), 1).unwrap();
        }
        sim.deliver_event(path("d/e/a"));
        for number in 0..more_events {
            sim.deliver_event(path(&format!("gone{number}")));
        }
        let before = sim.calls_made();
        let ended = session.end_call("1").unwrap();
        assert_eq!(ended.changed, ["a", "d/e/a", "d/new"]);
        assert_eq!(sim.calls_made() - before > 1000, is_sweep);
    }
}

#[test]
fn a_save_that_may_hide_a_write_whose_event_is_late_is_asked_about() {
    for (is_late, seconds_later, asks) in [(true, 1, true), (true, 3, false), (false, 1, false)] {
        let sim = with_other_files(0);
        if is_late {
            sim.set_events(Events::Late(BTreeMap::new()));
        }
        let save = |version| {
            let edit = write("d/e/a", version);
            edit.apply(&sim.bystander(), Path::new(ROOT), version.into())
                .unwrap();
        };
        let session = open(&sim.spawn(), MAIN).unwrap();
        session.begin_turn("work").unwrap();
        session.begin_call(Call::new("1", "tool")).unwrap();
        sim.wait(Duration::from_millis(5));
        if asks {
            save(1);
        }
        session.end_call("1").unwrap();
        sim.wait(Duration::from_secs(seconds_later));
        save(2);
        let before = files(&sim);
        let outcome = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(outcome.conflicts.len(), usize::from(asks), "{outcome:?}");
        assert!(differing(&before, &files(&sim)).is_empty());
    }
}
