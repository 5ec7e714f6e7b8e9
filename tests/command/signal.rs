//! The command says what matters, once, and in text that cannot steer a terminal.

use crate::support::Sandbox;

#[test]
fn a_secret_gets_a_loud_line_and_build_output_none() {
    let sandbox = Sandbox::repository("mkdir build; echo 1 >.env");
    sandbox.ok("run -- sh -c 'rm .env; touch build/x build/y; mkdir -p many/in; cd many/in; touch $(seq 50)'");
    let ran = sandbox.run("undo");
    let lines: Vec<_> = ran.out.lines().skip(1).collect();
    assert_eq!(
        lines[..4],
        [
            "  deleted  many/in/ (50 paths)",
            "Not protected, so what happened to these cannot be taken back:",
            "  .env: ignored",
            "`turnback redo` takes this back.",
        ]
    );
    assert_eq!(ran.err, "");
}

#[test]
fn usage_errors_and_json_hold_no_control_characters() {
    let sandbox = Sandbox::repository("");
    let text = "\u{1b}]0;x\u{7}\u{9b}2J\u{7f}\u{202e}";
    sandbox.ok(&format!("turn begin '{text}'"));
    let refused = sandbox.run(&format!("undo '--{text}'"));
    assert_eq!(refused.code, Some(2));
    for shown in [
        refused.err,
        sandbox.ok("--json log"),
        sandbox.ok("log --events"),
    ] {
        let is_tame = |character: char| character == '\n' || !character.is_control();
        assert!(
            shown.chars().all(is_tame) && !shown.contains('\u{202e}'),
            "{shown:?}"
        );
    }
    assert_eq!(sandbox.json("log")["turns"][0]["text"], text);
}

#[test]
fn run_refuses_a_folder_that_is_too_large_until_it_has_shrunk() {
    let sandbox = Sandbox::empty();
    sandbox.sh("echo 1 >x; mkdir big; cd big; truncate -s 2000000 $(seq 600)");
    let refused = sandbox.run("run -- rm x");
    assert!(
        refused.code == Some(1) && refused.err.contains("was not run"),
        "{refused:?}"
    );
    sandbox.sh("test -e x; rm -r big");
    sandbox.ok("run -- rm x");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("x"), "1\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_conflict_after_jobs_were_stopped_says_so() {
    let sandbox = Sandbox::repository(
        "echo 'trap \"echo last >a; exit\" TERM; touch ../ready; sleep 600 & wait' >../job",
    );
    sandbox.ok("run -- sh -c 'echo agent >a; sh ../job >/dev/null 2>&1 & until test -e ../ready; do sleep 0.01; done'");
    let ran = sandbox.run("undo");
    assert!(
        ran.out.starts_with("No file was changed") && ran.err.contains("jobs were stopped"),
        "{ran:?}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_upkeep_that_git_starts_by_itself_is_no_job() {
    let sandbox = Sandbox::repository(
        "mkfifo ../started ../go; ln -s \"$(command -v sh)\" ../git
        echo 'echo >../started; read go <../go' | tee maintenance >fetch",
    );
    let jobs_after = |command| {
        let script = format!(
            "perl -e \"fork or exec qw(../git {command})\" >/dev/null 2>&1; read started <../started"
        );
        sandbox.ok(&format!("run -- sh -c 'echo more >>a; {script}'"));
        let preview = sandbox.json("undo --dry-run");
        sandbox.sh("echo >../go");
        preview["jobs"].as_array().map_or(0, Vec::len)
    };
    assert_eq!((jobs_after("maintenance"), jobs_after("fetch")), (0, 1));
}

#[test]
fn an_empty_excludes_file_setting_turns_the_default_file_off() {
    let sandbox = Sandbox::repository(
        "mkdir -p ~/.config/git; echo new >~/.config/git/ignore; git config core.excludesFile ''",
    );
    sandbox.ok("run -- touch new");
    assert_eq!(sandbox.json("undo")["files"][0]["path"], "new");
}

#[test]
fn a_removal_on_a_full_disk_says_what_is_left() {
    let sandbox = Sandbox::repository("seq 99999 >kept; echo secret >key");
    sandbox.ok("--session one run -- rm key");
    sandbox.ok("--session two run -- true");
    let remove = format!(
        "trap '' XFSZ; ulimit -f 8; {} sessions remove one 2>&1",
        crate::BINARY
    );
    let told = sandbox.sh(&remove);
    assert!(
        told.contains("Removed session one") && told.contains("are still in"),
        "{told}"
    );
    let collected = sandbox.json("gc");
    assert!(
        collected["freedBytes"] != 0 && collected["warnings"][0].is_null(),
        "{collected}"
    );
}

#[test]
#[cfg(unix)]
fn a_signal_that_is_ignored_around_run_stays_ignored_for_the_command() {
    let sandbox = Sandbox::repository("");
    let run = format!("{} run -- sh -c 'kill -HUP $$; echo alive'", crate::BINARY);
    assert_eq!(sandbox.sh(&format!("nohup {run}")), "alive\n");
}
