//! Calls that look at only a part of the workspace.

use std::path::Path;
use std::time::Duration;

use super::stories::{rig_after, write};
use crate::crash::files::{Edit, Name, differing};
use crate::crash::setup::{MAIN, ROOT, files, open};
use crate::disk::sim::Sim;
use crate::disk::{Access, Disk};
use crate::{Call, OutcomeStatus, Session, Undo};

fn apply(sim: &Sim, edits: &[Edit]) {
    let disk = sim.bystander();
    for edit in edits {
        sim.wait(Duration::from_millis(1));
        let stamp = disk.now().bits() / 1000 % 100_000_000;
        // An edit of what is not there does nothing.
        let _ = edit.apply(&disk, Path::new(ROOT), stamp);
    }
    sim.wait(Duration::from_millis(1));
}

/// Runs a call in which `edits` happen, with a session from `session` for each of its ends.
fn run(sim: &Sim, session: &dyn Fn() -> Session, call: Call, edits: &[Edit]) {
    let id = call.id().to_owned();
    session().begin_call(call.detached(true)).unwrap();
    apply(sim, edits);
    session().end_call(id.as_str()).unwrap();
}

/// A disk with `count` more files, which no call touches.
pub fn with_other_files(count: usize) -> Sim {
    let sim = rig_after(&[]).sim;
    let (disk, folder) = (sim.bystander(), Path::new(ROOT).join("d/other"));
    disk.make_folder(&folder).unwrap();
    for number in 0..count {
        let path = folder.join(number.to_string());
        disk.open(&path, Access::Create).unwrap();
    }
    sim.wait(Duration::from_secs(5));
    sim
}

#[test]
fn an_edit_costs_the_same_however_many_files_there_are() {
    let calls_made = |other_files| {
        let sim = with_other_files(other_files);
        let session = open(&sim.spawn(), MAIN).unwrap();
        session.begin_turn("work").unwrap();
        let before = sim.calls_made();
        for name in ["a", "d/a", "d/new/b"] {
            run(
                &sim,
                &|| session.clone(),
                Call::edit(name),
                &[write(name, 1)],
            );
        }
        sim.calls_made() - before
    };
    assert_eq!(calls_made(500), calls_made(1));
}

#[test]
fn an_edit_needs_no_sweep_in_a_process_that_ends_with_it() {
    let sim = with_other_files(2000);
    let session = || {
        let options = crate::Options::new().home(crate::crash::setup::home(&sim.spawn()));
        options.watch(false).open(ROOT, MAIN).unwrap()
    };
    session().begin_turn("work").unwrap();
    let before = sim.calls_made();
    run(&sim, &session, Call::edit("d/a"), &[write("d/a", 1)]);
    let calls = sim.calls_made() - before;
    assert!(calls < 1000, "{calls}");
}

#[test]
fn what_the_person_does_during_an_edit_stays_theirs() {
    for (theirs, changed) in [
        (write("d/a", 1), "d/a"),
        (write("b", 1), "b"),
        (Edit::Remove(Name("d/a")), "d/a"),
    ] {
        let sim = rig_after(&[]).sim;
        let session = open(&sim.spawn(), MAIN).unwrap();
        let start = files(&sim);
        session.begin_turn("work").unwrap();
        let same = || session.clone();
        run(&sim, &same, Call::edit("a"), &[write("a", 1), theirs]);
        run(&sim, &same, Call::shell("./tool"), &[write("d/b", 1)]);
        let undone = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(undone.status, OutcomeStatus::Done);
        let left = differing(&start, &files(&sim));
        assert_eq!(
            left.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [changed]
        );
    }
}
