//! Commands typed into an agent, as its hooks and its plugin pass them on.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::feed;
use crate::support::Sandbox;

/// One conversation of an agent with hooks.
pub struct Chat<'a> {
    sandbox: &'a Sandbox,
    host: &'a str,
    id: &'a str,
    prompts: Cell<u32>,
}

impl<'a> Chat<'a> {
    pub fn new(sandbox: &'a Sandbox, host: &'a str, id: &'a str) -> Self {
        Self {
            sandbox,
            host,
            id,
            prompts: Cell::new(0),
        }
    }

    pub fn emit(&self, event: &str, mut payload: Value) -> Value {
        payload["session_id"] = self.id.into();
        payload["hook_event_name"] = event.into();
        payload["cwd"] = json!(self.sandbox.root);
        payload["prompt_id"] = format!("{}{}", self.id, self.prompts.get()).into();
        let mut hook = self.sandbox.command(&format!("hook {}", self.host));
        let ran = feed(
            hook.env("TURNBACK_HELPER_IDLE_SECONDS", "0"),
            &payload.to_string(),
        );
        assert_eq!((ran.code, &*ran.err), (Some(0), ""));
        serde_json::from_str(&ran.out).unwrap_or_default()
    }

    pub fn say(&self, prompt: &str) -> Value {
        self.prompts.set(self.prompts.get() + 1);
        self.emit("UserPromptSubmit", json!({"prompt": prompt}))
    }

    pub fn work(&self, script: &str) {
        self.say(script);
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": script}, "tool_use_id": "call"});
        self.emit("PreToolUse", call.clone());
        self.sandbox.sh(script);
        self.emit("PostToolUse", call);
    }

    /// The answer to a prompt that is kept from the model.
    #[track_caller]
    pub fn command(&self, line: &str) -> String {
        let output = self.say(line);
        assert_eq!(output["decision"], "block", "{line}");
        output["reason"].as_str().unwrap().into()
    }

    pub fn ask(&self, method: &str, params: &Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut serve = self
            .sandbox
            .command(&format!("--session {} serve --host {}", self.id, self.host));
        let reply: Value =
            serde_json::from_str(&feed(&mut serve, &request.to_string()).out).unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].clone()
    }

    fn step(&self, place: &str, prompts: &[&str]) -> Value {
        self.ask(
            "plugin.step",
            &json!({"view": {"place": place, "prompts": prompts}}),
        )
    }
}

#[test]
fn a_command_begins_no_turn_and_the_fallback_is_mentioned_once() {
    for (host, sign) in [("claude", "/"), ("codex", "")] {
        let sandbox = Sandbox::repository("");
        let chat = Chat::new(&sandbox, host, "chat");
        chat.work("rm a");
        let command = |line: &str| chat.command(&format!("{sign}{line}"));
        assert!(command("undo conversation").contains("nothing was done"));
        assert!(command("undo 999").contains(&format!("`{sign}turns` lists them")));
        assert!(command("undo").contains("The model will be told"));
        assert_eq!(sandbox.read("a"), "a\n");
        assert!(command("redo").ends_with(&format!("`{sign}undo` takes this back.")));
        assert!(command("turns").contains("rm a  (1 file)"));
        assert_eq!(sandbox.json("log")["turns"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_command_behind_the_undone_prompt_is_one() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    let typed = |text: &str| chat.ask("plugin.typed", &json!({"text": text}));
    chat.work("rm a");
    assert_eq!(typed("rm a/undo"), Value::Null);
    chat.command("/undo");
    let expected = json!({"prompt": "rm a", "line": "redo keep"});
    assert_eq!(typed("rm a/redo keep"), expected);
    assert!(chat.command("rm a/redo").starts_with("Redid"));
    chat.command("/undo");
    assert!(chat.say("read docs/redo")["decision"].is_null());
}

#[test]
fn the_status_counts_turns_and_tells_of_a_failure() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    let status = || chat.ask("plugin.status", &json!({}));
    assert_eq!(status(), "turnback: on");
    chat.work("rm a");
    chat.work("touch new");
    assert_eq!(status(), "turnback: 2 turns to undo");
    chat.command("/undo");
    assert_eq!(status(), "turnback: 1 turn to undo, 1 to redo");
    feed(&mut sandbox.command("hook claude"), "no event");
    assert_eq!(
        status(),
        "turnback: recording failed; see `turnback status`"
    );
}

#[test]
fn prose_and_the_persons_own_commands_reach_the_model() {
    let sandbox = Sandbox::repository("");
    let codex = Chat::new(&sandbox, "codex", "one");
    for prompt in ["undo the last edit", "undo 1 2", "redo files", "Turns"] {
        assert!(codex.say(prompt).is_null(), "{prompt}");
    }
    let claude = Chat::new(&sandbox, "claude", "two");
    assert!(
        claude
            .command("/undo the last edit")
            .starts_with("Usage: /undo [N]")
    );
    sandbox.sh("mkdir -p .claude/commands; echo mine >.claude/commands/undo.md");
    assert!(claude.say("/undo").is_null());
    assert!(
        claude
            .ask("plugin.command", &json!({"line": "undo"}))
            .is_null()
    );
}

#[test]
fn a_command_is_refused_during_a_turn_and_never_falls_through_on_a_failure() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "codex", "chat");
    chat.work("rm a");
    let during = chat.emit("UserPromptSubmit", json!({"prompt": "undo"}));
    assert!(
        during["reason"]
            .as_str()
            .unwrap()
            .starts_with("A turn is running")
    );
    let store = sandbox.json("status")["store"].as_str().unwrap().to_owned();
    sandbox.sh(&format!(
        "for log in {store}/log*; do rm $log; mkdir $log; done"
    ));
    assert!(!chat.command("undo").contains("Undid"));
}

#[test]
fn an_agent_that_would_drop_the_answer_undoes_nothing() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("rm a");
    chat.prompts.set(7);
    chat.emit(
        "UserPromptSubmit",
        json!({"prompt": "/undo", "timestamp": "2026-01-01T00:00:00Z"}),
    );
    assert!(!sandbox.root.join("a").exists());
    assert_eq!(sandbox.json("status")["warnings"], json!([]));
}

#[test]
fn the_steps_follow_from_the_log_and_the_model_is_told_only_what_they_leave_out() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "c");
    chat.work("rm a");
    chat.work("rm b");
    assert_eq!(chat.ask("plugin.step", &json!({})), false);
    sandbox.ok("undo");
    sandbox.ok("undo");
    // A crash before the cut leaves the same step to take.
    for _ in 0..2 {
        assert_eq!(
            chat.step("whole", &["c1", "note", "c2"]),
            json!({"step": "cut", "from": 0})
        );
    }
    assert_eq!(chat.step("empty", &[])["step"], "stay");
    sandbox.ok("redo");
    assert_eq!(
        chat.step("empty", &[]),
        json!({"step": "load", "place": "whole"})
    );
    assert_eq!(
        chat.step("whole", &["c1", "note", "c2"]),
        json!({"step": "cut", "from": 2})
    );
    assert_eq!(chat.step("half", &["c1", "note"])["step"], "stay");
    assert!(chat.say("go on").is_null());

    // Here the cut never happens.
    chat.work("rm b");
    sandbox.ok("undo");
    assert_eq!(chat.step("whole", &["c1", "c3", "c4"])["step"], "cut");
    assert!(chat.say("go on").to_string().contains("has undone"));
    assert_eq!(
        chat.step("whole", &["c1", "c3", "c4", "c5"])["step"],
        "stay"
    );
}

#[test]
fn a_fork_and_its_parent_never_take_back_each_others_work() {
    let sandbox = Sandbox::repository("");
    let [parent, fork] = ["parent", "fork"].map(|id| Chat::new(&sandbox, "claude", id));
    parent.work("rm a");
    assert_eq!(fork.ask("plugin.open", &json!({"parent": "parent"})), true);
    assert!(fork.command("/turns").contains("rm a"));
    fork.work("rm b");
    assert!(parent.command("/turns").contains("rm a"));
    parent.command("/undo");
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["a\n", "(none)"]);

    parent.work("echo new >c");
    fork.command("/undo");
    let answer = fork.command("/undo");
    assert!(
        answer.starts_with("Nothing to undo") && answer.contains("another branch"),
        "{answer}"
    );
    assert_eq!(sandbox.sh("cat a b c"), "a\nb\nnew\n");
}

#[test]
fn a_branch_undoes_only_the_turns_that_it_shows() {
    let shown = json!({"parent": "parent", "prompts": ["parent1", "parent2"]});
    // A page may ask about a branch before the agent has loaded it, and a hook reads a transcript.
    for told in ["at once", "later", "in a transcript"] {
        let sandbox = Sandbox::repository("");
        let [parent, fork] = ["parent", "fork"].map(|id| Chat::new(&sandbox, "claude", id));
        for script in ["rm a", "rm b", "rm src/m"] {
            parent.work(script);
        }
        let rows = ["parent1", "parent2"].map(|id| {
            json!({"uuid": id, "promptId": id, "forkedFrom": {"sessionId": "parent"}}).to_string()
        });
        let transcript = sandbox.top.join("fork.jsonl");
        std::fs::write(&transcript, rows.join("\n") + "\n").unwrap();
        if told == "later" {
            fork.ask("plugin.open", &json!({"parent": "parent"}));
        }
        let origin = match told {
            "in a transcript" => &json!({"transcript": transcript}),
            _ => &shown,
        };
        fork.ask("plugin.open", origin);
        assert!(fork.command("/undo").contains("another branch"), "{told}");
        assert_eq!(sandbox.read("src/m"), "(none)");

        // Once the parent has undone the rest, the branch shows all that stands.
        parent.command("/undo");
        fork.ask("plugin.open", origin);
        fork.command("/undo");
        assert_eq!([sandbox.read("a"), sandbox.read("b")], ["(none)", "b\n"]);
        let note = fork.say("go on").to_string();
        assert!(
            note.contains("has undone") && note.contains("\\\"b\\\""),
            "{note}"
        );
        assert!(parent.command("/undo").contains("rm a"));
    }
}

#[test]
fn the_copy_that_an_undo_has_made_keeps_the_history() {
    for is_reported in [true, false] {
        let sandbox = Sandbox::repository("");
        let [first, copy] = ["first", "copy"].map(|id| Chat::new(&sandbox, "claude", id));
        first.work("rm a");
        first.work("touch new");
        sandbox.ok("undo");
        assert_eq!(first.step("first", &["first1", "first2"])["step"], "cut");
        if is_reported {
            first.ask("plugin.copied", &json!({"copy": "copy"}));
        }
        let origin = json!({"parent": "first", "prompts": ["first1"]});
        copy.ask("plugin.open", &origin);
        copy.say("why?");
        assert!(copy.command("/turns").contains("rm a"), "{is_reported}");
        assert!(first.command("/undo").contains("another branch"));
    }
}

#[test]
fn the_model_is_told_of_a_redo_that_its_conversation_has_not_followed() {
    for is_resumed in [false, true] {
        let sandbox = Sandbox::repository("");
        let chat = Chat::new(&sandbox, "codex", "c");
        chat.work("rm a");
        sandbox.ok("undo");
        assert_eq!(chat.step("whole", &["c1"])["step"], "cut");
        assert_eq!(chat.step("empty", &[])["step"], "stay");
        sandbox.ok("redo");
        chat.step("now", if is_resumed { &["c1"] } else { &[] });
        let note = chat.say("go on").to_string();
        let is_told = note.contains("brought back") && note.contains("\\\"a\\\"");
        assert_eq!(is_told, !is_resumed, "{note}");
    }
}

#[test]
fn a_fork_that_is_seen_late_leaves_its_parents_later_work_alone() {
    let sandbox = Sandbox::repository("");
    let [parent, fork] = ["parent", "fork"].map(|id| Chat::new(&sandbox, "claude", id));
    parent.work("rm a");
    let forked_at = sandbox.json("log")["turns"][0]["time"].clone();
    parent.work("rm b");
    let origin = json!({"parent": "parent", "forkedAt": forked_at});
    assert_eq!(fork.ask("plugin.open", &origin), false);
    assert!(fork.command("/undo").starts_with("Nothing to undo"));
    assert_eq!(sandbox.read("b"), "(none)");
}

#[test]
fn an_earlier_turn_comes_back_and_the_model_is_told() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo new >n");
    let seq = sandbox.json("log")["turns"][0]["seq"].clone();
    chat.command("/undo");
    chat.say("why did you do that?");
    assert!(chat.command("/redo").contains(&format!("`/redo {seq}`")));
    assert!(chat.command("/turns").contains("(1 file, undone)"));
    assert!(
        chat.command(&format!("/redo {seq}"))
            .starts_with("Brought back")
    );
    assert_eq!(sandbox.read("n"), "new\n");
    assert!(
        chat.say("go on")
            .to_string()
            .contains("no longer as you left")
    );
}

#[test]
fn a_conflict_quotes_no_lines_inside_an_agent() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo agent >a");
    sandbox.sh("echo secret >a");
    let answer = chat.command("/undo");
    assert!(
        answer.contains("markers") && !answer.contains("secret"),
        "{answer}"
    );
    chat.command("/undo markers");
    assert!(sandbox.read("a").starts_with("<<<<<<< current\nsecret\n"));
}

#[test]
fn following_the_hints_settles_conflicts_in_git_and_in_files_in_any_order() {
    for (first, second) in [
        ("git-undo", "keep"),
        ("git-keep", "overwrite"),
        ("keep", "git-undo"),
        ("markers", "git-keep"),
    ] {
        let sandbox = Sandbox::repository("");
        sandbox.sh("git branch topic");
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.work("git branch -qD topic; echo agent >a");
        sandbox.sh("echo mine >a");
        let mut answer = chat.command("/undo");
        for word in [first, second] {
            assert!(answer.contains(&format!("\n  {word} ")), "{word}: {answer}");
            let again = answer.split('`').find(|part| part.starts_with("/undo"));
            answer = chat.command(&format!("{} {word}", again.unwrap()));
        }
        assert!(answer.starts_with("Undid"), "{first} {second}: {answer}");
    }
}

#[test]
fn the_hints_complete_the_undo_and_take_no_further_turn() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo good >a; mkdir lib; touch lib/one lib/two");
    chat.work("git branch topic; echo bad >a");
    sandbox.sh("rm -r lib; echo mine >'a note'");
    let answer = chat.command("/undo files keep");
    let left = "Other changes stay: lib/ deleted, a note added. `/undo also PATH`";
    assert!(
        answer.contains(left) && answer.contains("`/undo git-undo`."),
        "{answer}"
    );
    assert!(chat.command("/undo also").starts_with("Usage"));
    assert!(chat.command("/undo also lbi").contains("nothing was done"));
    for paths in [r#"lib also "a note""#, r#""a note" lib"#] {
        let answer = chat.command(&format!("/undo also {paths} preview"));
        let has_both = answer.contains("restore lib/one") && answer.contains("delete  a note");
        assert!(answer.starts_with("Would complete") && has_both, "{answer}");
    }
    for line in [r#"/undo also lib "a note""#, "/undo git-undo"] {
        let answer = chat.command(line);
        assert!(answer.starts_with("Completed the undo"), "{answer}");
    }
    let state = sandbox.sh("cat a; ls lib; git branch --list topic; find . -name 'a note'");
    assert_eq!(state.trim(), "good\none\ntwo");
}

#[test]
fn a_database_folder_is_named_once_with_what_became_of_it() {
    for (ignored, line, said) in [
        ("*.log", "/undo", "taken back:\n  db: a database"),
        ("none", "/undo keep", "left as they are:\n  db: "),
        ("none", "/undo overwrite", "settled as you chose:\n  db: "),
    ] {
        let sandbox = Sandbox::repository(&format!(
            "echo '{ignored}' >>.gitignore; mkdir db
            echo 2 | tee db/CURRENT db/MANIFEST-02 >db/003.log"
        ));
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.work("rm a db/003.log db/MANIFEST-02; echo four | tee db/CURRENT >db/MANIFEST-04");
        sandbox.sh("echo rows >db/005.ldb");
        let answer = chat.command(line);
        assert!(answer.contains(said), "{line}: {answer}");
        assert!(!answer.contains("Other changes stay"), "{line}: {answer}");
    }
}

#[test]
fn a_piped_test_run_counts_by_its_output() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo good >a");
    let mut call = json!({"tool_name": "Bash", "tool_input": {"command": "pytest -q 2>&1 | tail -5"}, "tool_use_id": "test"});
    chat.emit("PreToolUse", call.clone());
    call["tool_response"] = json!({"stdout": "...\n3 passed in 0.01s\n", "stderr": ""});
    chat.emit("PostToolUse", call);
    chat.work("echo bad >b");
    sandbox.ok("revert --to-green");
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["good\n", "b\n"]);
    assert!(!sandbox.ok("log --events").contains("3 passed"));
}
