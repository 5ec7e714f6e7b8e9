//! Lines that cannot be merged: what is shown of them, and conflict markers.

use turnback::{OnConflict, OutcomeStatus, Undo};

use crate::support::{Sandbox, done, paths, redo};

fn with_markers(undo: Undo) -> Undo {
    undo.on_conflict(OnConflict::Markers)
}

#[test]
fn a_conflict_shows_both_sides_at_the_files_own_line() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "perl -pi -e 's/^2$/2\\nextra\\nextra/; s/^10$/agent/' src/m",
    );
    sandbox.sh("perl -pi -e 's/^agent$/caf\\xe9/' src/m");
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(outcome.status, OutcomeStatus::Conflict);
    let [clash] = &outcome.clashes[..] else {
        panic!("{outcome:?}")
    };
    assert_eq!((&*clash.path, clash.line), ("src/m", 12));
    assert_eq!((&*clash.current, &*clash.wanted), ("caf\0e9\n", "10\n"));
}

#[test]
fn markers_hold_only_what_clashes_however_many_turns_lie_between() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = sandbox.turn(
        &session,
        "perl -pi -e 's/^2$/two/; s/^10$/one/' src/m; chmod +x src/m; rm b",
    );
    sandbox.sh("perl -pi -e 's/^18$/mine/' src/m");
    sandbox.turn(
        &session,
        "perl -pi -e 's/^one$/another/' src/m; echo agent >a",
    );
    sandbox.sh("perl -pi -e 's/^another$/my line/' src/m; printf '\\0' >a");
    let before = sandbox.listing();

    let outcome = done(session.undo(with_markers(Undo::turn(first))));
    let wanted = sandbox.sh("seq 9; printf '<<<<<<< current\\nmy line\\n=======\\n10\\n>>>>>>> turnback\\n'; seq 11 17; echo mine; seq 19 20");
    assert_eq!(sandbox.read("src/m"), wanted);
    assert_eq!(paths(&outcome.conflicts), ["a", "src/m"]);
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["\0", "b\n"]);
    // Windows has no such bit. Wine makes one of the access list, which the file keeps.
    if cfg!(unix) {
        sandbox.sh("test ! -x src/m");
    }
    redo(&session);
    assert_eq!(sandbox.listing(), before);
}

#[test]
fn markers_follow_the_files_line_ends_and_stand_on_lines_of_their_own() {
    let sandbox = Sandbox::repository("printf 'top\\r\\nold' >a");
    let session = sandbox.open();
    sandbox.turn(&session, "printf 'top\\r\\nagent' >a");
    sandbox.sh("printf 'top\\r\\nmine' >a");
    done(session.undo(with_markers(Undo::last_turn())));
    let wanted = "top\r\n<<<<<<< current\r\nmine\r\n=======\r\nold\r\n>>>>>>> turnback\r\n";
    assert_eq!(sandbox.read("a"), wanted);
}

#[test]
fn a_file_that_would_go_altogether_gets_no_markers() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = sandbox.turn(&session, "seq 9 >new");
    sandbox.sh("echo mine >>new");
    sandbox.turn(&session, "perl -pi -e 's/^2$/agent/' new");
    sandbox.sh("perl -pi -e 's/^agent$/mine/' new");
    let before = sandbox.read("new");
    done(session.undo(with_markers(Undo::turn(first))));
    assert_eq!(sandbox.read("new"), before);
}

#[test]
fn a_long_clash_shows_the_later_edit_and_markers_are_never_nested() {
    let sandbox = Sandbox::repository("seq 50 >long");
    let session = sandbox.open();
    let turn = sandbox.turn(&session, "perl -pi -e 's/$/ agent/' long");
    sandbox.sh("perl -pi -e 's/agent/mine/ if $. == 40' long");
    let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(preview.clashes[0].line, 37);
    assert!(preview.clashes[0].current.contains("40 mine"));

    let revert = turnback::Revert::of(turn).on_conflict(OnConflict::Markers);
    done(session.revert(revert.clone()));
    let marked = sandbox.read("long");
    session.revert(revert).unwrap();
    assert_eq!(sandbox.read("long"), marked);
}
