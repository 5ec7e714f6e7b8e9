//! Particular histories with renames.

use super::stories::{Story, UNDO, act, kill, rig_after, turn, write};
use crate::OnConflict::{Fail, Overwrite};
use crate::crash::files::{Edit, Name, SECRET};
use crate::crash::history::{Action, Crash, Step};
use crate::crash::oracle::View;
use crate::crash::setup::files;

fn rename(from: &'static str, to: &'static str) -> Edit {
    Edit::Move(Name(from), Name(to))
}

fn with_a_secret(steps: Vec<Step>) -> Vec<Step> {
    [
        vec![Step::Edit(Edit::Write(SECRET, 0)), Step::Wait(3)],
        steps,
    ]
    .concat()
}

/// A folder with an ignored file moves into a new one. Then a file in it is edited, and another is
/// moved out of it, over a third.
fn moving_house() -> Vec<Step> {
    with_a_secret(turn(&[
        rename("d", "n/m"),
        write("n/m/a", 1),
        rename("n/m/e/a", "a"),
    ]))
}

pub fn stories() -> Vec<Story> {
    let swap = [rename("a", "b"), rename("d/a", "a"), rename("b", "d/a")];
    let out_of_a_removed_folder = [rename(SECRET.0, "b"), Edit::Remove(Name("d"))];
    let undone = [moving_house(), vec![act(UNDO)]].concat();
    let edited_since = [
        turn(&[rename("a", "n/m")]),
        vec![Step::Edit(write("n/m", 1))],
    ]
    .concat();
    vec![
        ("undo of renames", moving_house(), UNDO),
        ("redo of renames", undone, Action::Redo(Fail)),
        (
            "merge of an edit into the old name",
            edited_since,
            Action::Undo(0, Overwrite),
        ),
        ("undo of a swap", turn(&swap), UNDO),
        ("undo of another case", turn(&[rename("a", "A")]), UNDO),
        (
            "undo of a moved ignored file",
            with_a_secret(turn(&out_of_a_removed_folder)),
            UNDO,
        ),
    ]
}

#[test]
fn the_swept_undos_bring_the_ignored_file_back() {
    for (name, steps, _) in stories().iter().filter(|story| story.0.starts_with("undo")) {
        let before = steps
            .iter()
            .take_while(|step| !matches!(step, Step::Act(..)));
        let original = files(&rig_after(&before.cloned().collect::<Vec<_>>()).sim);
        let mut rig = rig_after(steps);
        rig.run(&act(UNDO)).unwrap();
        assert_eq!(files(&rig.sim), original, "{name}");
    }
}

#[test]
fn nothing_moved_is_lost_if_the_person_works_before_the_recovery() {
    let edits = [
        write("d", 0),
        write("d/a", 2),
        write("n/m/a", 2),
        Edit::Remove(Name("n")),
        Edit::FlipMode(Name("")),
    ];
    let start = rig_after(&moving_house());
    for edit in edits {
        for after in 0..32 {
            let crash = Crash {
                injection: kill(after, None),
                edit: Some(edit),
                in_recovery: Vec::new(),
            };
            let mut rig = start.fork();
            let result = rig.run(&Step::Crash(false, UNDO, crash));
            assert_eq!(result, Ok(()), "{edit:?} after {after}");
            let warnings = View::of(&rig.sim).unwrap().status.warnings;
            assert!(!warnings.concat().contains("-moving-"), "{warnings:?}");
        }
    }
}
