//! Calls: overlapping, cut off, misused, and leaving jobs behind.

use std::panic::{AssertUnwindSafe, catch_unwind};

use turnback::{Call, End, ErrorKind, Job, OutcomeStatus, Prompt, Undo};

use crate::support::{Sandbox, assert_same, done, shell_call, undo, written};

#[test]
fn misuse_is_named_and_the_session_carries_on() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let begin = |call| {
        session
            .begin_call(call)
            .map(drop)
            .map_err(|error| error.kind())
    };
    assert_eq!(begin(Call::new("1", "bash")), Err(ErrorKind::NoTurn));
    let turn = session.begin_turn("work").unwrap().seq;
    assert_eq!(
        session.end_call("1").unwrap_err().kind(),
        ErrorKind::UnknownCall
    );
    assert_eq!(begin(Call::new("", "bash")), Err(ErrorKind::InvalidInput));
    assert_eq!(
        begin(Call::new("1", "bash").turn(turn + 1)),
        Err(ErrorKind::NoTurn)
    );
    assert_eq!(begin(Call::new("1", "bash")), Ok(()));
    assert_eq!(begin(Call::new("1", "bash")), Err(ErrorKind::CallOpen));
    assert_eq!(
        session.undo(Undo::turn(turn + 1)).unwrap_err().kind(),
        ErrorKind::NoTurn
    );
    sandbox.sh("rm a");
    assert_eq!(session.end_call("1").unwrap().changed, ["a"]);
}

#[test]
fn the_tool_runs_even_if_nothing_can_be_recorded() {
    let sandbox = Sandbox::repository("");
    let recorded = sandbox.open().record(Call::new("1", "bash").turn(7), || 42);
    assert_eq!(
        (recorded.value, recorded.capture.unwrap_err().kind()),
        (42, ErrorKind::NoTurn)
    );
}

#[test]
fn a_tool_that_panics_and_a_guard_that_is_dropped_are_recorded() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    let tool = || panic!("after removing a{}", sandbox.sh("rm a"));
    assert!(
        catch_unwind(AssertUnwindSafe(
            || session.record::<(), _>(Call::new("1", "bash"), tool)
        ))
        .is_err()
    );
    let guard = session.guard(Call::new("2", "bash")).failed(true);
    sandbox.sh("rm b");
    std::thread::spawn(move || drop(guard)).join().unwrap();
    sandbox.sh("echo mine >src/m");
    assert_eq!(written(&undo(&session)), ["a", "b"]);
}

#[test]
fn repeating_a_turns_id_returns_the_same_turn() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let begin = |id| session.begin_turn(Prompt::new("work").id(id)).unwrap().seq;
    let first = begin("m1");
    let second = begin("m2");
    assert_eq!(begin("m1"), first);
    assert_eq!(done(session.undo(Undo::turn_id("m2"))).turns[0].seq, second);
    // Or the retried message's calls would join the turn before it.
    assert!(begin("m2") > second);
}

#[test]
fn the_end_of_a_turn_closes_a_call_and_its_late_end_only_warns() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    session.begin_call(Call::new("refused", "bash")).unwrap();
    sandbox.sh("rm a");
    session.end_turn().unwrap();
    sandbox.sh("echo mine >b");
    assert!(session.end_call("refused").unwrap().warnings[0].contains("closed already"));
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn a_subagents_call_belongs_to_the_turn_that_it_names() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = session.begin_turn("start a subagent").unwrap().seq;
    session
        .begin_call(Call::new("sub", "edit").turn(first).path("a"))
        .unwrap();
    sandbox.turn(&session, "rm b");
    sandbox.sh("rm a");
    session.end_call("sub").unwrap();
    assert_eq!(written(&undo(&session)), ["b"]);
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn undo_waits_for_a_live_holder_but_not_for_a_dead_one() {
    let sandbox = Sandbox::repository("");
    let host = sandbox.open();
    let terminal = sandbox.open();
    let before = sandbox.listing();
    host.begin_turn("work").unwrap();
    host.begin_call(Call::new("1", "bash")).unwrap();
    sandbox.sh("rm -r src");
    assert_eq!(
        terminal.undo(Undo::last_turn()).unwrap_err().kind(),
        ErrorKind::Busy
    );
    drop(host);
    undo(&terminal);
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn threads_share_a_session() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let before = sandbox.listing();
    session.begin_turn("fan out").unwrap();
    std::thread::scope(|scope| {
        for name in ["p", "q", "r", "s"] {
            let session = if name < "r" {
                session.clone()
            } else {
                sandbox.open()
            };
            let root = &sandbox.root;
            scope.spawn(move || {
                for round in 0..20 {
                    let write = || {
                        std::fs::write(root.join(format!("{name}{}", round % 3)), round.to_string())
                    };
                    session
                        .record(Call::new(name, "bash"), write)
                        .capture
                        .unwrap();
                }
            });
        }
    });
    assert_eq!(undo(&session).files.len(), 12);
    assert_same(&sandbox.listing(), &before);
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix processes")]
fn jobs_are_stopped_only_by_an_undo_that_goes_ahead() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("serve it").unwrap();
    session.begin_call(Call::new("1", "bash")).unwrap();
    let mut job = sandbox.program("sleep").arg("60").spawn().unwrap();
    sandbox.sh("echo agent >a");
    let jobs = [Job::process(job.id()), Job::hosted("bash-1")];
    session
        .end_call(jobs.iter().cloned().fold(End::new("1"), End::job))
        .unwrap();
    sandbox.sh("echo mine >a");

    let session = sandbox.open();
    assert_eq!(
        session.undo(Undo::last_turn().dry_run(true)).unwrap().jobs,
        jobs
    );
    assert_eq!(
        session.undo(Undo::last_turn()).unwrap().status,
        OutcomeStatus::Conflict
    );
    assert!(job.try_wait().unwrap().is_none());
    done(session.undo(Undo::last_turn().keep("a")));
    assert!(!job.wait().unwrap().success());
}

#[test]
fn a_preview_does_not_make_a_session_the_one_last_active() {
    let sandbox = Sandbox::repository("");
    let older = sandbox.open_as("older");
    let latest = || sandbox.options().open_latest(&sandbox.root).unwrap();
    sandbox.turn(&older, "echo agent >>src/m");
    sandbox.turn(&sandbox.open_as("newer"), "perl -pi -e 's/^1$/one/' src/m");
    older.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(latest().id(), "newer");
    sandbox.sh("tick");
    undo(&older);
    assert_eq!(latest().id(), "older");
}

#[test]
fn the_guard_of_a_closed_call_does_not_end_a_later_one_with_its_id() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("cancelled").unwrap();
    let stale = session.guard(Call::new("call_0", "bash"));
    done(session.undo(Undo::last_turn().force(true)));
    session.begin_turn("work").unwrap();
    let current = session.guard(Call::new("call_0", "bash"));
    drop(stale);
    sandbox.sh("rm a");
    assert_eq!(current.end().unwrap().changed, ["a"]);
}

#[test]
fn a_host_may_record_from_a_thread_pool_of_its_own() {
    use rayon::prelude::*;
    let sandbox = Sandbox::repository("mkdir one two three; touch one/x two/x three/x");
    let session = sandbox
        .options()
        .watch(false)
        .open(&sandbox.root, "chat")
        .unwrap();
    session.begin_turn("work").unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap();
    pool.spawn(move || {
        let record = |number: u32| {
            session
                .record(Call::new(number.to_string(), "bash"), || ())
                .capture
                .is_ok()
        };
        sender.send((0..32).into_par_iter().all(record)).unwrap();
    });
    // The wait only turns a deadlock into a failure.
    assert_eq!(
        receiver.recv_timeout(std::time::Duration::from_mins(2)),
        Ok(true)
    );
}

#[test]
fn the_log_keeps_the_paths_of_a_tool_that_writes_files_and_not_their_text() {
    // The tool, the path that it declares, its arguments, and the call's summary.
    let cases = [
        (
            "Write",
            ".env",
            r#"{"file_path": ".env", "content": "hush"}"#,
            ".env",
        ),
        (
            "Edit",
            "../x",
            r#"{"filePath": "../x", "edits": [{"old": "hush"}]}"#,
            "../x",
        ),
        (
            "apply_patch",
            ".env",
            r#"{"command": "*** Add File: .env\n+hush"}"#,
            ".env",
        ),
        ("apply_patch", "", r#""*** Add File: .env\n+hush""#, ""),
        ("put", "a", r#"["a", "hush"]"#, "a"),
        (
            "mcp_save",
            "",
            r#"{"target_file": ".env", "text": "hush"}"#,
            ".env",
        ),
        (
            "mcp_save_all",
            "",
            r#"{"files": [{"path": ".env", "text": "hush"}]}"#,
            "",
        ),
        ("mcp_put", "", r#"{"to": ".env", "content": "hush"}"#, ""),
        (
            "check",
            "",
            r#"{"path": "src", "command": "pytest"}"#,
            "pytest",
        ),
        (
            "sql",
            "",
            r#"{"query": "select 1"}"#,
            r#"{"query":"select 1"}"#,
        ),
    ];
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    for (tool, path, arguments, summary) in cases {
        session.begin_turn("work").unwrap();
        let mut call = Call::new("1", tool).arguments(arguments.parse().unwrap());
        if !path.is_empty() {
            call = call.path(path);
        }
        session.record(call, || ()).capture.unwrap();
        let turn = session.turns().unwrap().pop().unwrap();
        assert_eq!(turn.calls[0].summary, summary, "{arguments}");
    }
    let log = serde_json::to_string(&session.events().unwrap()).unwrap();
    assert!(log.contains("select 1") && !log.contains("hush"), "{log}");
}

#[test]
fn the_log_keeps_a_commands_text_only_if_that_goes_to_recorded_files() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    for (command, summary) in [
        ("echo K=hush >.env", "echo '…' >.env"),
        ("sed -i.old s/K/hush/ .env", "sed -i.old '…' .env"),
        ("cat >../x <<E\nhush\nE", "cat >../x <<E … E"),
        ("echo hush >$(echo .env)", "echo '…' >$(echo '…')"),
        (
            "sed -i.old s/K/hush/ $(find . -name .env)",
            "sed -i.old '…' $(find . -name .env)",
        ),
        ("echo hush >.env & wait", "echo '…' >.env & wait"),
        ("echo plain >a", "echo plain >a"),
    ] {
        session.begin_turn("work").unwrap();
        session.begin_call(shell_call(command)).unwrap();
        sandbox.sh(command);
        let end = End::new("call").command(command, &sandbox.root);
        session.end_call(end).unwrap();
        let turn = session.turns().unwrap().pop().unwrap();
        assert_eq!(turn.calls[0].summary, summary);
    }
    let log = serde_json::to_string(&session.events().unwrap()).unwrap();
    assert!(!log.contains("hush"), "{log}");
}
