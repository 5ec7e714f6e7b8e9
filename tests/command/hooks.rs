//! `turnback hook`, with payloads written to Claude Code's documented schema.

use serde_json::{Value, json};

use crate::feed;
use crate::support::{Sandbox, assert_same};

struct Claude<'a> {
    sandbox: &'a Sandbox,
    helper_seconds: &'a str,
}

impl Claude<'_> {
    /// Returns what the hook printed.
    #[track_caller]
    fn emit(&self, event: &str, mut payload: Value) -> String {
        payload["session_id"] = "3f6c".into();
        payload["hook_event_name"] = event.into();
        payload
            .as_object_mut()
            .unwrap()
            .entry("cwd")
            .or_insert(json!(self.sandbox.root));
        let mut hook = self.sandbox.command("hook claude");
        let ran = feed(
            hook.env("TURNBACK_HELPER_IDLE_SECONDS", self.helper_seconds),
            &payload.to_string(),
        );
        assert_eq!((ran.code, &*ran.err), (Some(0), ""));
        ran.out
    }

    fn prompt(&self, id: &str) -> String {
        self.emit(
            "UserPromptSubmit",
            json!({"prompt": format!("prompt {id}"), "prompt_id": id}),
        )
    }

    /// `end` is the event after the tool, if one comes.
    fn tool(&self, name: &str, input: impl serde::Serialize, effect: &str, end: Option<&str>) {
        let call = json!({"tool_name": name, "tool_input": input, "tool_use_id": format!("toolu_{effect}"), "tool_response": {}});
        assert_eq!(self.emit("PreToolUse", call.clone()), "");
        self.sandbox.sh(effect);
        end.inspect(|event| assert_eq!(self.emit(event, call), ""));
    }
}

const ENDED: Option<&str> = Some("PostToolUse");

#[test]
fn a_turn_is_undone_from_a_terminal_and_the_model_is_told() {
    for helper_seconds in ["0", "20"] {
        let sandbox = Sandbox::repository("");
        let claude = Claude {
            sandbox: &sandbox,
            helper_seconds,
        };
        assert_eq!(
            claude.emit("SessionStart", json!({"source": "startup"})) + &claude.prompt("1"),
            ""
        );
        claude.tool("Read", json!({"file_path": "a"}), "echo mine >notes", ENDED);
        claude.tool(
            "Write",
            json!({"file_path": sandbox.root.join("a")}),
            "echo agent >a; echo mine >b",
            ENDED,
        );
        claude.tool(
            "Bash",
            json!({"command": "rm -r src; false"}),
            "rm -r src",
            Some("PostToolUseFailure"),
        );
        claude.tool("Bash", json!({"command": "refused"}), "true", None);
        claude.emit("Stop", json!({}));
        sandbox.sh("echo mine >later");

        let outcome = sandbox.json("undo");
        assert_eq!(
            outcome["files"],
            json!([{"path": "a", "action": "modify"}, {"path": "src/m", "action": "create"}])
        );
        assert_eq!(outcome["warnings"], json!([]));
        let told: Value = serde_json::from_str(&claude.prompt("2")).unwrap();
        assert!(
            told["hookSpecificOutput"]["additionalContext"]
                .as_str()
                .unwrap()
                .ends_with(r#"["a","src/m"]"#)
        );
        assert_eq!(claude.prompt("3"), "");
        let mut hosts = sandbox.json("doctor")["hosts"].take();
        assert!(
            hosts[1]["host"] == "claude" && hosts[1]["lastRecorded"].take().is_u64(),
            "{hosts}"
        );
        claude.emit("SessionEnd", json!({}));
        assert!(!sandbox.open_as("3f6c").store().join("helper.json").exists());
    }
}

#[test]
fn undo_works_at_once_after_an_interrupt() {
    for helper_seconds in ["0", "20"] {
        let sandbox = Sandbox::repository("");
        let claude = Claude {
            sandbox: &sandbox,
            helper_seconds,
        };
        let before = sandbox.listing();
        claude.prompt("1");
        claude.tool("Bash", json!({"command": "rm -r *"}), "rm -r a src", None);
        claude.emit("Interrupt", json!({"reason": "stop"}));
        sandbox.ok("undo");
        assert_same(&sandbox.listing(), &before);
        claude.emit("SessionEnd", json!({}));
    }
}

#[test]
fn subagents_wake_ups_and_a_wandering_folder_stay_in_the_persons_turn() {
    let sandbox = Sandbox::repository("");
    let claude = Claude {
        sandbox: &sandbox,
        helper_seconds: "0",
    };
    claude.prompt("1");
    claude.emit(
        "UserPromptSubmit",
        json!({"prompt": "task", "agent_id": "sub"}),
    );
    claude.emit(
        "UserPromptSubmit",
        json!({"prompt": "a job ended", "source": "system"}),
    );
    let call = json!({"tool_name": "Bash", "tool_use_id": "1", "agent_id": "sub", "cwd": sandbox.top.join("outside")});
    claude.emit("PreToolUse", call.clone());
    sandbox.sh("rm a");
    claude.emit("PostToolUse", call);
    let turns = sandbox.json("log")["turns"].take();
    assert_eq!(
        (
            turns.as_array().unwrap().len(),
            &turns[0]["files"][0]["path"]
        ),
        (1, &json!("a"))
    );
}

#[test]
fn only_a_test_run_that_is_known_to_have_passed_is_a_checkpoint() {
    let sandbox = Sandbox::repository("");
    let claude = Claude {
        sandbox: &sandbox,
        helper_seconds: "0",
    };
    claude.prompt("1");
    claude.tool("Bash", json!({"command": "npm test"}), ": 1", ENDED);
    claude.tool(
        "Bash",
        json!({"command": "npm test"}),
        ": 2",
        Some("PostToolUseFailure"),
    );
    claude.tool(
        "Bash",
        json!({"command": "npm test", "run_in_background": true}),
        ": 3",
        ENDED,
    );
    let calls = sandbox.json("log")["turns"][0]["calls"].take();
    assert_eq!(
        [0, 1, 2].map(|index| calls[index]["checkpoint"]["kind"] == "test-pass"),
        [true, false, false]
    );
}

#[test]
fn a_failing_hook_never_disturbs_the_agent_and_is_reported_later() {
    let prompt = |sandbox: &Sandbox| {
        json!({"session_id": "s", "cwd": sandbox.root, "hook_event_name": "BeforeAgent"})
            .to_string()
    };
    for (line, out) in [
        ("hook claude", ""),
        ("hook gemini", "{}\n"),
        ("hook", "{}\n"),
        ("hook gemini --what", "{}\n"),
    ] {
        let sandbox = Sandbox::repository("");
        sandbox.ok("run -- rm a");
        let ran = feed(&mut sandbox.command(line), "not JSON");
        assert_eq!((ran.code, &*ran.out), (Some(0), out), "{line}");
        for later in ["status", "undo"] {
            assert!(
                sandbox.json(later)["warnings"]
                    .to_string()
                    .contains("a hook failed"),
                "{line}, then {later}"
            );
        }
        let no_home = feed(
            sandbox
                .command(line)
                .envs(["TMPDIR", "TMP"].map(|name| (name, &sandbox.top)))
                .env("TURNBACK_HOME", sandbox.root.join("b/home")),
            &prompt(&sandbox),
        );
        // Only a hook that has understood the prompt can tell the person.
        let is_understood = matches!(line, "hook claude" | "hook codex" | "hook gemini");
        let warning = "{\"systemMessage\":\"turnback: nothing is being recorded";
        let is_warning = no_home.out.starts_with(warning);
        assert!(
            no_home.code == Some(0) && (no_home.out == out || (is_warning && is_understood)),
            "{line}: {no_home:?}"
        );
    }
}

#[test]
fn half_a_character_in_a_payload_is_no_failure() {
    let sandbox = Sandbox::repository("");
    let payload = json!({"session_id": "s", "cwd": sandbox.root, "hook_event_name": "UserPromptSubmit", "prompt": "cut HALF"});
    feed(
        &mut sandbox.command("hook claude"),
        &payload
            .to_string()
            .replace("HALF", r"\ud83d\ude00 \\ud83d \ud83d"),
    );
    assert_eq!(
        sandbox.json("log")["turns"][0]["text"],
        "cut 😀 \\ud83d \u{fffd}"
    );
}

fn without_helper(sandbox: &Sandbox) -> Claude<'_> {
    Claude {
        sandbox,
        helper_seconds: "0",
    }
}

impl Claude<'_> {
    /// A shell call that ends, with more fields in both its events.
    fn shell(&self, command: &str, mut fields: Value) {
        fields["tool_name"] = "Bash".into();
        fields["tool_input"] = json!({"command": command});
        fields["tool_use_id"] = command.into();
        self.emit("PreToolUse", fields.clone());
        let folder = fields["cwd"].as_str().unwrap_or(".");
        self.sandbox.sh(&format!("cd {folder}; {command}"));
        self.emit("PostToolUse", fields);
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn work_in_another_worktree_is_undone_with_its_turn() {
    for place in ["project/build/feature", "beside"] {
        let sandbox = Sandbox::repository(&format!("git worktree add -q ../{place}"));
        let worktree = sandbox.top.join(place);
        let claude = without_helper(&sandbox);
        claude.prompt("1");
        claude.shell("rm b", json!({"cwd": worktree, "prompt_id": "1"}));
        claude.emit("Stop", json!({"cwd": worktree}));
        claude.emit("SessionStart", json!({"cwd": worktree, "source": "resume"}));
        claude.shell("rm a", json!({"cwd": worktree, "prompt_id": "1"}));
        claude.emit("Stop", json!({"cwd": worktree}));

        let outcome = sandbox.json("undo");
        assert_eq!(outcome["notices"], json!([]));
        assert_eq!(outcome["turns"][0]["text"], "prompt 1");
        assert!(worktree.join("a").exists() && worktree.join("b").exists());
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn a_launch_owns_its_subagents_worktree_and_nothing_that_the_person_does_meanwhile() {
    let folder = ".claude/worktrees";
    for setup in ["", "echo .claude >>.gitignore; commit; mkdir .claude"] {
        let sandbox = Sandbox::repository(setup);
        let claude = without_helper(&sandbox);
        claude.prompt("1");
        let launch = |id: &str| {
            let input = json!({"isolation": "worktree", "run_in_background": id == "x"});
            json!({"tool_name": "Agent", "tool_input": input, "tool_use_id": id})
        };
        claude.emit("PreToolUse", launch("x"));
        sandbox.sh("tick; git branch early");
        claude.emit("PreToolUse", launch("y"));
        sandbox.sh(&format!("tick; git worktree add -q {folder}/x"));
        claude.emit("PostToolUse", launch("x"));
        sandbox.sh("tick; mkdir g; for n in $(seq 60); do echo $n >g/$n; done");
        claude.emit("SubagentStart", json!({"agent_id": "x"}));
        sandbox.sh(&format!("git worktree add -q {folder}/y"));
        claude.emit("SubagentStart", json!({"agent_id": "y"}));
        sandbox.sh("tick; echo mine >b; git branch mine");
        let cwd = sandbox.root.join(folder).join("y");
        claude.shell(
            "rm a; git commit -qam y",
            json!({"agent_id": "y", "cwd": cwd}),
        );
        claude.emit("SubagentStop", json!({"agent_id": "y"}));
        claude.emit("PostToolUse", launch("y"));
        claude.emit("Stop", json!({}));

        let asked = sandbox.json("undo --dry-run").to_string();
        assert!(
            asked.contains("1 commit on y") && !asked.contains("staged"),
            "{asked}"
        );
        let ran = feed(&mut sandbox.command("undo --git undo"), "");
        assert!(
            ran.code == Some(0) && !ran.out.contains("no files") && !ran.out.contains("ignored"),
            "{}",
            ran.out
        );
        let state = "cat b g/60; git branch --list early mine x y; find . -mindepth 2 -name .git";
        assert_eq!(sandbox.sh(state), "mine\n60\n  early\n  mine\n");
    }
}

#[test]
fn a_command_that_goes_into_another_worktree_is_undone_with_its_turn() {
    let sandbox = Sandbox::repository("git worktree add -q ../beside");
    let claude = without_helper(&sandbox);
    claude.prompt("1");
    claude.shell("cd ../beside && rm b", json!({"prompt_id": "1"}));
    claude.emit("Stop", json!({}));
    assert_eq!(sandbox.json("undo")["unprotected"], json!([]));
    assert_eq!(sandbox.read("../beside/b"), "b\n");
}

#[test]
#[cfg_attr(windows, ignore = "the shell cannot start the program")]
fn a_run_that_enters_a_workspace_does_not_end_its_redo() {
    let sandbox = Sandbox::repository("cd ../outside; init; echo s >s; echo t >t; commit");
    for (command, result) in [
        ("-C ../outside run -- rm s", "t\n"),
        ("-C ../outside undo", "s\nt\n"),
        ("run -- sh -c 'cd ../outside; rm t'", "s\n"),
        ("-C ../outside redo", ""),
        ("undo", "t\n"),
    ] {
        let program = turnback::path_to_text(env!("CARGO_BIN_EXE_turnback"));
        sandbox.sh(&format!("'{program}' {command}"));
        assert_eq!(sandbox.sh("ls ../outside"), result, "{command}");
    }
}

#[test]
fn what_also_cannot_return_is_not_offered_again() {
    for making in ["echo 1 >.env", "init; mkdir d; echo 1 >d/x"] {
        let sandbox = Sandbox::repository("");
        sandbox.turn(&sandbox.open(), "rm a");
        sandbox.sh(&format!("mkdir n; cd n; {making}"));
        assert!(sandbox.ok("undo").contains("--also"));
        let said = sandbox.ok("undo --also n");
        assert!(said.contains("  n") && !said.contains("--also"), "{said}");
    }
}

#[test]
fn a_home_folder_that_is_a_repository_is_not_recorded_for_one_call() {
    let sandbox = Sandbox::repository("cd ../user; init; echo 1 >x");
    let claude = without_helper(&sandbox);
    claude.prompt("1");
    claude.shell("cd ../user && rm x", json!({"prompt_id": "1"}));
    assert_eq!(sandbox.home().sessions().unwrap().len(), 1);
}

#[test]
fn a_conversation_that_is_resumed_in_another_folder_records_that_one() {
    let sandbox = Sandbox::repository("echo 1 >../outside/x");
    let claude = without_helper(&sandbox);
    claude.prompt("1");
    let there = json!(sandbox.top.join("outside"));
    claude.emit("SessionStart", json!({"cwd": there, "source": "resume"}));
    claude.emit("UserPromptSubmit", json!({"cwd": there, "prompt": "on"}));
    claude.shell("rm x", json!({"cwd": there}));
    assert_eq!(sandbox.json("-C ../outside undo")["files"][0]["path"], "x");
}

#[test]
fn work_after_an_undo_in_mid_turn_gets_a_turn_of_its_own() {
    let sandbox = Sandbox::repository("");
    let claude = without_helper(&sandbox);
    claude.prompt("1");
    claude.shell("rm a", json!({"prompt_id": "1"}));
    let good = sandbox.listing();
    claude.prompt("2");
    claude.shell("rm b", json!({"prompt_id": "2"}));
    sandbox.ok("undo");
    claude.shell("touch more", json!({"prompt_id": "2"}));
    claude.emit("Stop", json!({}));
    sandbox.ok("undo");
    assert_same(&sandbox.listing(), &good);
    assert!(claude.prompt("3").contains(r#"[\"b\",\"more\"]"#));
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix processes")]
fn a_call_that_never_ends_leaves_its_changes_in_doubt() {
    let sandbox = Sandbox::repository("");
    let claude = without_helper(&sandbox);
    claude.prompt("1");
    claude.tool("Bash", json!({"command": "./deploy"}), "echo mine >b", None);
    assert_eq!(
        sandbox.json("undo --dry-run")["conflicts"][0]["kind"],
        "doubt"
    );
}

#[test]
fn hooks_from_an_earlier_version_are_pointed_out() {
    let sandbox = Sandbox::repository("mkdir ~/.claude");
    let hook = json!([{"hooks": [{"type": "command", "command": "turnback hook claude"}]}]);
    let settings = json!({"hooks": {"PreToolUse": hook, "PostToolUse": hook}});
    std::fs::write(
        sandbox.top.join("user/.claude/settings.json"),
        settings.to_string(),
    )
    .unwrap();
    without_helper(&sandbox).prompt("1");
    assert_eq!(
        sandbox.json("status")["notices"][0]["kind"],
        "hooksOutdated"
    );
    let doctor = sandbox.run("doctor");
    assert!((doctor.out + &doctor.err).contains("install claude` again"));
    sandbox.ok("install claude");
    assert_eq!(sandbox.json("status")["warnings"], json!([]));

    // An earlier version's /undo still works, though it has fewer files.
    sandbox.sh("rm ~/.claude/commands/turns.md");
    let warnings = sandbox.json("status")["warnings"].to_string();
    assert!(warnings.contains("lacks some of the files"), "{warnings}");
}

#[test]
fn a_store_that_cannot_be_written_is_told_once() {
    let sandbox = Sandbox::repository("touch ../blocked; mkdir ../temporary");
    let said = |event: &str| {
        let payload = json!({"session_id": "3f6c", "cwd": sandbox.root, "hook_event_name": event, "prompt": "work"});
        let mut hook = sandbox.command("hook claude");
        hook.env("TURNBACK_HOME", sandbox.top.join("blocked/store"));
        hook.envs(["TMPDIR", "TMP"].map(|name| (name, sandbox.top.join("temporary"))));
        let ran = feed(&mut hook, &payload.to_string());
        assert_eq!(ran.code, Some(0));
        ran.out.contains("systemMessage") && ran.out.contains("nothing is being recorded")
    };
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "UserPromptSubmit",
    ];
    assert_eq!(events.map(said), [false, true, false, false]);
}

#[test]
#[cfg(unix)]
fn a_command_of_gemini_cli_is_read_in_the_folder_that_it_names() {
    let sandbox = Sandbox::repository("echo kept >../outside/f");
    sandbox.ok("protect");
    let emit = |event: &str| {
        let arguments = json!({"command": "rm f", "dir_path": "../outside"});
        let payload = json!({"session_id": "3f6c", "cwd": sandbox.root, "hook_event_name": event, "tool_name": "run_shell_command", "tool_input": arguments});
        assert_eq!(
            feed(&mut sandbox.command("hook gemini"), &payload.to_string()).err,
            ""
        );
    };
    emit("BeforeTool");
    sandbox.sh("rm ../outside/f");
    emit("AfterTool");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("../outside/f"), "kept\n");
}

#[test]
fn a_notice_is_dropped_only_if_all_its_jobs_are_of_undone_turns() {
    let sandbox = Sandbox::repository("");
    let claude = Claude {
        sandbox: &sandbox,
        helper_seconds: "0",
    };
    for name in ["stands", "undone"] {
        claude.prompt(name);
        claude.tool("Bash", json!({}), &format!("touch {name}"), ENDED);
    }
    sandbox.json("undo");
    let cases: [(&[&str], bool); 4] = [
        (&["undone"], true),
        (&["stands"], false),
        (&["unknown"], false),
        (&["undone", "stands"], false),
    ];
    for (names, is_dropped) in cases {
        let notice =
            |name| format!("<task-notification><tool-use-id>toolu_touch {name}</tool-use-id>");
        let notices: Vec<_> = names.iter().map(notice).collect();
        let printed = claude.emit("UserPromptSubmit", json!({"prompt": notices.concat()}));
        assert_eq!(printed.contains("block"), is_dropped, "{names:?}");
    }
}

#[test]
fn a_late_end_of_a_batch_leaves_the_next_call_and_the_persons_save_alone() {
    for helper_seconds in ["0", "20"] {
        let sandbox = Sandbox::repository("");
        let claude = Claude {
            sandbox: &sandbox,
            helper_seconds,
        };
        let batch = json!({"tool_calls": [{"tool_use_id": "toolu_echo mine >b"}]});
        let next = json!({"tool_name": "Bash", "tool_input": {"command": "./work"}, "tool_use_id": "next"});
        claude.prompt("1");
        claude.tool("Bash", json!({"command": "./denied"}), "echo mine >b", None);
        claude.emit("PreToolUse", next.clone());
        sandbox.sh("rm a");
        claude.emit("PostToolBatch", batch.clone());
        sandbox.sh("rm src/m");
        claude.emit("PostToolUse", next);
        claude.emit("Stop", json!({}));
        assert_eq!(
            sandbox.json("undo --on-conflict keep")["files"],
            json!([{"path": "a", "action": "create"}, {"path": "src/m", "action": "create"}])
        );
        assert_eq!(sandbox.read("b").trim(), "mine");

        claude.emit("SessionEnd", json!({}));
        claude.emit("PostToolBatch", batch);
        assert!(!sandbox.open_as("3f6c").store().join("helper.json").exists());
    }
}
