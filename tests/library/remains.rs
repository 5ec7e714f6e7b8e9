//! What may be the only copy of something unrecorded stays, and the agent's own files go.

use turnback::{OnConflict, OutcomeStatus, PathNoteKind, Restore, Undo};

use crate::support::{Sandbox, assert_same, done, paths, undo, written};

const UNRECORDED: &str = "seq 50 >.env; seq 400000 >big.csv; echo data/ >>.gitignore; mkdir data
    seq 60 >data/x; seq 70 >../outside/y; echo abcd >../outside/short; tick";

#[test]
#[cfg_attr(windows, ignore = "Wine reuses file ids, and has no birth times")]
fn what_is_left_of_something_unrecorded_stays_and_is_listed() {
    for (calls, left) in [
        ("gzip big.csv", "big.csv.gz"),
        ("cp .env saved; echo new >.env", "saved"),
        ("cp .env saved;;echo new >.env", "saved"),
        ("base64 <.env >coded; rm .env", "coded"),
        ("tar cf t data;;rm -r data", "t"),
        ("cp -r data kept; rm -r data", "kept/x"),
        ("split -l 200000 big.csv; rm big.csv", "xab"),
        ("f=.env; (echo; cat $f) >env.bak; rm $f", "env.bak"),
        ("rev ../outside/y >turned; rm ../outside/y", "turned"),
        ("mv big.csv moved.csv;;gzip moved.csv", "moved.csv.gz"),
        ("cp data/* src; rm -r data", "src/x"),
        (
            "tar cf ../outside/t .; cp ../outside/t all.tar; rm .env",
            "all.tar",
        ),
        ("mv data/x out; echo more >>out", "out"),
        (
            "echo top >data.txt;;cat data/x >>data.txt; rm -r data",
            "data.txt",
        ),
        ("touch coded;;base64 <.env >coded; rm .env", "coded"),
        ("echo top >coded;;base64 <.env >>coded; rm .env", "coded"),
    ] {
        let sandbox = Sandbox::repository(UNRECORDED);
        let session = sandbox.open();
        sandbox.turn(&session, "echo agent >a");
        for call in calls.split(";;") {
            sandbox.call(&session, &format!("{call}; echo n >>unrelated"));
        }
        let copy = sandbox.listing()[left].clone();
        let listed = session.turns().unwrap().remove(0).unprotected;
        let outcome = undo(&session);
        assert_eq!(sandbox.listing().get(left), Some(&copy), "{calls}");
        assert!(paths(&outcome.unprotected).contains(&left), "{calls}");
        assert_eq!(paths(&listed), paths(&outcome.unprotected), "{calls}");
        let others = [sandbox.read("a"), sandbox.read("unrelated")];
        assert_eq!(others, ["a\n", "(none)"], "{calls}");
    }
}

#[test]
fn a_copy_stays_if_the_original_goes_only_in_a_turn_that_is_undone_first() {
    let sandbox = Sandbox::repository(UNRECORDED);
    let session = sandbox.open();
    sandbox.turn(&session, "cp .env saved");
    sandbox.turn(&session, "rm .env");
    undo(&session);
    assert_eq!(paths(&undo(&session).unprotected), ["saved"]);
}

#[test]
#[cfg_attr(windows, ignore = "Wine reuses file ids, and has no birth times")]
fn the_agents_own_files_go_whatever_happens_to_unrecorded_ones() {
    for (script, made) in [
        ("cp .env saved", "saved"),
        ("echo K=1 >>.env; echo K= >.env.example", ".env.example"),
        (
            "perl -e 'open F, q(>), q(made); print F 1' .env made; echo K=1 >>.env",
            "made",
        ),
        ("rm ../outside/short; echo 1234 >same-size", "same-size"),
        ("rm -r data .env; seq 9 | tee fresh", "fresh"),
        (
            "mkdir build; seq 50 >build/x; cp build/x out; rm -r build",
            "out",
        ),
    ] {
        let sandbox = Sandbox::repository(UNRECORDED);
        let session = sandbox.open();
        sandbox.turn(&session, script);
        assert_eq!(written(&undo(&session)), [made], "{script}");
        assert!(!sandbox.root.join(made).exists(), "{script}");
    }
}

#[test]
fn moves_of_recorded_and_new_files_are_undone_even_without_the_caches() {
    for calls in [
        "mv src lib; mkdir src",
        "mv a c; echo 2 >>c",
        "mv a b; echo 2 >>b; touch -t 200101010000 b",
        "mv src lib; echo 2 >>lib/m",
        "mv a .env",
        "mv src build",
        "f=../outside/m; sed s/1/x/ src/m >$f; tick;;mv ../outside/m src/m",
    ] {
        let sandbox = Sandbox::repository("tick");
        let before = sandbox.listing();
        sandbox.open().begin_turn("work").unwrap();
        for script in calls.split(";;") {
            sandbox
                .open()
                .begin_call(crate::support::shell_call(script))
                .unwrap();
            sandbox.sh(&format!(
                "{script}; rm -f $TURNBACK_HOME/sessions/*/*/*.cache"
            ));
            sandbox.open().end_call("call").unwrap();
        }
        assert_eq!(
            paths(&undo(&sandbox.open()).unprotected),
            [""; 0],
            "{calls}"
        );
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn something_older_that_is_moved_over_a_recorded_file_is_a_conflict() {
    for calls in [
        "mv data/x b",
        "rm b;;mv ../outside/y b",
        "cp .env b; rm .env",
    ] {
        let sandbox = Sandbox::repository(UNRECORDED);
        let session = sandbox.open();
        let turn = sandbox.turn(&session, "true");
        for call in calls.split(";;") {
            sandbox.call(&session, call);
        }
        let outcome = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(outcome.status, OutcomeStatus::Conflict, "{calls}");
        assert_eq!(outcome.conflicts[0].kind, PathNoteKind::OnlyCopy);

        let restored = done(session.restore(Restore::before(turn).path("b")));
        assert_eq!(written(&restored), ["b"]);
        undo(&session);
        done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
        assert_eq!(sandbox.read("b"), "b\n");
    }
}

#[test]
fn restoring_a_folder_leaves_an_only_copy_in_it() {
    let sandbox = Sandbox::repository(UNRECORDED);
    let session = sandbox.open();
    let turn = sandbox.turn(&session, "mv .env src/kept; rm src/m");
    let outcome = done(session.restore(Restore::before(turn).path("src")));
    assert_eq!(
        (written(&outcome), paths(&outcome.unprotected)),
        (vec!["src/m"], vec!["src/kept"])
    );
}

#[test]
fn the_only_copy_of_something_unrecorded_is_never_deleted() {
    let sandbox = Sandbox::repository(
        "echo 1 >.env; mkdir -p build/in; echo 2 >build/in/x; echo 3 >../outside/y; tick",
    );
    let session = sandbox.open();
    sandbox.turn(&session, "mv .env one; mv build two; mv ../outside/y three");
    // With their places taken, they cannot be renamed back.
    sandbox.sh("echo 4 >.env; mkdir build");
    let after = sandbox.listing();
    assert!(["one", "two", "three"].iter().all(|path| {
        paths(
            &session
                .undo(turnback::Undo::last_turn().dry_run(true))
                .unwrap()
                .unprotected,
        )
        .contains(path)
    }));
    undo(&session);
    assert_same(&sandbox.listing(), &after);
}

#[test]
#[cfg_attr(windows, ignore = "Wine reuses file ids, and has no birth times")]
fn what_is_moved_aside_and_back_stays_where_it_is() {
    for (aside, back) in [
        ("mv .env kept", "mv kept .env"),
        ("mv .env kept; echo example >.env", "mv kept .env"),
        ("mv build off", "mv off build"),
        ("mv build off", "mv off further|mv further build"),
    ] {
        let sandbox =
            Sandbox::repository("echo secret >.env; mkdir -p build/in; echo 1 >build/in/x");
        let session = sandbox.open();
        let before = sandbox.listing();
        sandbox.turn(&session, aside);
        back.split('|')
            .for_each(|call| drop(sandbox.call(&session, call)));
        undo(&session);
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn an_only_copy_that_a_later_call_deleted_is_rescued() {
    let sandbox = Sandbox::repository(
        "mkdir -p build/in build/empty; echo same >build/in/x; echo same >.env",
    );
    let session = sandbox.open();
    sandbox.turn(&session, "mv build off; mv .env twin; echo other >.env");
    let moved = sandbox.listing();
    sandbox.call(&session, "rm -r off");
    assert_eq!(written(&undo(&session)), ["off/in/x"]);
    assert_same(&sandbox.listing(), &moved);
}

#[test]
fn a_file_out_of_an_ignored_folder_is_an_only_copy_even_if_it_was_once_recorded() {
    let sandbox = Sandbox::repository("mkdir build");
    let session = sandbox.open();
    session.prepare().unwrap();
    sandbox.sh("mv a build/x; echo mine >>build/x; tick");
    sandbox.turn(&session, "mv build/x a");
    assert!(paths(&undo(&session).unprotected).contains(&"a"));
    assert_eq!(sandbox.read("a"), "a\nmine\n");
}

#[test]
fn a_copy_that_the_agent_deleted_comes_back_once_and_only_after_a_loss() {
    for (last_call, rescued) in [("echo more >>.env", 0), ("rm .env", 1)] {
        let sandbox = Sandbox::repository(UNRECORDED);
        let session = sandbox.open();
        sandbox.turn(&session, "cp .env one");
        for script in ["mv one two", "rm two", last_call] {
            sandbox.call(&session, script);
        }
        assert_eq!(undo(&session).files.len(), rescued, "{last_call}");
    }
}
