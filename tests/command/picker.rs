//! The picker and the questions, on a real terminal.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::BINARY;
use crate::support::Sandbox;

const DOWN_AND_ENTER: &str = "\x1b[B\r";
const ESCAPE: &str = "\x1b";
const CTRL_C: &str = "\x03";

/// Runs turnback on a terminal of 8 rows and 40 columns, and types each step's keys once its text has
/// appeared. Returns all that was shown, having checked that the terminal is left as it was found.
#[track_caller]
fn drive(sandbox: &Sandbox, line: &str, steps: &[(&str, &str)]) -> String {
    let script = format!("trap : INT; stty rows 8 cols 40; '{BINARY}' {line}; stty -a");
    let mut terminal = sandbox.program("timeout");
    terminal.args(["120", "script", "-qc", &script, "/dev/null"]);
    terminal.env("TERM", "xterm").env("SHELL", "/bin/sh");
    terminal.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = terminal.spawn().unwrap();
    let (mut keyboard, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut shown = Vec::new();
    for (text, keys) in steps {
        while !shown.ends_with(text.as_bytes()) {
            let mut byte = [0];
            let has_ended = output.read(&mut byte).unwrap() == 0;
            assert!(!has_ended, "no {text:?} in {}", shown.escape_ascii());
            shown.extend(byte);
        }
        keyboard.write_all(keys.as_bytes()).unwrap();
    }
    output.read_to_end(&mut shown).unwrap();
    child.wait().unwrap();
    let shown = String::from_utf8(shown).unwrap();
    let modes: Vec<_> = shown.split_whitespace().collect();
    assert!(
        modes.contains(&"icanon") && modes.contains(&"echo"),
        "{shown}"
    );
    let (hidden, visible) = (shown.rfind("\x1b[?25l"), shown.rfind("\x1b[?25h"));
    assert!(hidden <= visible, "the cursor stays hidden: {shown:?}");
    shown
}

fn two_turns() -> Sandbox {
    let sandbox = Sandbox::repository("");
    let prompt = format!("\x1b[2J{}", "很长的提示 ".repeat(20));
    sandbox.ok(&format!("run -m '{prompt}' -- sh -c 'echo one >a'"));
    sandbox.ok("run -m second -- sh -c 'echo two >b'");
    sandbox
}

#[test]
fn the_picker_shows_a_diff_and_undoes_several_turns_after_a_question() {
    let sandbox = two_turns();
    let steps = [
        ("…  (1 file)", DOWN_AND_ENTER),
        ("See its diff", "d"),
        ("More (", "m"),
        ("More (", "m"),
        ("+one", "b"),
        ("Undo from here", "u"),
        ("Undo these 2 turns?", "u"),
    ];
    let shown = drive(&sandbox, "turns", &steps);
    assert!(!shown.contains("\x1b[2J"), "{shown:?}");
    assert_eq!(sandbox.sh("cat a b"), "a\nb\n");
}

#[test]
fn leaving_or_holding_enter_changes_nothing() {
    let sandbox = two_turns();
    for (line, text, keys) in [
        ("turns", "second", ESCAPE),
        ("turns", "second", CTRL_C),
        ("turns", "second", "\r\r\r\r\r\r\rq"),
        ("undo 2", "Undo these 2 turns", ESCAPE),
        ("undo 2", "Undo these 2 turns", CTRL_C),
        ("undo 2", "Undo these 2 turns", "x\r"),
    ] {
        let shown = drive(&sandbox, line, &[(text, keys)]);
        assert!(!shown.contains("error"), "{shown}");
        assert_eq!(sandbox.sh("cat a b"), "one\ntwo\n", "{line} {keys:?}");
    }
}

#[test]
fn a_key_that_is_pressed_before_a_question_appears_is_no_answer() {
    let sandbox = two_turns();
    let steps = [
        ("…  (1 file)", DOWN_AND_ENTER),
        ("Undo from here", "uu"),
        ("Undo these 2 turns", "c"),
    ];
    drive(&sandbox, "turns", &steps);
    assert_eq!(sandbox.sh("cat a b"), "one\ntwo\n");
}

#[test]
fn a_terminal_is_asked_what_becomes_of_a_commit() {
    for (answer, result) in [("y", "a\n1\n"), ("n", "a\n2\n"), ("c", "2\n2\n")] {
        let sandbox = Sandbox::repository("");
        sandbox.turn(&sandbox.open(), "echo 2 >a; commit");
        drive(&sandbox, "undo", &[("Undo git too?", answer)]);
        assert_eq!(sandbox.sh("cat a; git rev-list --count HEAD"), result);
    }
}

#[test]
fn each_command_asks_about_a_conflict_unless_an_option_answers_or_a_script_runs_it() {
    for (before, line, keys, result) in [
        ("", "undo", "o", "b\n"),
        ("", "undo b", "k", "mine\n"),
        ("", "revert 6", "o", "b\n"),
        ("undo", "redo", "o", "two\n"),
        ("", "undo --on-conflict overwrite", "", "b\n"),
        ("", "undo --on-conflict fail", "", "mine\n"),
        ("", "undo --dry-run", "", "mine\n"),
        ("", "undo --json", "", "mine\n"),
        ("", "undo </dev/null", "", "mine\n"),
    ] {
        let sandbox = two_turns();
        if !before.is_empty() {
            sandbox.ok(before);
        }
        sandbox.sh("echo mine >b");
        let steps = [("- mine", ""), ("Overwrite it", keys)];
        let shown = drive(&sandbox, line, if keys.is_empty() { &[] } else { &steps });
        assert_eq!(shown.contains("What now?"), !keys.is_empty(), "{shown}");
        assert_eq!(sandbox.read("b"), result, "{line}");
    }
}

#[test]
fn without_a_terminal_the_turns_are_listed_and_one_file_is_undone() {
    let sandbox = two_turns();
    assert_eq!(sandbox.json("turns"), sandbox.json("log"));
    assert!(sandbox.ok("turns").contains("second"));
    assert!(
        sandbox
            .ok("-C src undo ../a")
            .contains("`turnback undo` takes this back")
    );
    assert_eq!(sandbox.sh("cat a b"), "a\ntwo\n");
    assert!(sandbox.run("undo git").err.contains("undo --git undo"));
}
