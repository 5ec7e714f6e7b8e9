//! Messages name what a person needs to know, in words that they know, and nothing else.

use serde_json::{Value, json};

use crate::feed;
use crate::support::Sandbox;

/// Sends an event to the hook of `host`, and returns what that prints.
fn emit(sandbox: &Sandbox, host: &str, event: &str, mut payload: Value) -> String {
    payload["session_id"] = format!("{host}-0123456789abcdef").into();
    payload["hook_event_name"] = event.into();
    payload["cwd"] = json!(sandbox.root);
    let mut hook = sandbox.command(&format!("hook {host}"));
    feed(&mut hook, &payload.to_string()).out
}

/// Begins a call whose tool never runs. Returns the paths that its warning names.
fn warned_of(sandbox: &Sandbox, tool: &str, input: &Value) -> String {
    let call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": "1"});
    let printed = emit(sandbox, "claude", "PreToolUse", call.clone());
    emit(sandbox, "claude", "PostToolUse", call);
    if printed.is_empty() {
        return printed;
    }
    let printed: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(printed.as_object().unwrap().len(), 1, "{printed}");
    let message = printed["systemMessage"].as_str().unwrap();
    let named = message.strip_prefix("turnback: this call overwrites or deletes ");
    let named = named.and_then(|rest| rest.strip_suffix(", which undo cannot bring back"));
    named.unwrap_or(message).into()
}

fn with_unrecorded_files() -> Sandbox {
    let sandbox = Sandbox::repository(
        "printf 'data/\\nnode_modules/\\n*.log\\n*.pyc\\ntmp/\\n' >>.gitignore; commit
        mkdir -p build data node_modules/x tmp ../other/.cache
        for file in .env build/x data/rows node_modules/x/y x.log x.pyc tmp/x ../other/.cache/x ../notes
        do echo 1 >$file; done
        head -c 3000000 /dev/zero >src/large; tick",
    );
    emit(
        &sandbox,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "go"}),
    );
    sandbox
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix paths")]
fn a_call_that_destroys_something_valuable_and_unrecorded_is_announced() {
    let sandbox = with_unrecorded_files();
    let notes = sandbox.top.join("notes").display().to_string();
    for (command, named) in [
        ("rm .env", ".env"),
        ("echo KEY=2 >.env", ".env"),
        ("mv a .env", ".env"),
        ("rm -r src", "src/large"),
        ("rm data/rows", "data/rows"),
        ("git clean -fdx", ".env, src/large, data"),
        ("git clean -fd", "src/large"),
        ("find . -name .env -delete", ".env"),
        ("rm -rf .git", ".git"),
        ("perl -pi -e s/1/2/ ../notes", &notes),
        ("cat .env; rm a; echo 1 >new; make >/dev/null", ""),
        ("rm -rf build node_modules tmp x.log x.pyc ../other", ""),
        ("echo 1 >data/new; echo 1 >../new", ""),
        ("mv .env .env.old; mv src lib", ""),
        ("git rm -r --cached .; git stash -a; git clean -ndx", ""),
        ("git clean -fdx -e .env -e data -e large", ""),
        ("find . -name '*.pyc' -delete", ""),
        ("find . -type d -empty -delete", ""),
        ("find . -name __pycache__ -prune -exec rm -r {} +", ""),
    ] {
        let input = json!({"command": command});
        assert_eq!(warned_of(&sandbox, "Bash", &input), named, "{command}");
    }
}

#[test]
#[cfg(unix)]
fn the_warning_spells_out_control_characters_in_a_name() {
    let sandbox = with_unrecorded_files();
    let file = sandbox.root.join("data/\x1b[2J");
    std::fs::rename(sandbox.root.join("data/rows"), &file).unwrap();
    let named = warned_of(&sandbox, "Edit", &json!({"file_path": file}));
    assert!(
        named.ends_with("[2J") && !named.contains('\x1b'),
        "{named:?}"
    );
}

#[test]
fn edits_are_announced_once_a_turn_and_nothing_that_protection_saves_is() {
    let sandbox = with_unrecorded_files();
    let edit = json!({"file_path": sandbox.root.join(".env")});
    assert_eq!(warned_of(&sandbox, "Edit", &edit), ".env");
    assert_eq!(warned_of(&sandbox, "Edit", &edit), "");

    sandbox.ok("protect");
    emit(
        &sandbox,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "more"}),
    );
    let clean = json!({"command": "git clean -fdx; rm ../notes"});
    assert_eq!(warned_of(&sandbox, "Bash", &clean), "");
}

#[test]
fn run_warns_before_the_command_and_still_runs_it() {
    let sandbox = Sandbox::repository("echo 1 >.env; tick");
    let ran = sandbox.run("run -- sh -c 'rm .env; echo ran >&2'");
    let start =
        "warning: this call overwrites or deletes .env, which undo cannot bring back\nran\n";
    assert!(ran.err.starts_with(start), "{ran:?}");
    assert!(!sandbox.root.join(".env").exists());
}

#[test]
fn the_headline_of_a_large_undo_stays_on_the_screen() {
    let sandbox = Sandbox::repository("");
    for turn in 0..7 {
        sandbox.ok(&format!("run -- touch {turn}a {turn}b {turn}c {turn}d"));
    }
    let first = &sandbox.json("log")["turns"][0]["seq"];
    let preview = sandbox.ok(&format!("undo {first} --dry-run"));
    assert_eq!(preview.lines().count(), 7 + 28, "{preview}");
    let shown = sandbox.ok(&format!("undo {first}"));
    assert!(shown.lines().count() <= 16, "{shown}");
    assert!(
        shown.contains("and 4 more turns") && shown.contains("and 18 more"),
        "{shown}"
    );
}

#[test]
fn a_lock_file_that_goes_back_names_its_install_command() {
    let sandbox = Sandbox::repository("echo 1 | tee uv.lock src/yarn.lock Cargo.lock; commit");
    sandbox.ok("run -- sh -c 'echo 2 | tee uv.lock src/yarn.lock Cargo.lock Gemfile.lock'");
    let shown = sandbox.ok("undo");
    let advice = shown.lines().filter(|line| line.starts_with("Run "));
    assert_eq!(
        advice.collect::<Vec<_>>(),
        [
            "Run `yarn install` in src, so that the installed packages match yarn.lock.",
            "Run `uv sync`, so that the installed packages match uv.lock.",
        ]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_log_of_an_earlier_turns_job_goes_unnamed() {
    let sandbox = Sandbox::repository("echo 1 >notes.log");
    sandbox.ok("run -- sh -c 'exec >>server.log 2>&1; echo 1; sleep 600 &'");
    sandbox.ok("run -- rm a");
    sandbox.sh("echo 2 | tee -a server.log notes.log");
    let preview = sandbox.json("undo --dry-run");
    let shown = sandbox.ok("undo");
    // This stops the job.
    sandbox.ok("undo --on-conflict keep");
    assert_eq!(preview["left"][1]["path"], "server.log");
    assert!(
        shown.contains("Other changes stay: notes.log changed. "),
        "{shown}"
    );
}

#[test]
fn the_headline_is_repeated_below_a_long_list() {
    let each = |word: &str| format!("for n in $(seq 30); do echo {word} >f$n; done");
    let sandbox = Sandbox::repository(&each("old"));
    sandbox.ok(&format!("run -m many -- sh -c '{}'", each("agent")));
    sandbox.sh(&each("mine"));
    let refused = sandbox.run("undo").out;
    let mut screenful = refused.lines().rev().take(20);
    assert!(
        screenful.any(|line| line.starts_with("Nothing was changed")),
        "{refused}"
    );
    let done = sandbox.ok("undo --on-conflict keep");
    let mut screenful = done.lines().rev().take(20);
    assert!(
        screenful.any(|line| line.starts_with("Undid turn")),
        "{done}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_redo_says_that_a_stopped_job_stays_stopped() {
    let sandbox = Sandbox::repository("");
    sandbox.ok("run -- sh -c 'rm a; sleep 600 >/dev/null 2>&1 &'");
    sandbox.ok("undo");
    let told = sandbox.run("redo").err;
    assert!(
        told.contains("stays stopped") && told.contains("sleep 600"),
        "{told}"
    );
}

#[test]
fn status_and_doctor_name_a_session_by_its_prompt_and_count_no_zero() {
    let sandbox = Sandbox::repository("");
    emit(
        &sandbox,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "fix it"}),
    );
    let call =
        json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "toolu_1"});
    emit(&sandbox, "claude", "PreToolUse", call);
    for shown in [sandbox.ok("status"), sandbox.ok("doctor")] {
        let session = shown.lines().find(|line| line.starts_with("Session"));
        assert!(session.unwrap().contains("(\"fix it\")"), "{shown}");
        assert!(!session.unwrap().contains("0123456789abcdef"), "{shown}");
        assert!(
            !shown.contains("To redo") && !shown.contains("toolu_"),
            "{shown}"
        );
    }
}

#[test]
fn an_empty_undo_hints_at_no_other_agents_turn() {
    let sandbox = Sandbox::repository("");
    emit(
        &sandbox,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "unrelated"}),
    );
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "rm a"}, "tool_use_id": "1"});
    emit(&sandbox, "claude", "PreToolUse", call.clone());
    sandbox.sh("rm a");
    emit(&sandbox, "claude", "PostToolUse", call);
    emit(
        &sandbox,
        "codex",
        "UserPromptSubmit",
        json!({"prompt": "a question"}),
    );
    let shown = sandbox.ok("--session codex undo");
    assert!(
        shown.contains("a question") && !shown.contains("unrelated"),
        "{shown}"
    );
}

#[test]
fn the_help_begins_with_the_everyday_commands_and_lists_the_others() {
    let help = Sandbox::empty().ok("--help");
    assert!(help.contains("Every day:\n  undo "), "{help}");
    for name in ["install", "revert", "gc", "serve", "--json"] {
        assert_eq!(help.matches(&format!("  {name} ")).count(), 1, "{help}");
    }
    assert!(!help.contains("  hook "), "{help}");
}

#[test]
fn undo_says_which_of_the_persons_work_stays() {
    let sandbox = Sandbox::repository("seq 9 >a");
    sandbox.ok("run -- sh -c 'seq 0 9 >a; mkdir docs; echo 1 >docs/api.md'");
    sandbox.sh("echo mine | tee -a a >docs/mine.md; mkdir -p many/few; touch many/1 many/2 many/3 many/few/4");
    let shown = sandbox.ok("undo");
    assert!(shown.contains("Your own edits stay in a. "), "{shown}");
    let left = "Other changes stay: docs/mine.md added, many/ added. ";
    assert!(shown.contains(left), "{shown}");
}

#[test]
fn a_lock_file_in_which_no_package_has_changed_needs_no_install() {
    for (edit, is_advised) in [("s/1.0/1.1/", false), ("s/1.0/1.1/;s/abc/def/", true)] {
        let sandbox = Sandbox::repository(
            r#"printf '  "version": "1.0",\n  "integrity": "abc"\n' >package-lock.json; commit"#,
        );
        sandbox.ok(&format!("run -- perl -pi -e '{edit}' package-lock.json"));
        assert_eq!(sandbox.ok("undo").contains("npm install"), is_advised);
    }
}

#[test]
fn a_new_folder_that_stays_for_its_packages_is_named() {
    let sandbox = Sandbox::repository("echo node_modules >>.gitignore; commit");
    sandbox.ok("run -- sh -c 'mkdir -p app/node_modules; touch app/x app/node_modules/y'");
    let shown = sandbox.ok("undo");
    assert!(shown.contains("app added"), "{shown}");
}

#[test]
fn an_earlier_turns_work_is_not_called_the_persons_own() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = session.begin_turn("launch").unwrap().seq;
    sandbox.turn(&session, "perl -pi -e 's/^1$/later/' src/m");
    let call = turnback::Call::new("1", "edit").path("src/m").turn(first);
    let edit = || sandbox.sh("echo subagent >>src/m");
    session.record(call, edit).capture.unwrap();
    let shown = sandbox.ok("undo");
    assert!(
        shown.contains("Other changes stay: src/m changed."),
        "{shown}"
    );
}
