//! What a program that embeds turnback relies on: its own root, typed errors and notices, pages.

use std::error::Error as _;
use std::io;

use turnback::{
    Call, CallStatus, CheckpointKind, Error, ErrorKind, NoticeKind, Page, PathNoteKind, Remedy,
    Session, ToolKind, Undo, find_root,
};

use crate::support::{Sandbox, paths, undo, written};

fn open_subfolder(sandbox: &Sandbox, watch: bool) -> Session {
    let root = sandbox.root.join("apps/web");
    sandbox
        .options()
        .watch(watch)
        .root(&root)
        .open(&root, "chat")
        .unwrap()
}

#[test]
fn a_subfolder_can_be_the_root() {
    let sandbox = Sandbox::repository("mkdir -p apps/web; echo 1 >apps/web/page; commit");
    let session = open_subfolder(&sandbox, false);
    assert_eq!(find_root(session.root()).unwrap(), sandbox.root);
    sandbox.turn(&session, "echo 2 >apps/web/page; echo beside >a");

    // Whoever opens the session from there later finds that root.
    let again = sandbox
        .options()
        .open_latest(sandbox.root.join("apps/web"))
        .unwrap();
    assert_eq!(written(&undo(&again)), ["page"]);
    assert_eq!(sandbox.read("a"), "beside\n");
}

#[test]
fn a_subfolder_keeps_the_rules_and_the_index_of_its_repository() {
    for watch in [false, true] {
        let sandbox = Sandbox::repository(
            "mkdir -p apps/web; echo /web/key >apps/.gitignore; echo /apps/web/late >>.git/info/exclude; cd apps/web
             head -c 3000000 /dev/zero >large; echo 1 | tee .env key late page; git add large",
        );
        let session = open_subfolder(&sandbox, watch);
        session.begin_turn("clean up").unwrap();
        sandbox.call(&session, "git add -f apps/web/late");
        let ended = sandbox.call(&session, "cd apps/web; rm .env key large late page");
        assert_eq!(paths(&ended.unprotected), [".env", "key"]);
        assert_eq!(written(&undo(&session)), ["large", "late", "page"]);
    }
}

#[test]
fn a_root_must_be_a_folder() {
    let sandbox = Sandbox::repository("");
    let error = sandbox
        .options()
        .root(sandbox.root.join("a"))
        .open(&sandbox.root, "chat")
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[test]
fn old_sessions_stay_without_auto_gc() {
    let sandbox = Sandbox::repository("");
    let open = |id, auto_gc| {
        sandbox
            .options()
            .auto_gc(auto_gc)
            .open(&sandbox.root, id)
            .unwrap()
    };
    let old = open("old", false);
    old.begin_turn("long ago").unwrap();
    let store = old.store().to_owned();
    drop(old);
    sandbox.sh(&format!(
        "touch -t 202001010000 '{}/log.zst'",
        store.display()
    ));

    open("new", false).begin_turn("now").unwrap();
    assert!(store.exists());
    open("new", true).begin_turn("now").unwrap();
    // Windows may keep the empty folder, since its lock is open until the end.
    let left = std::fs::read_dir(&store).map(Iterator::count).ok();
    assert!(left.is_none() || (cfg!(windows) && left == Some(0)));
}

#[test]
fn a_recorded_tool_tells_how_it_went() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("test").unwrap();
    for passes in [false, true] {
        let call =
            Call::new("test", "shell").arguments(r#"{"command": "pytest"}"#.parse().unwrap());
        session
            .record_checked(call, || passes, |passed| *passed)
            .capture
            .unwrap();
    }
    let calls = session.turns().unwrap().remove(0).calls;
    let ends: Vec<_> = calls
        .iter()
        .map(|call| (call.status, call.checkpoint.is_some()))
        .collect();
    assert_eq!(
        ends,
        [(CallStatus::Failed, false), (CallStatus::Succeeded, true)]
    );
}

#[test]
fn the_kind_of_a_tool_counts_before_its_name() {
    let makes_burst = |call: Call| {
        let sandbox = Sandbox::empty();
        let session = sandbox.open();
        session.begin_turn("edit").unwrap();
        session.guard(call.clone()).end().unwrap();
        session.guard(call).end().unwrap();
        let checkpoint = session
            .turns()
            .unwrap()
            .remove(0)
            .calls
            .remove(1)
            .checkpoint;
        checkpoint.is_some_and(|checkpoint| checkpoint.kind == CheckpointKind::EditBurst)
    };
    assert!(makes_burst(Call::new("c", "scribble").kind(ToolKind::Edit)));
    assert!(!makes_burst(
        Call::new("c", "write_stdin").kind(ToolKind::Other)
    ));
    for name in [
        "Write",
        "MultiEdit",
        "edit_file",
        "apply_patch",
        "str_replace_editor",
    ] {
        assert!(makes_burst(Call::new("c", name)), "{name}");
    }
    assert!(!makes_burst(Call::new("c", "dispatch")));
}

#[test]
fn the_pages_add_up_to_all_turns() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    for turn in 0..7 {
        session.begin_turn(format!("turn {turn}")).unwrap();
        // Each burst of two edits spans two turns, and some span two pages.
        let edit = || sandbox.sh(&format!("echo {turn} >a"));
        session
            .record_checked(Call::new("c", "edit"), edit, |_| true)
            .capture
            .unwrap();
    }
    undo(&session);

    let mut page = session.turn_page(Page::newest(3)).unwrap();
    let mut turns = page.turns.clone();
    assert_eq!(turns.len(), 3);
    while let Some(earlier) = page.earlier {
        page = session.turn_page(Page::newest(3).before(earlier)).unwrap();
        turns.splice(..0, page.turns.clone());
    }
    assert_eq!(
        format!("{turns:?}"),
        format!("{:?}", session.turns().unwrap())
    );
    assert_eq!(
        session.turn_page(Page::newest(0)).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[test]
fn warnings_conflicts_and_unprotected_paths_have_kinds() {
    let sandbox = Sandbox::repository("echo 1 >.env");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; commit; echo 2 >.env");
    sandbox.sh("echo 3 >a");
    let outcome = session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(outcome.conflicts[0].kind, PathNoteKind::ChangedSince);
    assert_eq!(outcome.unprotected[0].kind, PathNoteKind::Ignored);
    assert_eq!(outcome.notices[0].kind, NoticeKind::GitStays);
    assert_eq!(outcome.warnings, [outcome.notices[0].message.clone()]);
}

#[test]
#[cfg_attr(windows, ignore = "it expects a Unix error")]
fn an_error_keeps_its_path_and_cause() {
    fn can_cross_threads_and_panics<T: Send + Sync + std::panic::UnwindSafe + 'static>(_: &T) {}

    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let log = session.store().join("log.zst");
    std::fs::create_dir_all(&log).unwrap();
    let error: Error = session.begin_turn("go").unwrap_err();
    assert_eq!(error.path(), Some(&*log));
    assert_eq!(error.io_kind(), Some(io::ErrorKind::IsADirectory));
    assert!(error.source().is_some());
    can_cross_threads_and_panics(&error);
}

#[test]
fn an_error_leaves_the_hint_to_the_program() {
    let sandbox = Sandbox::repository("");
    let error = sandbox.open().undo(Undo::turn(7)).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::ListTurns));
    assert_eq!(error.to_string(), "number 7 is no visible turn");
}
