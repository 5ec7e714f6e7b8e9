//! A database's files are written together or not at all.

use turnback::{OnConflict, Restore, Undo};
#[cfg(unix)]
use turnback::{OutcomeStatus, PathNoteKind};

use crate::support::{Sandbox, assert_same, done, paths, undo, written};

/// One page with the header of `SQLite`, and a write-ahead log.
const DATABASE: &str = "printf 'SQLite format 3\\0' >data; head -c 496 /dev/zero >>data
    echo 1 >data-wal";
const CHECKPOINT: &str = "head -c 512 /dev/zero >>data; rm data-wal";

#[test]
fn a_database_comes_back_whole() {
    Sandbox::repository(DATABASE).round_trip(true, &format!("{CHECKPOINT}; touch data-shm"));
}

#[test]
fn a_database_with_an_unrecorded_part_is_left() {
    for ignored in ["data", "data-wal"] {
        let sandbox = Sandbox::repository(&format!("{DATABASE}; echo {ignored} >>.gitignore"));
        let session = sandbox.open();
        sandbox.turn(&session, &format!("{CHECKPOINT}; rm a"));
        let outcome = undo(&session);
        assert_eq!(written(&outcome), ["a"]);
        assert_eq!(paths(&outcome.unprotected), ["data", "data-wal"]);
    }
}

#[test]
fn to_return_one_part_too_is_to_return_all() {
    let sandbox = Sandbox::repository(DATABASE);
    let session = sandbox.open();
    let before = sandbox.listing();
    sandbox.turn(&session, "rm a");
    sandbox.sh(CHECKPOINT);
    done(session.undo(Undo::last_turn().also("data-wal")));
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn a_later_change_to_any_part_is_a_conflict_that_is_settled_for_all() {
    let sandbox = Sandbox::repository(DATABASE);
    let session = sandbox.open();
    let before = sandbox.listing();
    sandbox.turn(&session, "echo 2 >>data-wal");
    sandbox.sh("head -c 512 /dev/zero >>data");
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(paths(&outcome.conflicts), ["data-wal"]);
    let keeping = session.undo(Undo::last_turn().keep("data").dry_run(true));
    assert_eq!(written(&keeping.unwrap()), [""; 0]);
    done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn restoring_one_part_restores_all() {
    let sandbox = Sandbox::repository(DATABASE);
    let session = sandbox.open();
    let turn = sandbox.turn(&session, CHECKPOINT);
    let outcome = done(session.restore(Restore::before(turn).path("data")));
    assert_eq!(written(&outcome), ["data", "data-wal"]);
}

#[test]
fn a_file_that_is_only_named_like_a_part_is_no_database() {
    let sandbox =
        Sandbox::repository("echo 1 >a-journal; echo a >>.gitignore; git rm -q --cached a");
    sandbox.round_trip(true, "echo 2 >a-journal");
}

#[test]
#[cfg(target_os = "linux")]
fn an_open_database_is_a_conflict_unless_its_user_is_a_job_that_undo_stops() {
    for is_job in [false, true] {
        let sandbox = Sandbox::repository(DATABASE);
        let session = sandbox.open();
        let file = std::fs::File::open(sandbox.root.join("data")).unwrap();
        let mut user = sandbox
            .program("sleep")
            .arg("600")
            .stdin(file)
            .spawn()
            .unwrap();
        session.begin_turn("work").unwrap();
        session
            .begin_call(turnback::Call::new("c", "bash"))
            .unwrap();
        sandbox.sh(CHECKPOINT);
        let mut end = turnback::End::new("c");
        if is_job {
            end = end.job(turnback::Job::process(user.id()));
        }
        session.end_call(end).unwrap();

        let outcome = session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite));
        let _ = (user.kill(), user.wait());
        let outcome = outcome.unwrap();
        if is_job {
            assert_eq!(written(&outcome), ["data", "data-wal"]);
        } else {
            assert_eq!(outcome.status, OutcomeStatus::Conflict);
            assert_eq!(outcome.conflicts[0].kind, PathNoteKind::InUse);
            let named = format!("process {} (sleep)", user.id());
            assert!(outcome.conflicts[0].reason.contains(&named), "{outcome:?}");
        }
    }
}

#[test]
fn an_unrecorded_part_that_holds_no_data_is_no_obstacle() {
    let setup = format!("{DATABASE}; : >data-wal; echo 1 >data-shm; echo 'data-*' >>.gitignore");
    Sandbox::repository(&setup).round_trip(true, "rm data");
}

#[test]
fn a_renamed_database_stays_if_it_cannot_come_back() {
    let sandbox = Sandbox::repository(&format!("{DATABASE}; echo 'data-*' >>.gitignore"));
    let session = sandbox.open();
    sandbox.turn(&session, "mv data renamed");
    assert_eq!(paths(&undo(&session).unprotected), ["data", "renamed"]);
    assert!(sandbox.root.join("renamed").exists());
}
