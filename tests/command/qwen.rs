//! Qwen Code's events, in the shapes that it sends them.

use serde_json::{Value, json};

use crate::feed;
use crate::support::Sandbox;

/// Sends an event to the hook that was installed for `owner`, and returns what that prints.
fn emit(sandbox: &Sandbox, owner: &str, event: &str, mut fields: Value) -> Value {
    fields["hook_event_name"] = event.into();
    fields["session_id"] = "3f6c".into();
    fields["cwd"] = json!(sandbox.root);
    fields["timestamp"] = "2027-01-02T16:56:14.841Z".into();
    // Its ids are counts, and can repeat.
    fields["prompt_id"] = "3f6c########1".into();
    let mut hook = sandbox.command(&format!("hook {owner}"));
    hook.env("QWEN_PROJECT_DIR", &sandbox.root);
    let said = feed(&mut hook, &fields.to_string());
    assert_eq!(said.err, "");
    serde_json::from_str(&said.out).unwrap()
}

#[test]
fn only_what_the_person_sends_begins_a_turn() {
    for owner in ["qwen", "claude"] {
        let sandbox = Sandbox::repository("echo kept >f");
        let emit = |event: &str, fields| emit(&sandbox, owner, event, fields);
        emit("UserPromptExpansion", json!({"prompt": "Tidy everything."}));
        emit(
            "UserPromptSubmit",
            json!({"prompt": "Tidy everything.", "submitted_prompt": "/tidy"}),
        );
        let mut call = json!({"tool_name": "run_shell_command", "tool_use_id": "1", "tool_input": {"command": "rm f; false"}});
        emit("PreToolUse", call.clone());
        sandbox.sh("rm f");
        call["error"] = "Exit Code: 1".into();
        emit("PostToolUseFailure", call);
        emit("UserPromptSubmit", json!({"prompt": ""}));
        emit("Stop", json!({}));

        let log: Value = serde_json::from_str(&sandbox.ok("--json log")).unwrap();
        let [turn] = &log["turns"].as_array().unwrap()[..] else {
            panic!("{log}");
        };
        assert_eq!(turn["text"], "/tidy");
        assert_eq!(turn["calls"][0]["status"], "failed");

        sandbox.ok("install qwen");
        let file = sandbox.read("../user/.qwen/commands/undo.md");
        let (_, template) = file.rsplit_once("---\n").unwrap();
        let command = json!({"prompt": template.replace("{{args}}", "")});
        // Once its own hooks are installed, the copied ones do nothing.
        let answer = |owner| self::emit(&sandbox, owner, "UserPromptExpansion", command.clone());
        assert_eq!(answer("claude"), json!({}));
        assert_eq!(answer("qwen")["decision"], "block");
        assert_eq!(sandbox.read("f"), "kept\n");
    }
}

#[test]
fn a_model_that_wakes_without_a_prompt_is_told_of_the_undo_after_its_first_tool() {
    let sandbox = Sandbox::repository("");
    let emit = |event: &str, fields| emit(&sandbox, "qwen", event, fields);
    let run = |command: &str| {
        let call = json!({"tool_name": "run_shell_command", "tool_use_id": command, "tool_input": {"command": command}});
        emit("PreToolUse", call.clone());
        sandbox.sh(command);
        emit("PostToolUse", call)
    };
    emit("UserPromptSubmit", json!({"prompt": "Serve it."}));
    run("echo serve >server.js");
    emit("Stop", json!({}));
    sandbox.ok("undo");

    let told = run("echo fix >fix.txt")["hookSpecificOutput"]["additionalContext"].to_string();
    assert!(told.contains("has undone") && told.contains("server.js"));
    assert_eq!(run("echo more >fix.txt"), json!({}));
}

#[test]
fn doctor_says_when_hooks_are_switched_off() {
    for is_off in [true, false] {
        let sandbox = Sandbox::repository(&format!(
            r#"mkdir ../user/.qwen; echo '{{"disableAllHooks": {is_off}}}' >../user/.qwen/settings.json"#
        ));
        sandbox.ok("install qwen");
        let said = feed(&mut sandbox.command("doctor"), "").out;
        assert_eq!(said.contains("Qwen Code records nothing"), is_off, "{said}");
    }
}
