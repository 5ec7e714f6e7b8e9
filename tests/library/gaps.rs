//! Whatever a call changes is either taken back or named.

use turnback::{Call, PathNoteKind, Undo};

use crate::support::{Sandbox, assert_same, paths, undo};

#[test]
#[cfg_attr(windows, ignore = "it expects Unix paths")]
fn a_change_to_an_unrecorded_path_that_a_command_names_is_listed() {
    for (script, listed) in [
        ("echo 2 >data/in/deep/x", &["data/in/deep/x"][..]),
        (
            "cd data/in && perl -pi -e s/1/2/ deep/x",
            &["data/in/deep/x"],
        ),
        ("find data -name x -exec truncate -s0 {} +", &["data"]),
        ("echo 2 >>../outside/y", &["outside/y"]),
        ("echo 2 >way-out", &["outside/y"]),
        (
            "cat data/in/deep/x ../outside/y >/dev/null; cp ../outside/y a",
            &[],
        ),
        ("echo 2 >../outside/t; mv ../outside/t a", &[]),
    ] {
        let sandbox = Sandbox::repository(
            "echo data/ >>.gitignore; mkdir -p data/in/deep; echo 1 >data/in/deep/x
             echo 1 >../outside/y; ln -s ../outside/y way-out; tick",
        );
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        let ended = sandbox.call(&session, script);
        let outcome = undo(&sandbox.open());
        let top = format!("{}/", sandbox.top.display());
        let found = paths(&outcome.unprotected);
        let found: Vec<_> = found
            .iter()
            .map(|path| path.trim_start_matches(&top))
            .collect();
        assert_eq!(found, listed, "{script}");
        assert_eq!(ended.unprotected, outcome.unprotected);
    }
}

#[test]
fn a_declared_write_outside_the_root_is_listed_even_if_its_call_never_ends() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    session
        .begin_call(Call::new("c", "write").path("../outside/new"))
        .unwrap();
    sandbox.sh("echo 1 >../outside/new");
    let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(preview.unprotected[0].kind, PathNoteKind::Outside);
    assert_eq!(undo(&session).unprotected, preview.unprotected);
}

#[test]
fn a_turn_cannot_switch_protection_off() {
    for first in ["exclude = [\"a\", \"new\"]", "max_untracked_bytes = 0"] {
        let sandbox = Sandbox::repository("");
        let before = sandbox.listing();
        sandbox.turn(&sandbox.open(), &format!("echo '{first}' >.turnback.toml"));
        sandbox.open().end_turn().unwrap();
        sandbox.call(&sandbox.open(), "rm a; echo 1 >new");
        undo(&sandbox.open());
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn narrower_settings_count_from_the_next_turn() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "echo 'exclude = [\"a\", \"new\"]' >.turnback.toml",
    );
    sandbox.turn(&session, "echo 2 >a; echo 1 >new");
    assert_eq!(paths(&undo(&session).unprotected), ["a", "new"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_raises_no_event_is_given_to_its_call() {
    for ends_turn in [true, false] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open();
        let before = sandbox.listing();
        sandbox.turn(&session, "true");
        let hidden = "ln src/m ../outside/m; echo more >>../outside/m; tick";
        let recorded = session.record(Call::new("c", "tool"), || sandbox.sh(hidden));
        assert_eq!(recorded.capture.unwrap().changed, [""; 0]);
        sandbox.sh("echo mine >b");
        if ends_turn {
            session.end_turn().unwrap();
        }
        undo(&sandbox.open());
        assert_eq!(sandbox.read("b"), "mine\n");
        sandbox.sh("echo b >b");
        assert_same(&sandbox.listing(), &before);
    }
}
