//! The `turnback` command, as people and other programs use it.

mod agent_commands;
mod copilot;
mod cursor;
mod dialog;
mod doctor;
mod helper;
mod history;
mod hooks;
mod install;
mod json;
mod messages;
#[cfg(target_os = "linux")]
mod picker;
mod protect;
mod qwen;
#[cfg(unix)]
mod rights;
mod serve;
#[cfg(unix)]
mod signal;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
#[cfg(target_os = "linux")]
mod watcher;
#[cfg(windows)]
mod windows;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use support::Sandbox;

const BINARY: &str = env!("CARGO_BIN_EXE_turnback");

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    out: String,
    err: String,
}

fn feed(command: &mut Command, input: &str) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A program that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into();
    Ran {
        code: output.status.code(),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

impl Sandbox {
    /// `line` is split as a shell would.
    fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    fn run(&self, line: &str) -> Ran {
        feed(&mut self.command(line), "")
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(0), "{line}: {ran:?}");
        ran.out
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }
}
