//! What a person types and reads.

use crate::support::{Sandbox, assert_same};
use crate::{BINARY, feed};

#[test]
#[cfg_attr(windows, ignore = "bash must read its input")]
fn run_undo_and_redo() {
    let sandbox = Sandbox::repository("");
    let before = sandbox.listing();
    let ran = feed(
        &mut sandbox.command("run -m 'tidy up' -- sh -c 'rm -r src; cat >a; echo said; exit 7'"),
        "typed",
    );
    assert_eq!(
        (ran.code, &*ran.out, &*sandbox.read("a")),
        (Some(7), "said\n", "typed")
    );
    assert!(ran.err.contains("changed 2 files"), "{ran:?}");
    let after = sandbox.listing();
    let log = sandbox.ok("log");
    assert!(
        log.contains("tidy up") && log.contains("src/m") && !log.contains('\x1b'),
        "{log}"
    );
    let undone = sandbox.ok("undo");
    assert!(
        undone.contains("src/m") && undone.contains("turnback redo"),
        "{undone}"
    );
    assert_same(&sandbox.listing(), &before);
    sandbox.ok("-C src redo");
    assert_same(&sandbox.listing(), &after);
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix modes")]
fn folders_are_named_where_no_file_implies_them() {
    let sandbox = Sandbox::repository("");
    assert!(
        sandbox
            .run("run -- mkdir hollow")
            .err
            .contains("changed 1 folder; `turnback undo`")
    );
    assert!(sandbox.ok("log").contains("A hollow/\n"));
    assert!(sandbox.ok("undo").contains("deleted  hollow/\n"));
    sandbox.ok("run -- sh -c 'rm -r src; chmod 711 .'");
    assert!(
        sandbox
            .ok("undo")
            .contains("  restored src/m\n  restored ./\n`")
    );
}

#[test]
fn run_ends_as_its_command_does() {
    let sandbox = Sandbox::repository("");
    assert_eq!(sandbox.run("run -- no-such-program").code, Some(127));
    let killed = sandbox
        .command("run -- sh -c 'rm a; kill -TERM $$'")
        .output()
        .unwrap()
        .status;
    assert!(
        killed.to_string().starts_with("signal: 15") || killed.code() == Some(143),
        "{killed}"
    );
    assert_eq!(sandbox.json("undo")["files"][0]["path"], "a");
}

#[test]
#[cfg(target_os = "linux")]
fn undo_stops_what_run_left_running() {
    let sandbox = Sandbox::repository("");
    let pid = sandbox.ok("run -- sh -c 'sleep 60 >/dev/null 2>&1 & echo $!'");
    assert_eq!(
        sandbox.json("undo")["jobs"][0]["pid"].to_string(),
        pid.trim()
    );
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    assert!(state.is_err() || state.is_ok_and(|state| state.contains(") Z")));
}

#[test]
fn exit_codes() {
    let sandbox = Sandbox::repository("");
    assert_eq!(sandbox.json("undo")["status"], "nothing");
    sandbox.ok("run -- sh -c 'echo agent >a'");
    sandbox.sh("echo mine >a");
    for (line, code, told) in [
        ("undo --dry-run", 0, "a"),
        ("undo 999", 1, "999 is no visible turn"),
        (
            "--session default undo 999",
            1,
            "`turnback --session default log`",
        ),
        ("--session typo log", 0, "typo has recorded nothing"),
        ("--session typo revert 1", 1, "no session"),
        ("--session typo restore a --before 1", 1, "no session"),
        ("--session typo undo --plan 0", 1, "preview again"),
        ("call end nobody", 1, "nobody"),
        ("undo --on-conflict maybe", 2, "overwrite"),
        ("undo", 3, "--on-conflict"),
    ] {
        let ran = sandbox.run(line);
        assert!(
            ran.code == Some(code) && (ran.out.clone() + &ran.err).contains(told),
            "{line}: {ran:?}"
        );
    }
}

#[test]
fn undo_asks_which_of_two_interleaved_sessions_is_meant() {
    let sandbox = Sandbox::repository("");
    for line in [
        "--session one turn begin first",
        "--session two run -- rm a",
        "--session one call begin c",
    ] {
        sandbox.ok(line);
    }
    let ran = sandbox.run("undo");
    assert!(
        ran.code == Some(1) && ran.err.contains("one") && ran.err.contains("two"),
        "{ran:?}"
    );
    let ran = sandbox.run("--json undo");
    assert!(
        ran.code == Some(1)
            && ["ambiguousSession", "first", "rm a"]
                .iter()
                .all(|told| ran.out.contains(told)),
        "{ran:?}"
    );
    assert_eq!(
        sandbox.json("--session two undo --on-conflict overwrite")["files"][0]["path"],
        "a"
    );
}

#[test]
fn a_typo_in_the_settings_stops_run_before_its_command() {
    let sandbox = Sandbox::repository("echo 'exclud = []' >.turnback.toml");
    let ran = sandbox.run("run -- rm a");
    assert!(
        ran.code == Some(1) && ran.err.contains("exclud") && sandbox.read("a") == "a\n",
        "{ran:?}"
    );
}

#[test]
fn peoples_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::repository("");
    let ran = sandbox.run("--session '\x1b]0;s\x07' run -m '\x1b]0;t\x07' -- touch '\x1b]0;n\x07'");
    let shown = ["log --calls", "status", "sessions", "diff --stat", "undo"]
        .map(|line| sandbox.ok(line))
        .concat()
        + &ran.err;
    assert!(
        shown.contains("]0;n") && !shown.contains(['\x1b', '\x07']),
        "{shown:?}"
    );
}

#[test]
fn the_home_folder_records_no_files_and_says_so() {
    let sandbox = Sandbox::empty();
    let refused = sandbox.run("-C ../user run -- touch made");
    assert!(refused.err.contains("start in a project"), "{refused:?}");
    assert!(
        sandbox.json("-C ../user undo")["warnings"][0]
            .as_str()
            .unwrap()
            .contains("no files are recorded")
    );
    assert!(!sandbox.top.join("user/made").exists());
}

#[test]
fn inherited_git_variables_do_not_move_the_session() {
    let sandbox = Sandbox::repository(
        "mkdir build; echo 1 >build/k; git add -f build; git init -q ../outside",
    );
    let decoy = sandbox.top.join("outside");
    let mut command = sandbox.command("-C src run -- rm ../build/k");
    command
        .env("GIT_DIR", decoy.join(".git"))
        .env("GIT_WORK_TREE", &decoy)
        .env("GIT_INDEX_FILE", decoy.join("index"));
    assert_eq!(feed(&mut command, "").code, Some(0));
    assert_eq!(sandbox.json("undo")["files"][0]["path"], "build/k");
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            Sandbox::empty()
                .ok(&format!("completions {shell}"))
                .contains("to-green")
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn undo_works_from_a_folder_that_the_turn_deleted() {
    let sandbox = Sandbox::repository("");
    sandbox.sh(&format!(
        "cd src; '{0}' run -- rm -r ../src; '{0}' undo",
        crate::BINARY
    ));
    assert_eq!(sandbox.read("src/m").lines().count(), 20);
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn a_repair_that_fails_does_not_leave_a_lost_call_open() {
    let sandbox = Sandbox::repository("");
    sandbox.sh(&format!(
        r#"turnback() {{ {BINARY} "$@"; }}
        turnback turn begin one; turnback call begin c --tool bash
        log=$(find $TURNBACK_HOME -name log.zst); size=$(wc -c <$log)
        echo 2 >a; turnback call end c; turnback turn end
        echo 3 >b; turnback turn begin two; turnback turn end
        noise 1500000 >mine
        printf XXXX | dd of=$log bs=1 seek=$((size + 60)) conv=notrunc
        if (trap '' XFSZ; ulimit -f 500; turnback doctor --fix); then exit 1; fi
        turnback doctor --fix; turnback undo"#
    ));
    assert!(sandbox.root.join("mine").exists());
}

#[test]
#[cfg_attr(windows, ignore = "it expects Unix paths")]
fn run_names_a_workspace_that_is_part_of_a_repository() {
    let sandbox = Sandbox::repository("");
    let told = sandbox.run("--root src run -- touch src/new").err;
    let root = sandbox.root.join("src").display().to_string();
    let wanted = format!("1 file in {root}; `turnback --root {root} undo` takes it back");
    assert!(told.contains(&wanted), "{told}");
    let refused = sandbox.run("--root .git run -- true").err;
    assert!(refused.contains("git's own data"), "{refused}");
}

#[test]
fn an_overwritten_conflict_in_git_is_not_called_left() {
    let sandbox = Sandbox::repository("");
    sandbox.turn(&sandbox.open(), "echo agent >a; commit");
    sandbox.sh("echo mine >b; commit");
    let told = sandbox.ok("undo --git undo --on-conflict overwrite");
    assert!(told.contains("settled as you chose:\n  .git: "), "{told}");
    assert!(!told.contains("left as they are"), "{told}");
}

#[test]
#[cfg_attr(windows, ignore = "bash must start turnback")]
fn git_is_told_in_its_own_terms_with_the_choices() {
    let sandbox = Sandbox::repository("git branch -M main; git branch stable");
    sandbox.turn(&sandbox.open(), "git switch -q stable; echo 2 >a; commit");
    let words = "switched from main to stable, made 1 commit on stable";
    assert!(sandbox.ok("log").contains(words));
    let refusal = sandbox.sh(&format!("'{BINARY}' undo || test $? = 3"));
    assert!(
        [words, "--git undo", "--git keep"]
            .iter()
            .all(|part| refusal.contains(part)),
        "{refusal}"
    );
    assert!(
        sandbox
            .ok("undo --git undo")
            .contains(&format!("took back in .git: {words}"))
    );
}

#[test]
#[cfg_attr(windows, ignore = "it runs sh")]
fn a_rename_back_is_one_line() {
    let sandbox = Sandbox::repository("echo 1 >src/other");
    sandbox.ok("run -- sh -c 'mv src lib; echo more >>lib/m; echo 2 >lib/new'");
    let undone = sandbox.ok("undo");
    let listed = undone.lines().filter_map(|line| line.strip_prefix("  "));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            "moved back lib to src",
            "deleted  lib/new",
            "restored src/m"
        ]
    );
}
