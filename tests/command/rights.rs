//! Undo by a user who may not change everything. Only root can set that up, so this runs only on
//! request: `cargo test --test command rights -- --ignored`.

use std::os::unix::process::CommandExt;

use serde_json::Value;

use crate::support::Sandbox;
use crate::{BINARY, Ran, feed};

const NOBODY: u32 = 65534;

/// Root runs `setup`, and then `script` as the one call of another user's turn.
fn after_turn(setup: &str, script: &str) -> Sandbox {
    assert!(rustix::process::geteuid().is_root(), "run this as root");
    let sandbox = Sandbox::repository(&format!(
        "cp {BINARY} ../turnback; chown -R {NOBODY}:{NOBODY} ..; {setup}"
    ));
    as_nobody(&sandbox, "turn begin work");
    as_nobody(&sandbox, "call begin c");
    sandbox.sh(script);
    as_nobody(&sandbox, "call end c");
    sandbox
}

fn as_nobody(sandbox: &Sandbox, line: &str) -> Ran {
    let mut command = sandbox.program(sandbox.top.join("turnback"));
    feed(command.args(line.split(' ')).uid(NOBODY).gid(NOBODY), "")
}

#[test]
#[ignore = "it needs root"]
fn what_the_user_cannot_write_is_a_conflict_that_only_keeping_settles() {
    for (setup, script, path) in [
        ("", "mkdir made; echo x >made/f", "made/f"),
        ("chown 0 src; chmod 1777 src", "echo x >src/f", "src/f"),
        ("chgrp 0 b; chmod 640 b", "echo x >b", "b"),
    ] {
        let sandbox = after_turn(setup, &format!("{script}; echo more >>a"));
        let preview = as_nobody(&sandbox, "--json undo --dry-run").out;
        let preview: Value = serde_json::from_str(&preview).unwrap();
        assert_eq!(preview["conflicts"][0]["path"], path);
        assert_eq!(preview["conflicts"][0]["kind"], "notPermitted");
        let refused = as_nobody(&sandbox, "undo --on-conflict overwrite");
        assert_eq!(refused.code, Some(3));
        assert!(!refused.out.contains("--on-conflict overwrite"));
        assert_eq!(as_nobody(&sandbox, "undo --on-conflict keep").code, Some(0));
        assert_eq!([sandbox.read("a"), sandbox.read(path)], ["a\n", "x\n"]);
    }
}
