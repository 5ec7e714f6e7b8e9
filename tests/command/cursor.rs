//! `turnback hook cursor`, with payloads written to Cursor's documented schema.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::feed;
use crate::support::{Sandbox, assert_same};

struct Cursor<'a> {
    sandbox: &'a Sandbox,
    /// The arguments of each hook that it runs, all at once.
    hooks: &'a [&'a str],
    prompts: Cell<u32>,
}

impl<'a> Cursor<'a> {
    fn new(sandbox: &'a Sandbox, hooks: &'a [&'a str]) -> Self {
        Self {
            sandbox,
            hooks,
            prompts: Cell::new(0),
        }
    }

    /// Returns the fields that the hooks have printed. None may decide about a tool.
    fn emit(&self, event: &str, fields: &Value) -> Value {
        let mut root = self.sandbox.root.to_str().unwrap().to_owned();
        if cfg!(windows) {
            root = format!("/{}", root.replace('\\', "/"));
        }
        let mut payload = json!({
            "conversation_id": "chat", "generation_id": format!("g{}", self.prompts.get()),
            "hook_event_name": event, "cursor_version": "3.20.0", "transcript_path": null,
            "workspace_roots": [root, self.sandbox.top.join("outside")],
        });
        for (name, value) in fields.as_object().unwrap() {
            payload[name] = value.clone();
        }
        let input = format!("\u{feff}{payload}\r\n");
        let mut merged = serde_json::Map::new();
        std::thread::scope(|scope| {
            let mut running = Vec::new();
            for line in self.hooks {
                let mut hook = self.sandbox.command(line);
                hook.current_dir(self.sandbox.top.join("user"));
                hook.env("CLAUDE_PROJECT_DIR", &self.sandbox.root);
                hook.env("TURNBACK_HELPER_IDLE_SECONDS", "0");
                let input = &input;
                running.push(scope.spawn(move || feed(&mut hook, input)));
            }
            for hook in running {
                let ran = hook.join().unwrap();
                assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{event}");
                merged.append(&mut serde_json::from_str(&ran.out).unwrap());
            }
        });
        assert!(!merged.contains_key("permission"), "{merged:?}");
        merged.into()
    }

    fn prompt(&self, text: &str) -> Value {
        self.prompts.set(self.prompts.get() + 1);
        self.emit("beforeSubmitPrompt", &json!({"prompt": text}))
    }

    /// Runs a call, whose `fields` are in both its events. Returns the answer to the second.
    fn tool(&self, mut fields: Value, effect: &str) -> Value {
        fields["tool_use_id"] = format!("call\n{effect}").into();
        assert_eq!(self.emit("preToolUse", &fields), json!({}));
        self.sandbox.sh(effect);
        let has_failed = fields["failure_type"].is_string();
        let end = if has_failed {
            "postToolUseFailure"
        } else {
            "postToolUse"
        };
        self.emit(end, &fields)
    }

    fn turn(&self, command: &str) {
        assert_eq!(self.prompt(command), json!({}));
        self.tool(shell(command), command);
        self.emit("stop", &json!({"status": "completed"}));
    }
}

fn shell(command: &str) -> Value {
    json!({
        "tool_name": "Shell", "tool_input": {"command": command}, "cwd": "",
        "tool_output": r#"{"exitCode":0,"stdout":""}"#,
    })
}

const OWN: &[&str] = &["hook cursor"];

#[test]
fn each_event_counts_once_whichever_hooks_are_installed() {
    // Cursor drops the arguments of Claude Code's hooks, where they are given apart.
    let cases: [(&[&str], &[&str]); 6] = [
        (&["cursor"], OWN),
        (&["claude"], &[""]),
        (&["claude", "cursor"], &["hook claude", "hook cursor"]),
        (&["claude", "cursor --project"], &["", "hook cursor"]),
        (&["claude", "claude --project"], &["", "hook claude"]),
        (&["cursor", "cursor --project"], &["hook cursor"; 2]),
    ];
    for (installs, hooks) in cases {
        let sandbox = Sandbox::repository("");
        for install in installs {
            sandbox.ok(&format!("install {install}"));
        }
        let cursor = Cursor::new(&sandbox, hooks);
        cursor.emit("sessionStart", &json!({"generation_id": ""}));
        cursor.turn("rm a");
        let after_first = sandbox.listing();
        cursor.turn("rm b");
        let turns = sandbox.json("log")["turns"].take();
        let count_calls = |turn: &Value| turn["calls"].as_array().unwrap().len();
        let calls: Vec<_> = turns.as_array().unwrap().iter().map(count_calls).collect();
        assert_eq!(calls, [1, 1], "{installs:?}");

        let answer = cursor.prompt("/undo");
        assert_eq!(answer["continue"], false);
        assert!(
            answer["user_message"].to_string().contains("Undid"),
            "{answer}"
        );
        assert_same(&sandbox.listing(), &after_first);

        let told = cursor.prompt("go on");
        assert!(
            told["additional_context"]
                .as_str()
                .unwrap()
                .ends_with(r#"["b"]"#)
        );
        assert_eq!(cursor.tool(shell("true"), ": 1"), told);
        assert_eq!(cursor.tool(shell("true"), ": 2"), json!({}));
        assert_eq!(sandbox.json("status")["warnings"], json!([]));
    }
}

#[test]
fn a_command_without_an_id_never_runs_twice() {
    for owner in ["cursor", "claude"] {
        let sandbox = Sandbox::repository("");
        sandbox.ok(&format!("install {owner}"));
        sandbox.ok(&format!("install {owner} --project"));
        let hook = format!("hook {owner}");
        let hooks = [&*hook; 2];
        let cursor = Cursor::new(&sandbox, &hooks);
        cursor.turn("rm a");
        cursor.turn("rm b");
        let exist = || ["a", "b"].map(|name| sandbox.root.join(name).exists());
        let undo = json!({"prompt": "/undo", "generation_id": "chat"});
        let answer = cursor.emit("beforeSubmitPrompt", &undo).to_string();
        let advice = format!("uninstall {owner} --project");
        assert!(answer.contains(&advice), "{answer}");
        assert_eq!(exist(), [false, false]);

        sandbox.ok(&advice);
        for expected in [[false, true], [true, true]] {
            Cursor::new(&sandbox, &hooks[..1]).emit("beforeSubmitPrompt", &undo);
            assert_eq!(exist(), expected);
        }
    }
}

#[test]
fn install_writes_flat_hooks_and_uninstall_leaves_the_persons() {
    let sandbox = Sandbox::repository("mkdir .cursor");
    let mine = "{\r\n  \"version\": 1,\r\n  \"hooks\": {\r\n    \"stop\": [\r\n      {\"command\": \"./lint\"}\r\n    ]\r\n  }\r\n}";
    std::fs::write(sandbox.root.join(".cursor/hooks.json"), mine).unwrap();
    let before = sandbox.listing();
    sandbox.ok("install cursor --project");
    let settings: Value = serde_json::from_str(&sandbox.read(".cursor/hooks.json")).unwrap();
    let command = settings["hooks"]["stop"][1]["command"].as_str().unwrap();
    assert!(command.ends_with(" hook cursor"), "{command}");
    assert_eq!(command.starts_with("& '"), cfg!(windows));
    assert_eq!(sandbox.json("install cursor --project")["changed"], false);
    sandbox.ok("uninstall cursor --project");
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn uninstall_keeps_the_version_of_a_file_that_install_did_not_make() {
    for script in [
        "",
        r#"mkdir .cursor; printf '{\n  "version": 1\n}' >.cursor/hooks.json"#,
    ] {
        let sandbox = Sandbox::repository(script);
        let read = || std::fs::read(sandbox.root.join(".cursor/hooks.json")).ok();
        let before = read();
        sandbox.ok("install cursor --project");
        sandbox.ok("uninstall cursor --project");
        assert_eq!(read(), before);
    }
}

#[test]
fn a_borrowed_hook_leaves_the_event_to_cursors_own() {
    let sandbox = Sandbox::repository("");
    sandbox.ok("install cursor");
    Cursor::new(&sandbox, &["hook claude"]).turn("rm a");
    assert!(sandbox.home().sessions().unwrap().is_empty());
}

#[test]
fn a_borrowed_hook_records_if_cursors_own_runs_another_machines_turnback() {
    let sandbox = Sandbox::repository("mkdir .cursor");
    let theirs = json!({"command": "/elsewhere/turnback hook cursor"});
    let settings = json!({"version": 1, "hooks": {"preToolUse": [theirs]}});
    let file = sandbox.root.join(".cursor/hooks.json");
    std::fs::write(file, settings.to_string()).unwrap();
    Cursor::new(&sandbox, &["hook claude"]).turn("rm a");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("a"), "a\n");
}

#[test]
fn each_end_of_a_call_has_its_status() {
    let sandbox = Sandbox::repository("");
    let cursor = Cursor::new(&sandbox, OWN);
    cursor.prompt("work");
    let cases = [
        (json!({"duration": 1.5}), "succeeded"),
        (json!({"tool_output": r#"{"exitCode":1}"#}), "failed"),
        (json!({"tool_output": "in the background"}), "unknown"),
        (json!({"failure_type": "error"}), "failed"),
        (json!({"failure_type": "timeout"}), "unknown"),
        (
            json!({"failure_type": "error", "is_interrupt": true}),
            "unknown",
        ),
        (json!({"failure_type": "permission_denied"}), "refused"),
    ];
    for (index, (mut fields, status)) in cases.into_iter().enumerate() {
        let mut call = shell("./work");
        call.as_object_mut()
            .unwrap()
            .append(fields.as_object_mut().unwrap());
        cursor.tool(call, &format!(": {index}"));
        assert_eq!(
            sandbox.json("log")["turns"][0]["calls"][index]["status"],
            status
        );
    }
}

#[test]
fn edits_are_undone_and_inline_completions_stay() {
    let sandbox = Sandbox::repository("");
    let cursor = Cursor::new(&sandbox, OWN);
    let edit = |tool, file| json!({"tool_name": tool, "tool_input": {"file_path": sandbox.root.join(file)}});
    cursor.prompt("work");
    cursor.tool(edit("Write", "a"), "echo agent >a; echo completed >b");
    cursor.emit(
        "afterTabFileEdit",
        &json!({"file_path": sandbox.root.join("b")}),
    );
    cursor.tool(edit("Delete", "src/m"), "rm src/m");
    cursor.emit("stop", &json!({}));
    assert_eq!(
        sandbox.json("undo")["files"],
        json!([{"path": "a", "action": "modify"}, {"path": "src/m", "action": "create"}])
    );
}

#[test]
fn one_undo_covers_both_folders_of_a_window() {
    let sandbox = Sandbox::repository("cd ../outside; init; echo s >s; commit");
    let cursor = Cursor::new(&sandbox, OWN);
    cursor.turn("rm a");
    let mut call = shell("rm s");
    call["cwd"] = json!(sandbox.top.join("outside"));
    cursor.tool(call, "rm ../outside/s");
    cursor.prompt("/undo");
    assert_eq!(sandbox.sh("cat a ../outside/s"), "a\ns\n");
}

#[test]
fn a_window_without_a_folder_records_where_its_command_runs() {
    let sandbox = Sandbox::repository("");
    let cursor = Cursor::new(&sandbox, OWN);
    cursor.emit(
        "beforeSubmitPrompt",
        &json!({"workspace_roots": [], "prompt": "work"}),
    );
    let mut call = shell("rm a");
    call["workspace_roots"] = json!([]);
    call["cwd"] = json!(sandbox.root);
    cursor.tool(call, "rm a");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("a"), "a\n");
}

#[test]
fn a_subagents_work_is_undone_with_the_turn_that_launched_it() {
    let sandbox = Sandbox::repository("");
    let cursor = Cursor::new(&sandbox, OWN);
    let work_in = |conversation: &str, command| {
        let mut call = shell(command);
        call["conversation_id"] = conversation.into();
        call["generation_id"] = conversation.into();
        cursor.tool(call, command);
    };
    let other = json!({"conversation_id": "other", "tool_name": "Task", "tool_use_id": "t"});
    cursor.emit("beforeSubmitPrompt", &other);
    cursor.prompt("delegate");
    cursor.tool(json!({"tool_name": "Task"}), "true");
    work_in("helper", "rm a");
    work_in("other", "touch theirs");
    cursor.emit("preToolUse", &other);
    cursor.emit("stop", &other);
    work_in("helper", "rm b");
    cursor.emit("stop", &json!({}));
    cursor.prompt("/undo");
    assert_eq!(sandbox.sh("cat a b theirs"), "a\nb\n");
}
