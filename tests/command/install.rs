//! `install` and `uninstall` leave everything else in a settings file as it was.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_same, listing};
use crate::{BINARY, feed};

const HOSTS: [(&str, &str); 6] = [
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("qwen", ".qwen/settings.json"),
    ("dsh", ".dsh/cordis.patch.yml"),
    ("copilot", ".copilot/hooks/turnback.json"),
];
const JSON: &str = r#"{
    // Mine.
    "zebra": 1.50,
    "hooks": {
        "SessionStart": [
            {"hooks": [{"type": "command", "command": "echo turnback hook is not me"}]}
        ]
    },
    "apple": "é"
}
"#;
const YAML: &str = "# Mine.\n- id: mine\n  config: {a: 1} # kept\n";

fn with_settings(sandbox: &Sandbox, file: &str, text: &[u8]) -> PathBuf {
    let path = sandbox.top.join("user").join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn both_are_idempotent_and_uninstall_restores_every_byte() {
    for (host, file) in HOSTS {
        let with_version = JSON.replace("\"zebra\"", "\"version\": 1,\n    \"zebra\"");
        let plain = match host {
            "dsh" => YAML,
            "copilot" => &with_version,
            _ => JSON,
        };
        for text in [
            plain.into(),
            plain.replace('\n', "\r\n"),
            format!("\u{feff}{plain}"),
            plain.trim_end().into(),
        ] {
            let sandbox = Sandbox::empty();
            let path = with_settings(&sandbox, file, text.as_bytes());
            let changed =
                |verb| [0, 1].map(|_| sandbox.json(&format!("{verb} {host}"))["changed"] == true);
            assert_eq!(changed("install"), [true, false]);
            let installed = fs::read_to_string(&path).unwrap();
            let binary = dunce::canonicalize(BINARY).unwrap();
            let binary = binary.to_str().unwrap().replace('\\', r"\\");
            assert!(
                installed.contains(&binary) && installed.contains("Mine."),
                "{installed}"
            );
            assert!(
                !text.contains('\r') || !installed.replace("\r\n", "").contains('\n'),
                "{installed:?}"
            );
            if host == "claude" {
                let has_fallback = installed.contains(r#""powershell": "try { & '"#);
                assert_eq!(has_fallback, cfg!(windows));
            }
            let hosts = sandbox.json("doctor")["hosts"].to_string();
            assert!(hosts.replace(r"\\", "/").contains(file), "{hosts}");
            assert_eq!(changed("uninstall"), [true, false]);
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}

#[test]
fn a_file_that_install_made_is_removed_again() {
    for (host, file) in HOSTS {
        let sandbox = Sandbox::empty();
        sandbox.ok(&format!("install {host}"));
        assert!(sandbox.top.join("user").join(file).exists());
        sandbox.ok(&format!("uninstall {host}"));
        assert_eq!(sandbox.sh("find ../user -type f"), "");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_and_left() {
    for (host, file) in HOSTS {
        for text in [
            &b"{\"hooks\": ["[..],
            b"{\"hooks\": 7}",
            b"\xff\xfe{\0}\0",
            &vec![b'['; 100_000],
        ] {
            let sandbox = Sandbox::empty();
            let path = with_settings(&sandbox, file, text);
            let ran = sandbox.run(&format!("install {host}"));
            assert!(
                ran.code == Some(1) && ran.err.replace('\\', "/").contains(file),
                "{ran:?}"
            );
            assert_eq!(fs::read(path).unwrap(), text);
        }
    }
}

#[test]
fn doctor_names_a_file_that_it_cannot_read() {
    for (_, file) in HOSTS {
        let sandbox = Sandbox::empty();
        assert!(!sandbox.ok("doctor").contains("cannot"));
        with_settings(&sandbox, file, b"{\"hooks\": [");
        assert!(
            sandbox
                .ok("doctor")
                .replace('\\', "/")
                .contains(&format!("{file} cannot be used"))
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix links")]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let sandbox = Sandbox::empty();
    sandbox.sh("mkdir ../user/.claude; echo {} >kept.json; chmod 640 kept.json; ln -s $PWD/kept.json ../user/.claude/settings.json");
    sandbox.ok("install claude");
    assert!(
        sandbox.read("kept.json").contains("PreToolUse")
            && sandbox.listing()["kept.json"].0 == "file 640"
    );
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn a_projects_hook_runs_from_an_awkward_path() {
    let sandbox = Sandbox::repository("");
    let binary = sandbox.top.join("it's $(my) bin/turnback");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    // Copied by another process, since a file that this one has open for writing cannot be run.
    assert!(
        sandbox
            .program("cp")
            .arg(BINARY)
            .arg(&binary)
            .status()
            .unwrap()
            .success()
    );
    let ran = feed(
        sandbox
            .program(&binary)
            .args(["-C", "src", "install", "gemini", "--project"]),
        "",
    );
    assert!(ran.out.contains("Restart"), "{ran:?}");
    let settings: Value = serde_json::from_str(&sandbox.read(".gemini/settings.json")).unwrap();
    let command = settings["hooks"]["BeforeAgent"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let payload = json!({"session_id": "s", "cwd": sandbox.root, "hook_event_name": "BeforeAgent", "prompt": "hi"});
    let hook = || {
        feed(
            sandbox.program("sh").args(["-c", command]),
            &payload.to_string(),
        )
        .code
    };
    assert_eq!(
        (hook(), &sandbox.json("log")["turns"][0]["text"]),
        (Some(0), &json!("hi"))
    );
    // Gemini CLI takes any other code for a refusal of the tool.
    fs::remove_file(binary).unwrap();
    assert_eq!(hook(), Some(0));
}

#[test]
fn with_no_agent_named_each_that_is_found_is_set_up_and_taken_out_again() {
    let sandbox = Sandbox::empty();
    let install = || feed(sandbox.command("--json install").env("PATH", ""), "");
    assert!(install().err.contains("no agent was found"));

    sandbox.sh("cd ../user; mkdir -p .claude/commands .gemini .pi/agent .config/opencode; echo mine >.claude/commands/redo.md");
    let listing = || sandbox.sh("cd ../user; find . | sort; cat .claude/commands/redo.md");
    let before = listing();
    let installed: Value = serde_json::from_str(&install().out).unwrap();
    let hosts = installed["hosts"].as_array().unwrap();
    let names: Vec<_> = hosts
        .iter()
        .map(|done| done["host"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["claude", "gemini", "opencode", "pi"]);
    assert!(
        hosts[0]["notes"]
            .to_string()
            .contains("redo.md is your own")
    );
    assert!(listing().ends_with("mine\n") && listing().contains("undo.md"));
    let said = sandbox.ok("uninstall");
    assert!(said.contains("Restart Claude Code") && !said.contains("not set up"));
    assert!(sandbox.ok("uninstall").contains("not set up for any agent"));
    assert_eq!(listing(), before);
}

#[test]
fn a_plugin_of_the_persons_own_is_not_overwritten() {
    let sandbox = Sandbox::empty();
    let path = with_settings(&sandbox, ".config/opencode/plugins/turnback.js", b"// mine");
    assert_eq!(sandbox.run("install opencode").code, Some(1));
    sandbox.ok("uninstall opencode");
    assert_eq!(fs::read(path).unwrap(), b"// mine");
}

#[test]
fn a_row_that_a_formatter_has_wrapped_is_neither_doubled_nor_orphaned() {
    let sandbox = Sandbox::empty();
    sandbox.ok("install dsh");
    let wrapped = sandbox.sh("cd ~/.dsh; perl -pi -e 's/insert: /insert:\\n    /' cordis.patch.yml; cat cordis.patch.yml");
    for line in ["install dsh", "uninstall dsh"] {
        assert!(sandbox.run(line).err.contains("delete that row by hand"));
    }
    assert_eq!(
        sandbox.sh("cd ~/.dsh; test -f turnback/plugin.mjs; cat cordis.patch.yml"),
        wrapped
    );
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn doctor_says_when_the_installed_turnback_is_gone() {
    let sandbox = Sandbox::empty();
    sandbox.sh(&format!(
        "cp '{}' ~/turnback; ~/turnback install claude",
        crate::BINARY
    ));
    assert!(!sandbox.ok("doctor").contains("moved or deleted"));
    sandbox.sh("rm ~/turnback");
    assert!(sandbox.ok("doctor").contains("moved or deleted"));
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn hooks_of_a_renamed_turnback_are_neither_doubled_nor_left() {
    let sandbox = Sandbox::empty();
    sandbox.sh(&format!("cp '{BINARY}' ~/tb"));
    for (host, file) in [HOSTS[0], HOSTS[1], ("cursor", ".cursor/hooks.json")] {
        let other = json!({"command": format!("/opt/other hook {host}")});
        let text = serde_json::to_string_pretty(&json!({"version": 1, "hooks": {
            "Stop": [{"hooks": [other]}], "stop": [other],
        }}));
        let text = text.unwrap();
        let path = with_settings(&sandbox, file, text.as_bytes());
        let read = || fs::read_to_string(&path).unwrap();
        sandbox.ok(&format!("install {host}"));
        let installed = read();
        for (verb, expected) in [("install", &installed), ("uninstall", &text)] {
            sandbox.sh(&format!("~/tb install {host}"));
            sandbox.ok(&format!("{verb} {host}"));
            assert_eq!(&read(), expected);
        }
    }
}

#[test]
fn a_dry_run_shows_what_the_real_one_writes_and_writes_nothing() {
    for (host, file) in HOSTS {
        let sandbox = Sandbox::empty();
        let text = if host == "dsh" { YAML } else { JSON };
        with_settings(&sandbox, file, text.as_bytes());
        for (verb, sign) in [("install", "    +"), ("uninstall", "    -")] {
            let before = listing(&sandbox.top);
            let shown = sandbox.ok(&format!("{verb} {host} --dry-run"));
            let planned = sandbox.json(&format!("{verb} {host} --dry-run"));
            assert_same(&listing(&sandbox.top), &before);
            let mut changed = shown.lines().filter(|line| line.starts_with(sign));
            assert!(changed.any(|line| line.contains("turnback")), "{shown}");
            assert_eq!(sandbox.json(&format!("{verb} {host}")), planned);
        }
    }
}

#[test]
fn codex_is_given_no_timeout_that_it_would_warn_of() {
    let sandbox = Sandbox::empty();
    let old = json!({"type": "command", "command": "/opt/turnback hook codex", "timeout": 30});
    let hooks = json!({"hooks": {"Interrupt": [{"hooks": [old]}]}}).to_string();
    let file = with_settings(&sandbox, ".codex/hooks.json", hooks.as_bytes());
    sandbox.ok("install codex");
    let settings: serde_json::Value =
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    for (event, seconds) in [("Interrupt", 3), ("SessionEnd", 3), ("Stop", 30)] {
        assert_eq!(settings["hooks"][event][0]["hooks"][0]["timeout"], seconds);
    }
}

#[test]
fn doctor_and_status_say_when_codex_skips_the_hooks() {
    // What Codex itself gave for the hook below.
    const HASH: &str = "sha256:cd047570831993c012535298e048bbfea2b1b7ca65cc7178b391f84a99f2c75b";
    let sandbox = Sandbox::empty();
    let hook = json!({"type": "command", "command": "/opt/turnback hook codex", "timeout": 30});
    let hooks = json!({"hooks": {"Interrupt": [{"hooks": [hook]}]}}).to_string();
    let file = with_settings(&sandbox, ".codex/hooks.json", hooks.as_bytes());
    let table = format!("[hooks.state.'{}:interrupt:0:0']\n", file.display());
    for (state, cause) in [
        (String::new(), Some("does not trust them yet")),
        ("trusted_hash = 'sha256:0'".into(), Some("have changed")),
        (
            format!("trusted_hash = '{HASH}'\nenabled = false"),
            Some("turned off"),
        ),
        (format!("trusted_hash = '{HASH}'"), None),
    ] {
        with_settings(
            &sandbox,
            ".codex/config.toml",
            (table.clone() + &state).as_bytes(),
        );
        for shown in [sandbox.ok("doctor"), sandbox.ok("status")] {
            assert_eq!(shown.contains("Codex skips"), cause.is_some(), "{shown}");
            assert!(shown.contains(cause.unwrap_or_default()), "{shown}");
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "its hooks have never had a shell")]
fn earlier_hooks_are_upgraded_in_place_and_the_persons_own_see_every_tool() {
    let sandbox = Sandbox::empty();
    let old =
        json!({"type": "command", "command": "/opt/turnback hook claude || true", "timeout": 9});
    let mine = json!({"type": "command", "command": "lint"});
    let hooks = json!({"hooks": {
        "PreToolUse": [{"matcher": "^(?!(Read|Agent|LS)$)", "hooks": [old]}],
        "PostToolUse": [{"hooks": [old, mine]}],
        "PostToolUseFailure": [{"matcher": "Bash", "hooks": [old]}],
        "PostToolBatch": [{"hooks": [old]}],
    }});
    let file = with_settings(&sandbox, HOSTS[0].1, hooks.to_string().as_bytes());
    sandbox.ok("install claude");
    let settings: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let group = |event: &str| {
        assert_eq!(settings["hooks"][event].as_array().unwrap().len(), 1);
        &settings["hooks"][event][0]
    };

    let binary = dunce::canonicalize(BINARY).unwrap();
    let mut new =
        json!({"type": "command", "command": binary, "timeout": 9, "args": ["hook", "claude"]});
    assert_eq!(group("PreToolUse")["hooks"], json!([new]));
    let matcher = group("PreToolUse")["matcher"].as_str().unwrap();
    assert!(
        matcher.starts_with("^(?!(Read|") && !matcher.contains("|Agent|"),
        "{matcher}"
    );
    assert_eq!(group("PostToolUse"), &json!({"hooks": [new, mine]}));
    assert_eq!(group("PostToolUseFailure")["matcher"], "Bash");
    new["async"] = true.into();
    assert_eq!(group("PostToolBatch"), &json!({"hooks": [new]}));
    let at_prompt = group("UserPromptSubmit")["hooks"][0]["command"].to_string();
    assert!(at_prompt.contains("could not run"), "{at_prompt}");
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn a_claude_code_that_ignores_arguments_still_records() {
    for folder in ["bin", "it's $(my) bin"] {
        let sandbox = Sandbox::repository("");
        let binary = sandbox.top.join(folder).join("turnback");
        fs::create_dir_all(binary.parent().unwrap()).unwrap();
        let copied = sandbox.program("cp").arg(BINARY).arg(&binary).status();
        assert!(copied.unwrap().success());
        feed(
            sandbox
                .program(&binary)
                .args(["install", "claude", "--project"]),
            "",
        );
        let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
        for event in ["PreToolUse", "PostToolUse"] {
            let command = settings["hooks"][event][0]["hooks"][0]["command"]
                .as_str()
                .unwrap();
            let payload = json!({
                "session_id": "s", "cwd": sandbox.root, "hook_event_name": event,
                "tool_name": "Write", "tool_use_id": "c", "tool_input": {"file_path": "a"},
            });
            let ran = feed(
                sandbox.program("sh").args(["-c", command]),
                &payload.to_string(),
            );
            assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "", ""));
        }
        assert_eq!(
            sandbox.json("log")["turns"][0]["calls"][0]["status"],
            "succeeded"
        );
    }
}

#[test]
fn uninstall_leaves_no_empty_folder_for_copilots_hooks() {
    let sandbox = Sandbox::empty();
    sandbox.ok("install copilot");
    sandbox.ok("uninstall copilot");
    assert_eq!(sandbox.sh("ls -A ../user/.copilot"), "");
}
