//! A file with several names is written back in place, unless that would harm one of them.

use turnback::{OnConflict, Restore, Revert, Undo};

use crate::support::{Sandbox, done, redo, undo, written};

const LINKED: &str = "echo good >f; ln f twin; ln f ../outside/f";
const ALL_NAMES: &str = "cat f twin ../outside/f | xargs; stat -c %h f";

#[test]
fn every_name_follows_undo_redo_revert_and_restore() {
    let sandbox = Sandbox::repository(LINKED);
    let session = sandbox.open();
    let turn = sandbox.turn(&session, "echo wrong >f");
    assert_eq!(written(&undo(&session)), ["f", "twin"]);
    assert_eq!(sandbox.sh(ALL_NAMES), "good good good\n3\n");
    redo(&session);
    assert_eq!(sandbox.sh(ALL_NAMES), "wrong wrong wrong\n3\n");
    done(session.revert(Revert::of(turn)));
    assert_eq!(sandbox.sh(ALL_NAMES), "good good good\n3\n");
    undo(&session);
    assert_eq!(sandbox.sh(ALL_NAMES), "wrong wrong wrong\n3\n");
    let restored = done(session.restore(Restore::before(turn).path("f")));
    assert_eq!(written(&restored), ["f", "twin"]);
    assert_eq!(sandbox.sh(ALL_NAMES), "good good good\n3\n");
}

#[test]
fn only_the_names_that_had_the_old_version_get_it_back() {
    const LINK: &str = "ln f ../outside/f";
    // What the person does before the turn, the agent's command, what the person does after it,
    // and what the name outside then holds.
    let cases = [
        (LINK, "echo wrong >f", "", "good"),
        (LINK, "echo wrong >../outside/f; touch f", "", "good"),
        (LINK, "echo wrong >f; ln f extra", "", "good"),
        (LINK, "chmod 755 f", "", "good"),
        (
            "chmod 444 f; ln f ../outside/f",
            "chmod 644 f; echo wrong >f; chmod 444 f",
            "",
            "good",
        ),
        (
            LINK,
            "sed -i s/good/wrong/ f",
            "echo mine >../outside/f",
            "mine",
        ),
        ("", "echo wrong >f", LINK, "wrong"),
        ("", "echo wrong >f; ln f ../outside/f", "", "wrong"),
        ("ln f ../outside/other", "echo wrong >f", LINK, "wrong"),
    ];
    for (before, command, after, outside) in cases {
        let sandbox = Sandbox::repository("echo good >f");
        let session = sandbox.open();
        sandbox.turn(&session, "echo 2 >b");
        sandbox.sh(&format!(":; {before}"));
        let mode = sandbox.sh("stat -c %a f");
        sandbox.turn(&session, command);
        sandbox.sh(&format!(":; {after}"));
        undo(&session);
        let found = sandbox.sh("cat f ../outside/f; stat -c %a f");
        assert_eq!(found, format!("good\n{outside}\n{mode}"), "{command}");
        if outside == "good" {
            assert_eq!(sandbox.sh("stat -c %h f"), "2\n", "{command}");
        }
    }
}

#[test]
fn a_later_edit_is_merged_under_every_name() {
    let sandbox = Sandbox::repository("seq 9 >f; ln f ../outside/f");
    let session = sandbox.open();
    sandbox.turn(&session, "(echo wrong; seq 2 9) >f");
    sandbox.sh("echo 10 >>f");
    undo(&session);
    assert_eq!(sandbox.read("../outside/f"), sandbox.sh("seq 10"));
}

#[test]
fn a_name_that_is_to_be_kept_is_not_written_through() {
    let sandbox = Sandbox::repository(LINKED);
    let session = sandbox.open();
    sandbox.turn(&session, "echo wrong >f");
    done(session.undo(Undo::last_turn().keep("twin")));
    assert_eq!(sandbox.sh("cat f twin"), "good\nwrong\n");
}

#[test]
fn a_package_that_the_agent_linked_in_is_not_written_through() {
    let sandbox =
        Sandbox::repository("echo one >../outside/1; echo two >../outside/2; ln ../outside/1 f");
    let session = sandbox.open();
    sandbox.turn(&session, "ln -f ../outside/2 f");
    done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
    assert_eq!(sandbox.sh("cat f ../outside/[12]"), "one\none\ntwo\n");
    redo(&session);
    assert_eq!(sandbox.sh("cat f ../outside/[12]"), "two\none\ntwo\n");
}

#[test]
fn a_file_that_was_edited_in_a_renamed_folder_keeps_its_names() {
    let sandbox = Sandbox::repository("mkdir d; echo good >d/f; ln d/f twin");
    let session = sandbox.open();
    sandbox.turn(&session, "mv d e; echo wrong >e/f");
    undo(&session);
    assert_eq!(sandbox.sh("cat twin; stat -c %h d/f"), "good\n2\n");
}

#[test]
fn a_name_that_cannot_follow_a_renamed_file_is_told_of() {
    for (command, told) in [("mv f g; echo wrong >g", 1), ("mv f g", 0), ("rm f", 0)] {
        let sandbox = Sandbox::repository("echo good >f; ln f ../outside/f");
        let session = sandbox.open();
        sandbox.turn(&session, command);
        assert_eq!(undo(&session).unprotected.len(), told, "{command}");
        assert_eq!(sandbox.read("f"), "good\n");
    }
}
