//! A first snapshot that is taken in steps.

use turnback::{Call, Restore, Session};

use crate::support::{Sandbox, assert_same, paths, undo};

const NESTED: &str = "mkdir -p x/y/z q/r; for f in x/f x/y/f x/y/z/f q/r/f; do echo 1 >$f; done";

fn in_steps(sandbox: &Sandbox, watch: bool) -> Session {
    let options = sandbox.options().snapshot_in_steps(true).watch(watch);
    options.open(&sandbox.root, "chat").unwrap()
}

fn edit(sandbox: &Sandbox, session: &Session, path: &str, script: &str) {
    let recorded = session.record(Call::new("1", "edit").path(path), || sandbox.sh(script));
    assert_eq!(recorded.capture.unwrap().changed, [path]);
}

#[test]
fn a_declared_edit_waits_only_for_its_own_folders() {
    for watch in [true, false] {
        let sandbox = Sandbox::repository(NESTED);
        let session = in_steps(&sandbox, watch);
        session.begin_turn("edit").unwrap();
        let before = sandbox.listing();
        edit(&sandbox, &session, "x/y/f", "echo 2 >x/y/f");
        edit(
            &sandbox,
            &session,
            "x/new/f",
            "mkdir x/new; echo 2 >x/new/f",
        );
        // The three at the top, and one each in `x` and `x/y`.
        assert_eq!(session.status().unwrap().files, 5);

        // A command may change anything, so it waits for the rest.
        assert_eq!(
            sandbox.call(&session, "rm -r q x/y/z").changed,
            ["q/r/f", "x/y/z/f"]
        );
        assert_eq!(session.versions("q").unwrap().len(), 1);
        undo(&sandbox.open());
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn edits_and_the_rest_of_the_snapshot_go_on_side_by_side() {
    let sandbox =
        Sandbox::repository("for n in $(seq 150); do mkdir -p d$n/e; echo $n >d$n/e/f; done");
    let (session, before) = (in_steps(&sandbox, true), sandbox.listing());
    session.begin_turn("edit").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| session.prepare().unwrap());
        for path in ["d150/e/f", "d1/e/f", "d77/e/f"] {
            edit(&sandbox, &session, path, &format!("rm {path}"));
        }
    });
    assert_eq!(session.versions(".").unwrap().len(), 3);
    undo(&session);
    assert_same(&sandbox.listing(), &before);

    // A later session starts from the whole snapshot.
    let later = sandbox.open_as("later");
    sandbox.turn(&later, "rm -r d*");
    undo(&later);
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn what_the_person_changes_before_it_is_seen_is_no_earlier_version() {
    let sandbox = Sandbox::repository(NESTED);
    let session = in_steps(&sandbox, false);
    let turn = session.begin_turn("edit").unwrap().seq;
    edit(&sandbox, &session, "a", "echo 2 >a");
    sandbox.sh("tick; rm -r q; echo spoiled >x/y/f");
    assert!(session.read_before("x/y/f", turn, &mut Vec::new()).is_err());
    let restored = session.restore(Restore::before(turn).path(".")).unwrap();
    assert_eq!(paths(&restored.unprotected), ["q", "x/y/f"]);
    assert_eq!(
        [sandbox.read("a"), sandbox.read("x/y/f")],
        ["a\n", "spoiled\n"]
    );
}

#[test]
fn an_edit_is_undone_to_what_the_person_saved_before_it_was_seen() {
    let sandbox = Sandbox::repository(NESTED);
    let session = in_steps(&sandbox, true);
    session.begin_turn("edit").unwrap();
    sandbox.sh("tick; echo mine >q/r/f; echo mine >x/f");
    let before = sandbox.listing();
    edit(&sandbox, &session, "x/f", "echo 2 >x/f");
    sandbox.call(&session, "rm -r q");
    assert!(undo(&session).unprotected.is_empty());
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn a_prompt_need_not_wait_for_a_helper_that_has_only_just_made_the_log() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    std::fs::create_dir_all(session.store()).unwrap();
    std::fs::write(session.store().join("log.zst"), "").unwrap();
    assert!(session.is_at_rest());
}

#[test]
fn a_call_that_begins_after_its_deadline_is_left_whole_and_named() {
    use std::time::{Duration, SystemTime};
    let in_time = SystemTime::now() + Duration::from_hours(1);
    for (deadline, is_protected) in [(SystemTime::UNIX_EPOCH, false), (in_time, true)] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open_as("chat");
        session.begin_turn("work").unwrap();
        let call = turnback::Call::new("1", "tool").deadline(deadline);
        assert_eq!(session.begin_call(call).unwrap().protected, is_protected);
        sandbox.sh("echo half >>a; echo rest >made");
        session.end_call("1").unwrap();
        let outcome = session.undo(turnback::Undo::last_turn()).unwrap();
        assert_eq!(outcome.unprotected.len(), if is_protected { 0 } else { 2 });
        assert_eq!(sandbox.read("a") == "a\n", is_protected);
        assert_eq!(sandbox.root.join("made").exists(), !is_protected);
    }
}
