//! What the command does differently on Windows.

use std::fs;

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{BINARY, feed};

#[test]
fn run_finds_a_batch_file_by_its_name() {
    let sandbox = Sandbox::repository("");
    fs::write(sandbox.top.join("outside/tidy.cmd"), "@del a\r\n").unwrap();
    let ran = feed(
        sandbox
            .command("run -- tidy")
            .env("PATH", sandbox.top.join("outside")),
        "",
    );
    assert_eq!(
        (ran.code, &*sandbox.read("a")),
        (Some(0), "(none)"),
        "{ran:?}"
    );
    sandbox.ok("undo");
    assert_eq!(sandbox.read("a"), "a\n");
}

#[test]
fn hooks_are_written_for_each_agents_shell() {
    let sandbox = Sandbox::repository("");
    let binary = sandbox.top.join("it's here").join("turnback.exe");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    fs::copy(BINARY, &binary).unwrap();
    let installed = |host: &str, file: &str| {
        assert!(
            sandbox
                .program(&binary)
                .args(["install", host])
                .status()
                .unwrap()
                .success()
        );
        let file = sandbox.top.join("user").join(file);
        let settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        sandbox.ok(&format!("uninstall {host}"));
        assert!(!file.exists(), "{host}");
        settings["hooks"]["SessionStart"][0]["hooks"][0].clone()
    };
    let claude = installed("claude", ".claude/settings.json");
    assert_eq!(
        (&claude["command"], &claude["args"]),
        (&json!(binary), &json!(["hook", "claude"]))
    );
    for (host, file) in [
        ("gemini", ".gemini/settings.json"),
        ("qwen", ".qwen/settings.json"),
        ("codex", ".codex/hooks.json"),
    ] {
        let start = format!(
            "try {{ & '{}\\it''s here\\turnback.exe' hook {host} }} catch",
            sandbox.top.display()
        );
        let hook = installed(host, file);
        assert_eq!(hook["shell"] == "powershell", host == "qwen");
        assert!(
            hook["command"].as_str().unwrap().starts_with(&start),
            "{hook}"
        );
    }
}
