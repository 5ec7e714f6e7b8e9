//! Wrapping a tool from an agent loop: async, cancelled, in parallel, and with easy mistakes.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;

use turnback::{
    Call, ErrorKind, Job, Json, NewEvent, OnConflict, OutcomeStatus, Role, Session, ToolResult,
    Undo,
};

use crate::support::{Sandbox, done, undo, written};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// An executor: polls `future` until it is ready, or until `gives_up`.
fn run_until<F: Future>(mut future: Pin<&mut F>, gives_up: impl Fn() -> bool) -> Option<F::Output> {
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if gives_up() => return None,
            Poll::Pending => std::thread::park(),
        }
    }
}

fn block_on<F: Future + Send>(future: F) -> F::Output {
    run_until(pin!(future), || false).unwrap()
}

/// Records a tool that calls `start` and never finishes, and drops it as a timeout does.
fn cancel(session: &Session, call: Call, start: impl FnOnce()) {
    let has_started = AtomicBool::new(false);
    let tool = async {
        start();
        has_started.store(true, Ordering::Relaxed);
        std::future::pending::<()>().await;
    };
    let recording = pin!(session.record_async(call, tool));
    assert!(run_until(recording, || has_started.load(Ordering::Relaxed)).is_none());
}

fn in_a_turn(script: &str) -> (Sandbox, Session) {
    let sandbox = Sandbox::repository(script);
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    (sandbox, session)
}

#[track_caller]
fn assert_busy(session: &Session) {
    let error = session.undo(Undo::last_turn()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    // A task that merely outlasts its call looks the same as one that was cancelled.
    assert!(!error.to_string().contains("cancelled"), "{error}");
}

#[test]
fn an_async_tool_is_undone_with_its_messages() {
    let (sandbox, session) = in_a_turn("");
    let reply = NewEvent::new("assistant/message", Json::of(&"done").unwrap());
    session.append(reply).unwrap();
    session.begin_turn("remove it").unwrap();
    let tool = async { sandbox.sh("rm a; echo gone") };
    let recorded = block_on(session.record_async(Call::shell("rm a"), tool));
    assert_eq!(recorded.value.trim(), "gone");
    assert_eq!(written(&undo(&session)), ["a"]);
    let messages = session.messages().unwrap();
    let texts: Vec<_> = messages.iter().map(|it| (it.role, it.text())).collect();
    assert_eq!(
        texts,
        [(Role::User, Some("work")), (Role::Assistant, Some("done"))]
    );
}

/// Each tool is over before `record_async` is even called.
#[test]
fn a_tool_that_starts_before_it_is_awaited_is_undone() {
    let calls: [fn() -> Call; 4] = [
        || Call::shell("rm -r d"),
        || Call::shell("./tidy"),
        || Call::edit("d"),
        || Call::new("c", "tidy"),
    ];
    for (call, protects) in calls.into_iter().zip([true, false, false, false]) {
        let sandbox = Sandbox::repository("mkdir d; echo kept >d/x");
        let options = sandbox.options().protect(protects);
        let session = options.open(&sandbox.root, "chat").unwrap();
        session.begin_turn("work").unwrap();
        let call = call();
        sandbox.sh("rm -r d");
        let recorded = block_on(session.record_async(call, async {}));
        assert_eq!(recorded.capture.unwrap().changed, ["d/x"]);
        done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
        assert_eq!(sandbox.read("d/x"), "kept\n");
    }
}

#[test]
fn an_ignored_file_that_such_a_tool_deletes_is_named() {
    let (sandbox, session) = in_a_turn("echo key >.env");
    let call = Call::shell("rm .env");
    sandbox.sh("rm .env");
    let recorded = block_on(session.record_async(call, async {}));
    let unprotected = recorded.capture.unwrap().unprotected;
    let paths: Vec<_> = unprotected.iter().map(|note| &note.path).collect();
    assert_eq!(paths, [".env"]);
}

#[test]
fn a_save_between_making_a_call_and_using_it_is_not_taken_back_unasked() {
    let (sandbox, session) = in_a_turn("");
    let call = Call::shell("echo tool >>new");
    sandbox.sh("echo mine >b; echo mine >new");
    let tool = async { sandbox.sh("echo tool >>new") };
    block_on(session.record_async(call, tool)).capture.unwrap();
    let outcome = session.undo(Undo::last_turn()).unwrap();
    let asked: Vec<_> = outcome.conflicts.iter().map(|it| &it.path).collect();
    assert_eq!(asked, ["new"]);
    done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
    assert_eq!(sandbox.read("b"), "mine\n");
}

#[test]
#[cfg(feature = "cli")]
fn tokio_runs_and_cancels_a_tool_on_a_thread() {
    use std::time::Duration;
    use tokio::task::spawn_blocking;

    let (sandbox, session) = in_a_turn("");
    let remove = |name| {
        let path = sandbox.root.join(name);
        move || std::fs::remove_file(path).unwrap()
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build().unwrap().block_on(async {
        let recording = session.record_async(Call::edit("a"), spawn_blocking(remove("a")));
        let recorded = tokio::spawn(recording).await.unwrap();
        assert_eq!(recorded.capture.unwrap().changed, ["a"]);

        let has_started = AtomicBool::new(false);
        let tool = async {
            has_started.store(true, Ordering::Relaxed);
            std::future::pending::<()>().await;
        };
        let mut recording = Box::pin(session.record_async(Call::edit("b"), tool));
        while !has_started.load(Ordering::Relaxed) {
            let timed = tokio::time::timeout(Duration::from_millis(1), &mut recording);
            timed.await.unwrap_err();
        }
        drop(recording);
        spawn_blocking(remove("b")).await.unwrap();
    });
    let undo = Undo::last_turn()
        .force(true)
        .on_conflict(OnConflict::Overwrite);
    let outcome = done(session.undo(undo));
    assert_eq!(written(&outcome), ["a", "b"]);
    let kinds: Vec<_> = outcome.notices.iter().map(|notice| notice.kind).collect();
    assert_eq!(kinds, [turnback::NoticeKind::JobNotStopped]);
}

#[test]
fn the_executor_goes_on_while_the_session_is_locked() {
    let (_sandbox, session) = in_a_turn("");
    let lock = std::fs::File::open(session.store().join("lock")).unwrap();
    lock.lock().unwrap();
    let mut recording = pin!(session.record_async(Call::edit("a"), async {}));
    assert!(run_until(recording.as_mut(), || true).is_none());
    drop(lock);
    block_on(recording).capture.unwrap();
}

#[test]
fn what_a_cancelled_tools_thread_removes_comes_back() {
    for call in [Call::edit("a"), Call::new("c", "tidy")] {
        let (sandbox, session) = in_a_turn("");
        let id = call.id().to_owned();
        cancel(&session, call, || ());
        assert_busy(&session);
        std::fs::remove_file(sandbox.root.join("a")).unwrap();
        let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
        assert_eq!(preview.jobs, [Job::hosted(&id)]);
        session.end_job(&id).unwrap();
        sandbox.sh("rm b");
        assert_eq!(written(&undo(&session)), ["a"]);
    }
}

#[test]
fn an_unexplained_write_after_a_dropped_guard_is_in_doubt() {
    let (sandbox, session) = in_a_turn("");
    drop(session.guard(Call::new("c", "tidy")));
    std::fs::write(sandbox.root.join("a"), "whose?").unwrap();
    session.end_job("c").unwrap();
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(outcome.status, OutcomeStatus::Conflict);
}

#[test]
#[cfg(target_os = "linux")]
fn a_cancelled_command_goes_on_as_a_job() {
    let (sandbox, session) = in_a_turn("mkfifo ../go ../gone");
    let command = "read go <../go; rm a; echo >../gone; read never <../go; rm b";
    let mut child = None;
    cancel(&session, Call::shell(command), || {
        child = sandbox.program("sh").args(["-c", command]).spawn().ok();
    });
    let first = session.outline().unwrap()[0].seq;
    session.begin_turn("later").unwrap();
    sandbox.sh("echo >../go; read gone <../gone");
    assert_eq!(written(&done(session.undo(Undo::turn(first)))), ["a"]);
    assert!(!child.unwrap().wait().unwrap().success());
}

#[test]
fn a_guard_outlives_a_prompt_and_keeps_undo_out() {
    let (sandbox, session) = in_a_turn("");
    let guard = session.guard(Call::shell("rm a"));
    assert_busy(&session);
    session.begin_turn("and another thing").unwrap();
    sandbox.sh("rm a");
    assert_eq!(guard.end().unwrap().changed, ["a"]);
    assert!(undo(&session).files.is_empty());
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn an_open_call_keeps_another_threads_undo_out() {
    let (_sandbox, session) = in_a_turn("");
    session.begin_call(Call::edit("a")).unwrap();
    std::thread::scope(|scope| scope.spawn(|| assert_busy(&session)).join().unwrap());
    done(session.undo(Undo::last_turn()));
}

#[test]
fn calls_with_one_id_and_no_turn_are_recorded() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let guards = ["a", "b"].map(|path| (path, session.guard(Call::new("0", "edit").path(path))));
    for (path, guard) in guards {
        std::fs::remove_file(sandbox.root.join(path)).unwrap();
        assert_eq!(guard.end().unwrap().changed, [path]);
    }
    assert!(session.messages().unwrap().is_empty());
    assert_eq!(written(&undo(&session)), ["a", "b"]);
}

#[test]
fn only_tests_that_ran_and_passed_make_a_checkpoint() {
    let (_sandbox, session) = in_a_turn("");
    for (succeeded, output, is_green) in [
        (true, "3 passed in 0.2s", true),
        (true, "", true),
        (true, "1 failed, 3 passed in 0.2s", false),
        (true, "no tests ran in 0.2s", false),
        (false, "3 passed in 0.2s", false),
    ] {
        let result = |(): &()| ToolResult::new(succeeded, output);
        let recording = session.record_async_checked(Call::shell("pytest"), async {}, result);
        block_on(recording).capture.unwrap();
        let call = session.turns().unwrap().remove(0).calls.pop().unwrap();
        assert_eq!(call.checkpoint.is_some(), is_green, "{succeeded}, {output}");
    }
}

/// The host is this test program, run again for this test alone: other tests share its counters.
#[test]
#[cfg(target_os = "linux")]
fn a_persons_save_is_told_from_the_hosts_own_write() {
    use std::time::Duration;
    const NAME: &str = "wrapping::a_persons_save_is_told_from_the_hosts_own_write";

    if std::env::var_os("TURNBACK_TEST_IS_HOST").is_none() {
        let mut host = std::process::Command::new(std::env::current_exe().unwrap());
        let host = host
            .args(["--exact", NAME])
            .env("TURNBACK_TEST_IS_HOST", "1");
        let printed = String::from_utf8(host.output().unwrap().stdout).unwrap();
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    // Samples are of stretches of time, so the two writes must lie apart. If a slow machine leaves
    // the save in doubt, they are put further apart. A wrong verdict fails at once.
    let mut pauses = (0..8).map(|doublings| Duration::from_millis(200 << doublings));
    assert!(pauses.any(is_save_told_apart));
}

/// Has a person save a file between two pauses of a tool. Returns false if undo asks about it.
#[cfg(target_os = "linux")]
fn is_save_told_apart(pause: std::time::Duration) -> bool {
    let sandbox = Sandbox::repository("mkfifo ../go ../saved");
    // The editor is an orphan, and so no part of the host.
    sandbox
        .sh("(timeout 60 sh -c 'read go <../go; echo mine >b; echo >../saved') >/dev/null 2>&1 &");
    let options = sandbox.options().quick_tool(std::time::Duration::ZERO);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("work").unwrap();
    let tool = async {
        std::thread::sleep(pause);
        std::fs::write(sandbox.root.join("../go"), "\n").unwrap();
        std::fs::read(sandbox.root.join("../saved")).unwrap();
        std::thread::sleep(pause);
        std::fs::write(sandbox.root.join("new"), "the tool's").unwrap();
    };
    block_on(session.record_async(Call::shell("./slow >new"), tool))
        .capture
        .unwrap();
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(sandbox.read("b"), "mine\n");
    if outcome.status == OutcomeStatus::Conflict {
        return false;
    }
    assert_eq!(written(&outcome), ["new"]);
    true
}
