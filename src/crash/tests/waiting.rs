//! What the person saves while a call awaits approval, where no file event tells of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::looking::with_other_files;
use super::stories::{rig_after, write};
use crate::crash::files::{Edit, Name, differing};
use crate::crash::setup::{MAIN, ROOT, files, open};
use crate::disk::sim::{Events, Sim};
use crate::{Call, End, Json, OutcomeStatus, ToolKind, Undo};

fn after_a_while(sim: &Sim, edits: &[Edit]) {
    sim.wait(Duration::from_secs(3));
    for edit in edits {
        edit.apply(&sim.bystander(), Path::new(ROOT), 1).unwrap();
    }
    sim.wait(Duration::from_millis(1));
}

fn shell(command: &str) -> Call {
    let arguments = Json::of(&serde_json::json!({"command": command})).unwrap();
    Call::new("1", "bash")
        .kind(ToolKind::Shell)
        .arguments(arguments)
        .folder(ROOT)
}

#[test]
fn undo_returns_to_the_save_or_asks() {
    let edit = || Call::new("1", "edit").kind(ToolKind::Edit).path("a");
    let timed = || End::new("1").duration(Duration::from_millis(5));
    let removals = [Edit::Remove(Name("a")), Edit::Remove(Name("d"))];
    let saves = [write("a", 5), write("d/e/a", 6), write("d/mine", 7)];
    let rewrite = [write("a", 2)];
    for events in [None, Some(Events::Late(BTreeMap::new()))] {
        for (call, saves, work, end, asks) in [
            (
                shell("rm -r a d"),
                &saves[..],
                &removals[..],
                timed(),
                false,
            ),
            (edit(), &saves[..1], &rewrite, timed(), false),
            (edit(), &saves[..1], &rewrite, End::new("1"), true),
        ] {
            let sim = rig_after(&[]).sim;
            if let Some(events) = events.clone() {
                sim.set_events(events);
            }
            let session = open(&sim.spawn(), MAIN).unwrap();
            session.begin_turn("work").unwrap();
            session.begin_call(call).unwrap();
            after_a_while(&sim, saves);
            let wanted = files(&sim);
            session.look_for_saves();
            after_a_while(&sim, work);
            session.end_call(end).unwrap();
            let outcome = session.undo(Undo::last_turn()).unwrap();
            assert_eq!(outcome.status == OutcomeStatus::Conflict, asks);
            let different = differing(&wanted, &files(&sim));
            assert_eq!(different.is_empty(), !asks, "{different:?}");
        }
    }
}

#[test]
fn a_look_at_a_large_target_is_bounded() {
    let sim = with_other_files(1000);
    let session = open(&sim.spawn(), MAIN).unwrap();
    session.begin_turn("work").unwrap();
    sim.wait(Duration::from_secs(3));
    session.begin_call(shell("rm -r *")).unwrap();
    let before = sim.calls_made();
    session.look_for_saves();
    let calls = sim.calls_made() - before;
    assert!((64..200).contains(&calls), "{calls}");
}

#[test]
fn without_events_a_save_is_stored_although_the_command_does_not_name_its_file() {
    let sim = rig_after(&[]).sim;
    let session = open(&sim.spawn(), MAIN).unwrap();
    session.begin_turn("work").unwrap();
    session.begin_call(shell("./tool")).unwrap();
    after_a_while(&sim, &[write("d/e/a", 5)]);
    let wanted = files(&sim);
    session.look_for_saves();
    after_a_while(&sim, &[write("d/e/a", 2)]);
    let end = End::new("1").duration(Duration::from_millis(5));
    session.end_call(end).unwrap();
    session.undo(Undo::last_turn()).unwrap();
    assert!(differing(&wanted, &files(&sim)).is_empty());
}
