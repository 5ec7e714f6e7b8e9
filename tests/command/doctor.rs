//! `doctor` tries this machine in a scratch folder.

use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;
use crate::{Ran, feed};

fn doctor_in(sandbox: &Sandbox, temporary: &Path, line: &str) -> Ran {
    let mut command = sandbox.command(line);
    feed(command.env("TMPDIR", temporary).env("TMP", temporary), "")
}

#[test]
fn doctor_says_what_works_and_leaves_nothing_behind() {
    // Even a temporary folder that git ignores will do.
    let sandbox = Sandbox::repository("echo tmp >.gitignore; mkdir tmp");
    let (before, temporary) = (sandbox.listing(), sandbox.root.join("tmp"));
    let ran = doctor_in(&sandbox, &temporary, "--json doctor");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let machine = serde_json::from_str::<Value>(&ran.out).unwrap()["machine"].take();
    assert_eq!(machine["undoAndRedo"], true);
    assert_eq!(machine["triedOtherFileSystem"], false);
    assert_eq!(machine["flush"], "full");
    assert_eq!(machine["version"], env!("CARGO_PKG_VERSION"));
    for ability in ["fileEvents", "processCounters", "atomicExchange"] {
        let works = machine[ability].as_bool().unwrap();
        assert!(works || !cfg!(target_os = "linux"), "{ability}");
    }

    let shown = doctor_in(&sandbox, &temporary, "doctor").out;
    assert!(shown.contains(machine["system"].as_str().unwrap()));
    assert!(shown.contains("undo and redo     yes"), "{shown}");
    crate::support::assert_same(&sandbox.listing(), &before);
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
    assert!(sandbox.home().sessions().unwrap().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_says_when_it_has_tried_another_file_system() {
    let in_memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let ran = doctor_in(&Sandbox::empty(), in_memory.path(), "doctor");
    assert!(ran.out.contains("on another file system"), "{ran:?}");
}

#[test]
fn a_failed_trial_fails_doctor_with_its_cause() {
    let sandbox = Sandbox::empty();
    let ran = doctor_in(&sandbox, &sandbox.root.join("missing"), "doctor");
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(ran.out.contains("undo and redo     no"), "{ran:?}");
    let problem = ran.out.lines().find(|line| line.starts_with("problem:"));
    assert!(problem.unwrap().contains("missing"), "{ran:?}");
}
