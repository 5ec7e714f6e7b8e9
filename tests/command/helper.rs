//! The hooks' helper: it leaves when it should, and recording does not depend on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::Duration;

use crate::BINARY;
use crate::support::Sandbox;
#[cfg(unix)]
use crate::support::assert_same;

/// Long enough for any machine; it only keeps a failure from hanging.
#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = |_: &u32| std::thread::sleep(Duration::from_millis(20));
    (0..3000)
        .inspect(pause)
        .find_map(|_| attempt())
        .expect("it never happened")
}

fn wait_until_free(lock: &Path) {
    let lock = fs::File::open(lock).unwrap();
    eventually(|| lock.try_lock().ok());
    release(lock);
}

/// Closing is not enough: a child that another test has just forked holds the file too.
fn release(lock: fs::File) {
    // Wine reports an error here, and closing is enough there.
    let _ = lock.unlock();
    drop(lock);
}

struct Helper(Child);

impl Helper {
    fn start(sandbox: &Sandbox, binary: &Path, idle_seconds: &str) -> Self {
        let mut command = sandbox.program(binary);
        Self(
            command
                .arg("helper")
                .env("TURNBACK_HELPER_IDLE_SECONDS", idle_seconds)
                .spawn()
                .unwrap(),
        )
    }

    fn answering(sandbox: &Sandbox, binary: &Path) -> Self {
        let helper = Self::start(sandbox, binary, "600");
        // It listens before it takes the first snapshot.
        let session = sandbox.open_as("default");
        let store = session.store();
        eventually(|| store.join("log.zst").exists().then_some(()));
        eventually(|| (!session.awaits_first_snapshot()).then_some(()));
        wait_until_free(&store.join("lock"));
        helper
    }

    fn exit(&mut self) -> ExitStatus {
        eventually(|| self.0.try_wait().unwrap())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn hooks_start_one_and_it_records_for_them() {
    let sandbox = Sandbox::repository("");
    let hook = |event: &str| {
        let tool = serde_json::json!({"command": "rm a"});
        let event = serde_json::json!({
            "session_id": "s", "cwd": sandbox.root, "hook_event_name": event, "prompt": "go",
            "tool_name": "Bash", "tool_use_id": "1", "tool_input": tool,
        });
        let mut command = sandbox.command("hook claude");
        let ran = crate::feed(
            command.env("TURNBACK_HELPER_IDLE_SECONDS", "600"),
            &event.to_string(),
        );
        assert_eq!((ran.code, &*ran.err), (Some(0), ""));
    };
    hook("SessionStart");
    let store = sandbox.open_as("s").store().to_owned();
    eventually(|| store.join("log.zst").exists().then_some(()));
    let note = fs::read(store.join("helper.json")).unwrap();
    hook("UserPromptSubmit");
    hook("PreToolUse");
    sandbox.sh("rm a");
    hook("PostToolUse");
    hook("Stop");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("a"), "a\n");
    assert_eq!(fs::read(store.join("helper.json")).unwrap(), note);

    hook("SessionEnd");
    assert!(!store.join("helper.json").exists());
    wait_until_free(&store.join("helper.lock"));
}

#[test]
#[cfg(unix)]
fn a_helper_that_dies_or_hangs_in_mid_call_loses_nothing() {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};

    for signal in [Signal::KILL, Signal::STOP] {
        let sandbox = Sandbox::repository("");
        let mut helper = Helper::answering(&sandbox, Path::new(BINARY));
        let before = sandbox.listing();
        sandbox.ok("turn begin work");
        sandbox.ok("call begin 1");
        sandbox.sh("rm a");
        kill_process(Pid::from_child(&helper.0), signal).unwrap();
        assert_eq!(sandbox.ok("call end 1"), "a\n");
        assert_eq!(helper.exit().signal(), Some(Signal::KILL.as_raw()));
        sandbox.ok("undo");
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn it_leaves_when_idle() {
    assert!(
        Helper::start(&Sandbox::repository(""), Path::new(BINARY), "1")
            .exit()
            .success()
    );
}

#[test]
#[cfg_attr(windows, ignore = "Windows keeps open files from being deleted")]
fn it_leaves_when_its_store_or_its_binary_is_gone() {
    for gone in ["home", "bin"] {
        let sandbox = Sandbox::repository(&format!("mkdir ../bin; cp '{BINARY}' ../bin/turnback"));
        let mut helper = Helper::answering(&sandbox, &sandbox.top.join("bin/turnback"));
        fs::remove_dir_all(sandbox.top.join(gone)).unwrap();
        assert!(
            helper.exit().success() && !sandbox.top.join(gone).exists(),
            "{gone}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn it_keeps_no_descriptor_that_its_hook_inherited() {
    let sandbox = Sandbox::repository("");
    let hook = |event| {
        let event =
            serde_json::json!({"session_id": "s", "cwd": sandbox.root, "hook_event_name": event});
        format!("echo '{event}' | TURNBACK_HELPER_IDLE_SECONDS=600 {BINARY} hook claude")
    };
    sandbox.sh(&format!(
        "exec 9>../lock; flock 9; {}",
        hook("SessionStart")
    ));
    let socket = sandbox.open_as("s").store().join("helper.json");
    eventually(|| socket.exists().then_some(()));
    let lock = sandbox.sh("flock -n ../lock echo free || echo held");
    sandbox.sh(&hook("SessionEnd"));
    assert_eq!(lock, "free\n");
}

/// While the file is kept, hooks take it that a helper is starting.
fn as_if_starting(sandbox: &Sandbox) -> (PathBuf, fs::File) {
    let store = sandbox.open_as("default").store().to_owned();
    fs::create_dir_all(&store).unwrap();
    let lock = fs::File::create(store.join("helper.lock")).unwrap();
    lock.lock().unwrap();
    (store, lock)
}

/// One event of a turn that writes the file `a`.
fn hook_of_an_edit(sandbox: &Sandbox, event: &str) -> String {
    let event = serde_json::json!({
        "session_id": "default", "cwd": sandbox.root, "hook_event_name": event, "prompt": "go",
        "tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": "a"},
    });
    let mut command = sandbox.command("hook claude");
    let command = command.env("TURNBACK_HELPER_IDLE_SECONDS", "600");
    crate::feed(command, &event.to_string()).out
}

#[test]
fn it_finishes_the_first_snapshot_of_a_session_that_has_ended_and_then_leaves() {
    let sandbox = Sandbox::repository("");
    let (_, starting) = as_if_starting(&sandbox);
    sandbox.sh("mkdir d; echo 1 >d/f");
    let in_steps = sandbox.options().snapshot_in_steps(true);
    let session = in_steps.open(&sandbox.root, "default").unwrap();
    session.begin_turn("go").unwrap();
    hook_of_an_edit(&sandbox, "SessionEnd");
    assert!(session.awaits_first_snapshot());
    release(starting);
    let mut helper = Helper::start(&sandbox, Path::new(BINARY), "600");
    assert!(helper.exit().success());
    assert!(!session.awaits_first_snapshot());
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_with_other_settings_does_its_own_work() {
    let sandbox = Sandbox::repository("echo secret >.gitignore; echo 1 >secret");
    let _helper = Helper::answering(&sandbox, Path::new(BINARY));
    sandbox.sh(
        "mkdir -p ../other/turnback; echo 'include = [\"secret\"]' >../other/turnback/config.toml",
    );
    let other = sandbox.root.with_file_name("other");
    for line in ["run -- rm secret", "undo"] {
        let mut command = sandbox.command(line);
        command.env("XDG_CONFIG_HOME", &other);
        assert_eq!(crate::feed(&mut command, "").code, Some(0));
    }
    assert_eq!(sandbox.read("secret"), "1\n");
}

#[test]
fn a_postponed_prompt_outlives_its_helper() {
    let sandbox = Sandbox::repository("");
    let (store, _starting) = as_if_starting(&sandbox);
    let hook = |event| hook_of_an_edit(&sandbox, event);
    hook("UserPromptSubmit");
    assert!(!store.join("log.zst").exists());
    let prompt = fs::read_dir(store.join("postponed")).unwrap().next();
    let prompt = prompt.unwrap().unwrap().path();
    let request = fs::read(&prompt).unwrap();
    hook("PreToolUse");
    sandbox.sh("echo agent >a");
    hook("PostToolUse");
    hook("Stop");
    sandbox.sh("echo mine >b");
    assert_eq!(sandbox.json("undo")["turns"][0]["text"], "go");
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["a\n", "mine\n"]);

    // A power cut may bring the request back.
    fs::write(prompt, request).unwrap();
    sandbox.ok("redo");
    assert_eq!(sandbox.read("a"), "agent\n");
}

#[test]
fn postponed_requests_keep_their_order_whatever_the_clock_says() {
    let sandbox = Sandbox::repository("");
    let (store, _starting) = as_if_starting(&sandbox);
    // An earlier release named its requests by the time. This one is from the year 2500.
    let queue = store.join("postponed");
    fs::create_dir(&queue).unwrap();
    let first = r#"{"method": "turn.begin", "params": {"text": "first"}}"#;
    fs::write(queue.join("16725225600000000000-0"), first).unwrap();
    hook_of_an_edit(&sandbox, "UserPromptSubmit");
    assert_eq!(fs::read_dir(&queue).unwrap().count(), 2);
    let turns = &sandbox.json("log")["turns"];
    assert_eq!([&turns[0]["text"], &turns[1]["text"]], ["first", "go"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_waits_says_for_whom() {
    use std::io::{BufRead, BufReader};
    let sandbox = Sandbox::repository("");
    sandbox.ok("turn begin work");
    let lock = fs::File::open(sandbox.open_as("default").store().join("lock")).unwrap();
    lock.lock().unwrap();
    let mut waiting = sandbox
        .command("turn end")
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(waiting.stderr.take().unwrap())
        .lines()
        .next();
    lock.unlock().unwrap();
    assert!(waiting.wait().unwrap().success());
    assert!(
        said.unwrap()
            .unwrap()
            .contains(&format!("waiting for process {} ", std::process::id()))
    );
}

/// What waits out a real time limit.
mod slow {
    use super::{Sandbox, as_if_starting, fs, hook_of_an_edit};

    #[test]
    fn a_tool_runs_with_a_warning_if_the_first_snapshot_outlasts_the_hook() {
        let sandbox = Sandbox::repository("");
        let (store, _starting) = as_if_starting(&sandbox);
        let busy = fs::File::create(store.join("lock")).unwrap();
        busy.lock().unwrap();
        let said = hook_of_an_edit(&sandbox, "PreToolUse");
        let warning = r#"{"systemMessage":"turnback: a call is not protected"#;
        assert!(said.starts_with(warning), "{said}");
        super::release(busy);
        let later = sandbox.json("status")["warnings"].to_string();
        assert!(later.contains("a call is not protected"), "{later}");
    }
}
