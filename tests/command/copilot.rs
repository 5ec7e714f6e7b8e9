//! `turnback hook copilot`, with payloads in the form that the real program sends.

use std::fs;

use serde_json::{Value, json};

use crate::feed;
use crate::support::Sandbox;

fn emit(sandbox: &Sandbox, event: &str, mut fields: Value) {
    fields["hook_event_name"] = event.into();
    fields["session_id"] = "chat".into();
    fields["timestamp"] = "2027-01-02T16:54:59.127Z".into();
    fields["cwd"] = json!(sandbox.root);
    let mut hook = sandbox.command("hook copilot");
    hook.env("TURNBACK_HELPER_IDLE_SECONDS", "0");
    let ran = feed(&mut hook, &fields.to_string());
    assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{event}");
}

#[test]
fn parallel_calls_are_told_apart_by_their_arguments() {
    // Each has its command, the text of its result, and its status.
    let calls = [
        ("a", "hi\n<shellId: 0 completed with exit code 3>", "failed"),
        (
            "b",
            "\n<shellId: 1 completed with exit code 0>",
            "succeeded",
        ),
        (
            "c",
            "<command started in background with shellId: 2>",
            "unknown",
        ),
        (
            "d",
            "<shellId: 0 completed with exit code 3>\n<shellId: 3 completed with exit code 0>",
            "succeeded",
        ),
    ];
    let sandbox = Sandbox::repository("");
    let bash = |command| json!({"tool_name": "Bash", "tool_input": {"command": command}});
    emit(&sandbox, "UserPromptSubmit", json!({"prompt": "work"}));
    for (command, ..) in calls {
        emit(&sandbox, "PreToolUse", bash(command));
    }
    for (command, text, _) in calls {
        let mut fields = bash(command);
        fields["tool_result"] = json!({"result_type": "success", "text_result_for_llm": text});
        emit(&sandbox, "PostToolUse", fields);
    }
    let log = sandbox.json("log");
    for (index, (command, _, status)) in calls.into_iter().enumerate() {
        assert_eq!(
            log["turns"][0]["calls"][index]["status"], status,
            "{command}"
        );
    }
}

#[test]
fn an_edit_declares_its_file_so_that_a_save_beside_it_stays() {
    let patch = "*** Begin Patch\n*** Add File: made.txt\n+made\n*** End Patch";
    for (tool, input) in [
        ("Write", json!({"path": "made.txt"})),
        ("Edit", json!(patch)),
    ] {
        let sandbox = Sandbox::repository("");
        let call = json!({"tool_name": tool, "tool_input": input});
        emit(&sandbox, "UserPromptSubmit", json!({"prompt": "work"}));
        emit(&sandbox, "PreToolUse", call.clone());
        sandbox.sh("echo made >made.txt; echo mine >mine.txt");
        emit(&sandbox, "PostToolUse", call);
        sandbox.ok("undo");
        let exists = ["made.txt", "mine.txt"].map(|name| sandbox.root.join(name).exists());
        assert_eq!(exists, [false, true], "{tool}");
    }
}

#[test]
fn doctor_says_when_hooks_are_switched_off() {
    let sandbox = Sandbox::empty();
    sandbox.ok("install copilot");
    for is_off in [false, true] {
        let text = format!("\u{feff}// Mine.\r\n{{\"disableAllHooks\": {is_off}}}");
        fs::write(sandbox.top.join("user/.copilot/settings.json"), text).unwrap();
        let hosts = sandbox.json("doctor")["hosts"].to_string();
        assert_eq!(hosts.contains("disableAllHooks"), is_off, "{hosts}");
    }
}

#[test]
fn with_hooks_in_both_settings_each_call_is_logged_once() {
    let sandbox = Sandbox::repository("");
    sandbox.ok("install copilot");
    sandbox.ok("install copilot --project");
    let twice = |event, fields: Value| {
        emit(&sandbox, event, fields.clone());
        emit(&sandbox, event, fields);
    };
    let bash = |command| json!({"tool_name": "Bash", "tool_input": {"command": command}});
    twice("UserPromptSubmit", json!({"prompt": "work"}));
    twice("PreToolUse", bash("true"));
    twice("PreToolUse", bash("rm a"));
    // The repeat of this end must not close the other call.
    twice("PostToolUseFailure", bash("true"));
    sandbox.sh("rm a");
    twice("PostToolUseFailure", bash("rm a"));
    let log = sandbox.json("log");
    assert_eq!(log["turns"][0]["calls"].as_array().unwrap().len(), 2);
    sandbox.ok("undo");
    assert_eq!(sandbox.read("a"), "a\n");
}
