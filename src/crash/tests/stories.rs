//! Particular histories, and the words to write them in.

use std::sync::Arc;

use crate::OnConflict::{Fail, Markers, Overwrite};
use crate::crash::files::{Edit, Found, Name};
use crate::crash::git::Git;
use crate::crash::history::{Action, Crash, Injection, Step};
use crate::crash::oracle::View;
use crate::crash::rig::Rig;
use crate::crash::setup::files;
use crate::disk::sim::{Fault, Survival, Traits};

pub const UNDO: Action = Action::Undo(0, Fail);

pub const UNDO_GIT: Action = Action::UndoGit(0, Fail);

pub fn act(action: Action) -> Step {
    Step::Act(false, action)
}

pub fn write(name: &'static str, line: u8) -> Edit {
    Edit::Write(Name(name), line)
}

pub fn kill(after: u32, cut: Option<Survival>) -> Injection {
    Injection {
        fault: Fault::Kill,
        after,
        cut,
    }
}

/// A turn whose call is still open.
pub fn open_turn(edits: &[Edit]) -> Vec<Step> {
    [act(Action::BeginTurn), act(Action::BeginCall)]
        .into_iter()
        .chain(edits.iter().copied().map(Step::Edit))
        .collect()
}

pub fn turn(edits: &[Edit]) -> Vec<Step> {
    [open_turn(edits), vec![act(Action::EndCall)]].concat()
}

/// An edit, a new nested folder, a folder replaced by a link, and a mode.
pub fn upheaval() -> Vec<Edit> {
    vec![
        write("a", 1),
        write("n/m/a", 0),
        Edit::Link(Name("d/e")),
        Edit::FlipMode(Name("d")),
    ]
}

/// Two steps that make a repository, and then a turn that changes each kind of thing in it.
pub fn git_upheaval() -> Vec<Step> {
    let commands = [
        Git::Commit,
        Git::Rename,
        Git::DropStashes,
        Git::Rebase,
        Git::AddWorktree,
        Git::Configure,
    ];
    let edits = [&[write("g/a", 1)][..], &commands.map(Edit::Git)].concat();
    let start = [Edit::Git(Git::Stash), write("g/a", 0)].map(Step::Edit);
    let mut steps = turn(&edits);
    // Time passes between the call's begin and its edits. Otherwise a coarse clock would date the
    // worktree before the call, and the undo would be refused.
    steps.insert(2, Step::Wait(2));
    [start.into(), steps].concat()
}

/// A turn adds a worktree in the root, and then the person makes the root read-only.
pub fn worktree_in_read_only_folder() -> Vec<Step> {
    let mut steps = turn(&[Edit::Git(Git::AddWorktree)]);
    // As in `git_upheaval`, a coarse clock must date the worktree after the call's begin.
    steps.insert(2, Step::Wait(2));
    steps.insert(0, Step::Edit(Edit::Git(Git::Init)));
    steps.push(Step::Edit(Edit::FlipMode(Name(""))));
    steps
}

pub type Story = (&'static str, Vec<Step>, Action);

/// Each operation that is swept, after the steps that lead to it.
pub fn stories() -> Vec<Story> {
    [
        stories_with_files(),
        stories_with_merges(),
        stories_with_git(),
        stories_that_complete(),
        stories_under_protection(),
        super::background::stories(),
        super::reftable::stories(),
        super::hard_links::stories(),
        super::moves::stories(),
        super::workspaces::stories(),
    ]
    .concat()
}

pub fn protected(steps: Vec<Step>) -> Vec<Step> {
    [vec![Step::Protect], steps].concat()
}

/// An ignored file is overwritten, and a folder outside the root is removed.
pub fn wider_upheaval() -> [Edit; 3] {
    [write("a", 1), write("w.secret", 1), Edit::Outside(None)]
}

fn stories_under_protection() -> Vec<Story> {
    let with_git = |steps| protected([vec![Step::Edit(Edit::Git(Git::Init))], steps].concat());
    let undone = [turn(&wider_upheaval()), vec![act(UNDO)]].concat();
    let merging = [
        turn(&[Edit::Outside(Some(1))]),
        vec![Step::Edit(Edit::Outside(Some(7)))],
    ]
    .concat();
    vec![
        (
            "protected call begin",
            with_git(vec![act(Action::BeginTurn)]),
            Action::BeginCall,
        ),
        (
            "protected call end",
            protected(open_turn(&[Edit::Outside(Some(1)), write("w.secret", 1)])),
            Action::EndCall,
        ),
        ("protected undo", protected(turn(&wider_upheaval())), UNDO),
        ("protected redo", protected(undone), Action::Redo(Fail)),
        ("merging undo outside the root", protected(merging), UNDO),
        (
            "undo of a removed repository",
            with_git(turn(&[Edit::Remove(Name("g"))])),
            UNDO_GIT,
        ),
    ]
}

fn stories_with_git() -> Vec<Story> {
    let after_init = |steps| [vec![Step::Edit(Edit::Git(Git::Init))], steps].concat();
    let commit = [write("g/a", 1), Edit::Git(Git::Commit)];
    vec![
        (
            "call end with git",
            after_init(open_turn(&commit)),
            Action::EndCall,
        ),
        ("undo of a commit", after_init(turn(&commit)), UNDO_GIT),
        (
            "revert of a commit",
            after_init(turn(&commit)),
            Action::RevertGit(0, Fail),
        ),
        ("undo of git", git_upheaval(), UNDO_GIT),
        (
            "undo of a worktree in a read-only folder",
            worktree_in_read_only_folder(),
            UNDO_GIT,
        ),
        (
            "undo from bytes that are not stored",
            [
                [Git::Stash, Git::Configure]
                    .map(Edit::Git)
                    .map(Step::Edit)
                    .into(),
                turn(&[Git::DropStashes, Git::Configure].map(Edit::Git)),
            ]
            .concat(),
            UNDO_GIT,
        ),
        (
            "redo of git",
            [git_upheaval(), vec![act(UNDO_GIT)]].concat(),
            Action::Redo(Fail),
        ),
    ]
}

/// The person's changes are returned too: with the undo, or after it along with git.
fn stories_that_complete() -> Vec<Story> {
    let by_person = [write("a", 7), Edit::Remove(Name("d"))].map(Step::Edit);
    let mixed = [turn(&[write("a", 1)]), by_person.into()].concat();
    let commit = turn(&[write("g/a", 1), Edit::Git(Git::Commit)]);
    let committed = [vec![Step::Edit(Edit::Git(Git::Init))], commit].concat();
    let (also, git) = (Action::UndoAlso(Fail), Action::CompleteGit(Fail));
    let undone = [mixed.clone(), vec![act(UNDO)]].concat();
    let left_in_git = [committed, vec![act(UNDO)]].concat();
    let mut completed = left_in_git.clone();
    completed.extend([Step::Edit(write("a", 7)), act(also), act(git)]);
    vec![
        ("complete undo at once", mixed, also),
        ("completing undo", undone, also),
        ("completing undo in git", left_in_git, git),
        ("redo of a completed undo", completed, Action::Redo(Fail)),
    ]
}

fn stories_with_merges() -> Vec<Story> {
    let after = |steps: Vec<Step>, more: &[Step]| [&steps, more].concat();
    let small = || turn(&[write("a", 1), write("b", 0)]);
    let undone = after(turn(&upheaval()), &[act(UNDO)]);
    vec![
        (
            "merging undo",
            after(small(), &[Step::Edit(write("a", 7))]),
            UNDO,
        ),
        (
            "refused undo",
            after(small(), &[Step::Edit(write("a", 1))]),
            UNDO,
        ),
        (
            "overwriting undo",
            after(small(), &[Step::Edit(write("a", 1))]),
            Action::Undo(0, Overwrite),
        ),
        (
            "undo with markers",
            after(small(), &[Step::Edit(write("a", 1))]),
            Action::Undo(0, Markers),
        ),
        (
            "redo of an earlier turn",
            after(undone, &turn(&[write("a", 7)])),
            Action::BringBack(0, Fail),
        ),
    ]
}

fn stories_with_files() -> Vec<Story> {
    let after = |steps: Vec<Step>, more: &[Step]| [&steps, more].concat();
    let small = || turn(&[write("a", 1), write("b", 0)]);
    let read_only = after(small(), &[Step::Act(true, Action::ReadOnlyCall)]);
    let recase = turn(&[
        Edit::Move(Name("a"), Name("A")),
        Edit::Move(Name("d"), Name("n")),
    ]);
    let flip_root = Edit::FlipMode(Name(""));
    let in_shut_root = after(
        vec![Step::Edit(flip_root)],
        &turn(&[flip_root, write("a", 1), flip_root]),
    );
    let flip = |name| Edit::FlipAttribute(Name(name));
    let attributes = after(
        vec![Step::Edit(flip("d/e")), Step::Edit(flip("d/e/a"))],
        &turn(&[flip("a"), flip("d"), Edit::Remove(Name("d/e"))]),
    );
    let mut unflushed = turn(&upheaval());
    for step in &mut unflushed {
        if let Step::Edit(edit) = step {
            *step = Step::UnflushedEdit(*edit);
        }
    }
    vec![
        ("first snapshot", vec![], Action::BeginTurn),
        ("prepare", vec![], Action::Prepare),
        (
            "borrowed snapshot",
            vec![act(Action::SiblingTurn)],
            Action::BeginTurn,
        ),
        (
            "call begin",
            vec![act(Action::BeginTurn), Step::Edit(write("a", 2))],
            Action::BeginCall,
        ),
        ("call end", open_turn(&upheaval()), Action::EndCall),
        ("turn end", open_turn(&[write("a", 2)]), Action::EndTurn),
        ("append after another process", read_only, Action::Append),
        ("finish", small(), Action::Finish),
        ("undo", turn(&upheaval()), UNDO),
        ("undo of unflushed edits", unflushed, UNDO),
        ("undo of renames", recase, UNDO),
        ("undo of attributes", attributes, UNDO),
        ("undo of a removed root", turn(&[Edit::RemoveRoot]), UNDO),
        (
            "undo of the root's mode",
            turn(&[write("a", 1), flip_root]),
            UNDO,
        ),
        ("undo in a read-only root", in_shut_root, UNDO),
        (
            "redo",
            after(turn(&upheaval()), &[act(UNDO)]),
            Action::Redo(Fail),
        ),
        (
            "revert",
            after(small(), &turn(&[write("a", 7)])),
            Action::Revert(1, Fail),
        ),
        (
            "restore",
            after(
                turn(&[Edit::Remove(Name("d"))]),
                &[Step::Edit(write("d", 0))],
            ),
            Action::Restore(0, Name("d")),
        ),
        (
            "gc",
            after(vec![act(Action::SiblingTurn)], &small()),
            Action::RemoveSibling,
        ),
    ]
}

pub fn rig_after(steps: &[Step]) -> Rig {
    Rig::new(Traits::default(), Arc::default())
        .after(steps)
        .unwrap()
}

fn crash(action: Action, injection: Injection, edit: Option<Edit>) -> Step {
    Step::Crash(
        false,
        action,
        Crash {
            injection,
            edit,
            in_recovery: Vec::new(),
        },
    )
}

#[test]
fn an_object_that_a_killed_process_never_flushed_is_not_relied_on() {
    for after in 0..8 {
        let mut steps = open_turn(&[write("a", 1)]);
        steps.push(crash(Action::EndCall, kill(after, None), None));
        // The same bytes are recorded again, and the undo then deletes their last other copy.
        steps.extend([
            act(Action::EndTurn),
            crash(UNDO, kill(u32::MAX, Some(Survival::Nothing)), None),
        ]);
        let edited = files(&rig_after(&steps[..3]).sim);
        steps.push(act(Action::Redo(Fail)));
        assert_eq!(files(&rig_after(&steps).sim), edited);
    }
}

#[test]
fn a_resident_process_settles_the_undo_of_one_that_was_killed() {
    let original = files(&rig_after(&[]).sim);
    for after in 0..40 {
        let mut steps = turn(&upheaval());
        steps.extend([
            Step::Act(true, Action::Prepare),
            crash(UNDO, kill(after, None), None),
            Step::Act(true, UNDO),
        ]);
        assert_eq!(files(&rig_after(&steps).sim), original);
    }
}

/// The steps up to an undo that is killed with `a` restored and `b` not yet.
pub fn half_an_undo(edit: Option<Edit>) -> Vec<Step> {
    let steps = [
        vec![Step::Edit(write("b", 0))],
        turn(&[write("a", 1), write("b", 1)]),
    ]
    .concat();
    let changes_files = |after: &u32| {
        let mut rig = rig_after(&steps);
        let before = files(&rig.sim);
        rig.interrupt(false, UNDO, kill(*after, None)).unwrap();
        files(&rig.sim).get(&b"a"[..]) != before.get(&b"a"[..])
    };
    let after = (0..99).find(changes_files).unwrap();
    [steps, vec![crash(UNDO, kill(after, None), edit)]].concat()
}

#[test]
fn an_edit_between_the_crash_and_the_recovery_is_left_and_reported() {
    let view = View::of(&rig_after(&half_an_undo(Some(write("a", 8)))).sim).unwrap();
    assert!(matches!(&view.files[&b"a"[..]], Found::File(_, text) if text.ends_with(b"v00004\n")));
    assert_eq!(
        view.status.warnings,
        ["a could not be rolled back after an interruption, and was left as it is"]
    );
    assert!(view.status.active_rewinds.is_empty());
}

#[test]
fn a_folder_made_read_only_before_the_recovery_is_rolled_back_and_stays_so() {
    let edits = [
        write("a", 1),
        write("n/m/a", 0),
        write("d/a", 1),
        Edit::Remove(Name("d/e")),
    ];
    for folder in ["", "d"] {
        let shut = Edit::FlipMode(Name(folder));
        let ends = [turn(&edits), Vec::new()]
            .map(|steps| files(&rig_after(&[steps, vec![Step::Edit(shut)]].concat()).sim));
        for after in 0..40 {
            let found = files(
                &rig_after(
                    &[
                        turn(&edits),
                        vec![crash(UNDO, kill(after, None), Some(shut))],
                    ]
                    .concat(),
                )
                .sim,
            );
            assert!(
                ends.contains(&found),
                "{folder:?}, killed after {after}: {found:?}"
            );
        }
    }
}

#[test]
fn a_name_taken_in_another_form_is_a_conflict() {
    name_is_taken("a", "A");
    name_is_taken("caf\u{e9}", "cafe\u{301}");
}

fn name_is_taken(name: &'static str, other_form: &'static str) {
    let start = vec![Step::Edit(write(name, 5))];
    let steps = [
        start.clone(),
        turn(&[Edit::Move(Name(name), Name("b"))]),
        vec![Step::Edit(write(other_form, 6))],
    ]
    .concat();
    let mut rig = Rig::new(
        Traits {
            folds_names: true,
            ..Traits::default()
        },
        Arc::default(),
    )
    .after(&steps)
    .unwrap();
    let original = files(&rig_after(&start).sim);
    let mine = files(&rig.sim);
    for (action, wanted) in [
        (UNDO, &mine),
        (Action::Undo(0, Overwrite), &original),
        (Action::Redo(Fail), &mine),
    ] {
        rig.run(&act(action)).unwrap();
        assert_eq!(files(&rig.sim), *wanted, "after {action:?}");
    }
}

#[test]
fn where_names_fold_nothing_is_restored_under_an_alias_of_git() {
    let aliases = [".GIT/x", "d/.git./x", "GIT~1/x"];
    let made = Vec::from_iter(aliases.map(|alias| Step::Edit(write(alias, 0))));
    let steps = [made, turn(&aliases.map(|alias| write(alias, 1)))].concat();
    let mut rig = Rig::new(
        Traits {
            folds_names: true,
            ..Traits::default()
        },
        Arc::default(),
    )
    .after(&steps)
    .unwrap();
    let edited = files(&rig.sim);
    rig.run(&act(UNDO)).unwrap();
    assert_eq!(
        (
            files(&rig.sim),
            View::of(&rig.sim).unwrap().status.active_rewinds.len()
        ),
        (edited, 1)
    );
}

#[test]
fn a_root_that_an_interrupted_undo_made_is_durable_after_the_next() {
    let original = files(&rig_after(&[]).sim);
    for after in 0..12 {
        let mut steps = turn(&[Edit::RemoveRoot]);
        steps.extend([
            crash(UNDO, kill(after, None), None),
            crash(UNDO, kill(u32::MAX, Some(Survival::Nothing)), None),
        ]);
        assert_eq!(
            files(&rig_after(&steps).sim)[&b"d/e/a"[..]],
            original[&b"d/e/a"[..]]
        );
    }
}

#[test]
fn what_changes_a_minute_into_a_call_that_never_ends_is_contested() {
    let late = [Step::Wait(90), Step::Edit(Edit::Move(Name("d"), Name("n")))];
    let mut rig = rig_after(&[open_turn(&[write("b", 0)]), late.into()].concat());
    let mut wanted = files(&rig.sim);
    rig.run(&act(UNDO)).unwrap();
    assert_eq!(files(&rig.sim), wanted);
    rig.run(&act(Action::Undo(0, crate::OnConflict::Keep)))
        .unwrap();
    wanted.remove(&b"b"[..]);
    assert_eq!(files(&rig.sim), wanted);
}

#[test]
fn a_file_that_cannot_be_read_does_not_use_up_the_turn() {
    let original = files(&rig_after(&[]).sim);
    for after in 0..80 {
        let injection = Injection {
            fault: Fault::Broken { lasting: false },
            after,
            cut: None,
        };
        let steps = [
            turn(&[write("a", 1)]),
            vec![crash(UNDO, injection, None), act(UNDO)],
        ]
        .concat();
        assert_eq!(
            files(&rig_after(&steps).sim),
            original,
            "after {after} calls"
        );
    }
}
