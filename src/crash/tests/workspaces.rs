//! Histories in which a turn spans two workspaces.

use super::stories::{Story, UNDO, act, rig_after, write};
use crate::OnConflict::Fail;
use crate::crash::files::{Edit, Name};
use crate::crash::history::{Action, Step};
use crate::crash::setup::files;

fn start() -> Vec<Step> {
    vec![
        Step::EditSecond(write("a", 0)),
        Step::EditSecond(write("b", 0)),
        Step::Wait(3),
    ]
}

/// A turn whose call runs in the second workspace, and makes these edits in the first.
fn turn_in_both(in_first: &[Edit]) -> Vec<Step> {
    let mut steps = start();
    steps.extend([Action::BeginTurn, Action::BeginCallInSecond].map(act));
    steps.extend(in_first.iter().copied().map(Step::Edit));
    steps.extend([write("a", 1), Edit::Remove(Name("b"))].map(Step::EditSecond));
    steps.push(act(Action::EndCall));
    steps
}

pub fn stories() -> Vec<Story> {
    let in_both = turn_in_both(&[write("a", 1)]);
    let undone = [in_both.clone(), vec![act(UNDO)]].concat();
    let merging = [turn_in_both(&[]), vec![Step::EditSecond(write("a", 7))]].concat();
    let begun = [start(), vec![act(Action::BeginTurn)]].concat();
    vec![
        (
            "call begin in two workspaces",
            begun,
            Action::BeginCallInSecond,
        ),
        ("undo in two workspaces", in_both, UNDO),
        (
            "merging undo in the second of two workspaces",
            merging,
            UNDO,
        ),
        ("redo in two workspaces", undone, Action::Redo(Fail)),
    ]
}

#[test]
fn the_swept_undo_and_redo_write_in_both_workspaces() {
    let mut rig = rig_after(&turn_in_both(&[write("a", 1)]));
    let (before, after) = (files(&rig_after(&start()).sim), files(&rig.sim));
    rig.run(&act(UNDO)).unwrap();
    assert_eq!(files(&rig.sim), before);
    rig.run(&act(Action::Redo(Fail))).unwrap();
    assert_eq!(files(&rig.sim), after);
}
