//! The picker and the questions, as a plugin gets them.

use serde_json::{Value, json};

use crate::agent_commands::Chat;
use crate::support::Sandbox;

impl Chat<'_> {
    fn open_dialog(&self, line: &str) -> Value {
        self.ask("plugin.command", &json!({"line": line, "canAsk": true}))
    }

    /// Chooses the first option that has this kind, or these words in its label.
    #[track_caller]
    fn choose(&self, answer: &Value, wanted: &str) -> Value {
        let is_wanted = |option: &&Value| match wanted.strip_prefix('~') {
            Some(words) => text(&option["label"]).contains(words),
            None => option["kind"] == wanted,
        };
        let Some(option) = options(answer).iter().find(is_wanted) else {
            panic!("no option {wanted} in {answer}");
        };
        self.ask("plugin.answer", &json!({"answer": option["answer"]}))
    }

    /// Follows a script such as `git:gitUndo conflict:keep`, which names each question and its answer.
    #[track_caller]
    fn converse(&self, line: &str, script: &str) -> Value {
        let mut answer = self.open_dialog(line);
        for exchange in script.split_whitespace() {
            let (kind, wanted) = exchange.split_once(':').unwrap();
            assert_eq!(answer["question"]["kind"], kind, "{script}: {answer}");
            assert_eq!(answer["isDone"], false);
            let harmless = ["cancel", "back", "more", "diff", "turn"];
            assert!(harmless.contains(&text(&options(&answer)[0]["kind"])));
            answer = self.choose(&answer, wanted);
        }
        answer
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn options(answer: &Value) -> &[Value] {
    let options = answer["question"]["options"].as_array();
    options.map_or(&[], Vec::as_slice)
}

fn all(answer: &Value, field: &str) -> Vec<String> {
    let options = options(answer).iter();
    options.map(|option| text(&option[field]).into()).collect()
}

/// The first lines of `a` and `b`, the number of commits, and the branch.
fn state(sandbox: &Sandbox) -> String {
    let state = sandbox.sh("head -qn1 a b; git rev-list --count HEAD; git branch --show-current");
    state.split_whitespace().collect::<Vec<_>>().join(" ")
}

const ASKED_AGAIN: &str = "Things have changed meanwhile. ";
const BOTH: &str = "echo agent | tee a >b";
const MINE: &str = "echo mine | tee a >b";
const MINE_IN_GIT_TOO: &str = "git commit -q --allow-empty -m mine; echo mine >a";
const COMMIT: &str = "echo agent >a; commit";
const SWITCH: &str = "git switch -q topic; echo agent | tee a >b; commit";

/// The agent's work, the person's, the command, the questions with their answers, and the result.
#[rustfmt::skip]
const ROWS: &[[&str; 5]] = &[
    [BOTH, "", "undo", "", "a b 1 main"],
    [BOTH, MINE, "undo", "conflicts:cancel", "mine mine 1 main"],
    [BOTH, MINE, "undo", "conflicts:keep", "mine mine 1 main"],
    [BOTH, MINE, "undo", "conflicts:overwrite", "a b 1 main"],
    [BOTH, MINE, "undo overwrite", "", "a b 1 main"],
    [BOTH, MINE, "undo", "conflicts:eachFile conflict:keep conflict:overwrite", "mine b 1 main"],
    [BOTH, MINE, "undo", "conflicts:eachFile conflict:markers conflict:keep", "<<<<<<< current mine 1 main"],
    [BOTH, MINE, "undo b", "conflict:overwrite", "mine b 1 main"],
    [COMMIT, "", "undo", "git:gitUndo", "a b 1 main"],
    [COMMIT, "", "undo", "git:gitKeep", "a b 2 main"],
    [COMMIT, "", "undo git-keep", "", "a b 2 main"],
    [COMMIT, "echo mine >a", "undo", "git:gitUndo conflict:keep", "mine b 1 main"],
    [COMMIT, "echo mine >b; commit", "undo", "git:gitUndo git:gitKeep", "a mine 3 main"],
    [SWITCH, MINE, "undo", "git:gitUndo conflicts:overwrite", "a b 1 main"],
    [SWITCH, MINE, "undo", "git:gitKeep conflicts:eachFile conflict:overwrite conflict:keep", "a mine 2 topic"],
    [SWITCH, MINE_IN_GIT_TOO, "undo", "git:gitUndo git:overwrite conflict:overwrite", "a b 1 main"],
    [SWITCH, MINE_IN_GIT_TOO, "undo", "git:gitUndo git:overwrite conflict:keep", "mine b 1 main"],
    [SWITCH, MINE_IN_GIT_TOO, "undo", "git:gitUndo git:gitKeep conflict:keep", "mine b 3 topic"],
    [SWITCH, MINE, "undo keep", "git:gitUndo", "mine mine 1 main"],
    [BOTH, "", "turns", "turns:turn turn:diff diff:back turn:undo", "a b 1 main"],
    [BOTH, "", "turns", "turns:turn turn:revertFile file:~b", "agent b 1 main"],
    [COMMIT, "", "turns", "turns:turn turn:revert git:gitUndo", "a b 1 main"],
];

#[test]
fn each_question_comes_before_anything_is_done_and_its_answer_is_carried_out() {
    for row @ [work, persons, line, script, result] in ROWS {
        let sandbox = Sandbox::repository("git branch -M main; git branch topic");
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.work(work);
        sandbox.sh(persons);
        let answer = chat.converse(line, script);
        assert!(answer["question"].is_null(), "{row:?}: {answer}");
        let is_cancelled = script.ends_with("cancel");
        assert_eq!(answer["isDone"], !is_cancelled, "{row:?}: {answer}");
        assert_eq!(state(&sandbox), *result, "{row:?}");
    }
}

#[test]
fn the_question_about_git_names_the_commit() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo agent >a; git commit -qam 'Mend the parser'");
    let asked = chat.open_dialog("undo");
    let commit = sandbox.sh("git log -1 --abbrev=7 --format='  %h %s'");
    let details = text(&asked["question"]["details"]);
    assert_eq!(details.lines().last(), commit.lines().next(), "{details}");
}

#[test]
fn an_undo_of_several_turns_lists_them_first() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    for script in ["rm a", "rm b", "rm src/m"] {
        chat.work(script);
    }
    let asked = chat.open_dialog("undo 2");
    let details = text(&asked["question"]["details"]);
    assert!(details.contains("rm a") && details.contains("rm src/m"));
    assert_eq!(all(&asked, "kind"), ["cancel", "undo"]);

    // A turn that has come since is not taken along unseen.
    chat.work("echo new >c");
    let again = chat.choose(&asked, "undo");
    assert!(text(&again["text"]).starts_with(ASKED_AGAIN), "{again}");
    assert_eq!(again["turns"].as_array().unwrap().len(), 4);
    assert_eq!(sandbox.read("a"), "(none)");
    assert_eq!(chat.choose(&again, "undo")["prompt"], "rm a");
    assert_eq!([sandbox.read("a"), sandbox.read("c")], ["a\n", "(none)"]);
}

#[test]
fn a_redo_of_several_turns_names_the_undo_that_takes_them_all() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("rm a");
    chat.work("rm b");
    chat.converse("undo 2", "severalTurns:undo");
    let redone = chat.open_dialog("redo");
    assert!(
        text(&redone["text"]).contains("`/undo 2` takes this back"),
        "{redone}"
    );
    chat.converse("undo 2", "severalTurns:undo");
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["a\n", "b\n"]);
}

#[test]
fn an_answer_is_void_once_the_files_have_changed() {
    for (meanwhile, next) in [
        ("echo newer >a", "conflict"),
        ("echo mine >b", "conflicts"),
        ("echo agent >a", "confirm"),
    ] {
        let sandbox = Sandbox::repository("");
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.work(BOTH);
        sandbox.sh("echo mine >a");
        let asked = chat.open_dialog("undo");
        assert!(text(&asked["question"]["details"]).contains("- mine\n  + a"));
        sandbox.sh(meanwhile);
        let before = state(&sandbox);
        let again = chat.choose(&asked, "overwrite");
        assert_eq!(again["question"]["kind"], next, "{again}");
        assert_eq!(state(&sandbox), before);
    }
}

#[test]
fn the_question_about_a_file_that_was_renamed_since_offers_its_new_name() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo agent >a");
    sandbox.sh("git mv a c");
    let asked = chat.open_dialog("undo");
    let done = chat.choose(&asked, "~the later rename or edit stays");
    assert!(text(&done["text"]).contains("a deleted, c added"), "{done}");
    assert_eq!([sandbox.read("a"), sandbox.read("c")], ["(none)", "a\n"]);
}

#[test]
fn a_change_in_doubt_is_shown_with_its_question() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.say("go");
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "./x"}, "tool_use_id": "1"});
    chat.emit("PreToolUse", call);
    sandbox.sh("echo whose >a");
    chat.emit("Stop", json!({}));
    let asked = chat.open_dialog("undo");
    assert!(
        text(&asked["question"]["title"]).contains("may be yours"),
        "{asked}"
    );
    assert!(
        text(&asked["question"]["details"]).ends_with("-a\n  +whose"),
        "{asked}"
    );
    assert_eq!(chat.choose(&asked, "overwrite")["isDone"], true);
    assert_eq!(sandbox.read("a"), "a\n");
}

#[test]
fn a_rename_in_doubt_is_one_line_with_one_answer() {
    for (script, name) in [
        ("conflict:keep conflict:overwrite", "c"),
        ("conflict:overwrite conflict:keep", "a"),
    ] {
        let sandbox = Sandbox::repository("");
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.say("go");
        let input = json!({"command": "./x"});
        let call = json!({"tool_name": "Bash", "tool_input": input, "tool_use_id": "1"});
        chat.emit("PreToolUse", call);
        sandbox.sh("mv a c; rm src/m");
        chat.emit("Stop", json!({}));
        let asked = chat.open_dialog("undo");
        let details = text(&asked["question"]["details"]);
        let mut lines = details.lines();
        assert!(lines.next().unwrap().starts_with("a → c: "), "{details}");
        assert!(lines.next().unwrap().starts_with("src/m: "), "{details}");

        let done = chat.converse("undo", &format!("conflicts:eachFile {script}"));
        assert_eq!(sandbox.sh("echo [ac]").trim(), name, "{done}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_holds_although_a_job_of_the_turn_keeps_writing() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    sandbox.ok("--session chat run -- rm a");
    let job = "for n in $(seq 3000); do echo $n >>out; sleep 0.01; done";
    let mut job = sandbox.program("sh").args(["-c", job]).spawn().unwrap();
    sandbox.ok("--session chat turn begin serve");
    sandbox.ok("--session chat call begin 1");
    sandbox.sh("echo start >>out");
    sandbox.ok(&format!("--session chat call end 1 --job-pid {}", job.id()));
    let answer = chat.converse("undo 2 keep", "severalTurns:undo");
    let _ = job.kill();
    job.wait().unwrap();
    assert_eq!(answer["isDone"], true, "{answer}");
}

#[test]
#[cfg(target_os = "linux")]
fn while_a_job_runs_an_answer_is_void_once_its_conflict_is_another() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    let script = "echo agent >a; sleep 600 >/dev/null 2>&1 &";
    sandbox.ok(&format!("--session chat run -- sh -c '{script}'"));
    sandbox.sh("rm a");
    let asked = chat.open_dialog("undo");
    sandbox.sh("printf 'mine\\0' >a");
    let again = chat.choose(&asked, "overwrite");
    let kept = sandbox.read("a");
    // This stops the job.
    sandbox.ok("--session chat undo --on-conflict keep");
    assert!(
        text(&again["text"]).starts_with(ASKED_AGAIN),
        "{asked} {again}"
    );
    assert_eq!(kept, "mine\0");
}

#[test]
fn an_answer_for_all_covers_only_the_conflicts_that_were_shown() {
    let each = |word: &str| format!("for n in $(seq 10 29); do echo {word} >f$n; done");
    let sandbox = Sandbox::repository(&each("old"));
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work(&each("agent"));
    sandbox.sh(&each("mine"));
    let first = chat.open_dialog("undo");
    let shown = first["conflicts"].as_array().unwrap().len();
    assert!((2..10).contains(&shown), "{first}");
    let second = chat.choose(&first, "overwrite");
    assert!(!all(&second, "kind").contains(&"markers".into()));
    assert_eq!(chat.choose(&second, "keepAll")["isDone"], true);
    assert_eq!(sandbox.sh("cat f??").matches("old").count(), shown);
    assert_eq!(sandbox.sh("cat f??").matches("mine").count(), 20 - shown);
}

#[test]
fn the_picker_pages_back_into_the_agents_earlier_sessions() {
    let sandbox = Sandbox::repository("");
    Chat::new(&sandbox, "codex", "other").work("echo other >o");
    Chat::new(&sandbox, "claude", "3652818c-36b8-418e-8e38-c22eb6d792ad").work("rm a b; commit");
    let chat = Chat::new(&sandbox, "claude", "cleared");
    assert_eq!(options(&chat.open_dialog("turns")).len(), 1);
    let nothing = chat.open_dialog("undo");
    assert!(
        text(&nothing["text"]).contains("Pick it in `/turns`"),
        "{nothing}"
    );
    for number in 0..11 {
        chat.say(&format!("question {number}\n\u{1b}[2J"));
    }
    let newest = all(&chat.open_dialog("turns"), "label");
    assert!(newest[0].ends_with("question 10 \\u{1b}[2J  (0 files)"));
    let older = chat.converse("turns", "turns:more");
    assert_eq!(all(&older, "kind"), ["turn", "turn", "back"]);
    assert!(all(&older, "label")[1].ends_with("(2 files, 1 commit, earlier session)"));

    let turn = chat.choose(&older, "~rm a b");
    assert!(text(&turn["question"]["details"]).contains("only the files"));
    assert_eq!(all(&turn, "kind"), ["diff", "revert", "revertFile", "back"]);
    let about_git = chat.choose(&turn, "revert");
    assert!(text(&about_git["question"]["details"]).contains(": rm a b; commit\n"));
    let done = chat.choose(&about_git, "gitKeep");
    assert!(text(&done["text"]).contains("`turnback --session 3652818c undo` takes this back"));
    assert_eq!(sandbox.read("a"), "a\n");
}

#[test]
fn the_picker_brings_back_an_undone_turn() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    assert!(text(&chat.open_dialog("turns")["text"]).contains("no turn"));
    chat.work("seq 50 >n");
    let page = chat.converse("turns", "turns:turn turn:diff diff:more diff:more");
    assert!(text(&page["question"]["details"]).ends_with("+50"));
    chat.open_dialog("undo");
    assert_eq!(
        chat.converse("turns", "turns:turn turn:redo")["verb"],
        "redo"
    );
    chat.open_dialog("undo");
    chat.say("why?");
    assert_eq!(sandbox.read("n"), "(none)");
    chat.converse("turns", "turns:~undone turn:bringBack");
    assert!(sandbox.read("n").ends_with("50\n"));
}

#[test]
fn undo_of_a_file_walks_back_through_the_agents_changes_to_it() {
    let sandbox = Sandbox::repository("");
    let chat = Chat::new(&sandbox, "claude", "chat");
    chat.work("echo one | tee a >b");
    chat.work("echo two | tee a >b");
    chat.work("echo three >b");
    assert!(chat.command("/undo a").contains("`/undo` takes this back"));
    assert_eq!(sandbox.sh("cat a b"), "one\nthree\n");
    chat.command("/undo @a");
    assert_eq!(sandbox.sh("cat a b"), "a\nthree\n");
    assert!(chat.command("/undo a").contains("nothing was done"));
    assert!(chat.command("/redo").contains("`/undo` takes back turn"));
    chat.command("/undo");
    assert_eq!(sandbox.sh("cat a b"), "one\nthree\n");
    assert!(chat.command("/undo git").contains("`/undo git-undo`"));
    chat.work("mkdir lib; echo view >lib/view.js");
    assert!(chat.command("/undo view.js").contains("mean lib/view.js?"));

    let codex = Chat::new(&sandbox, "codex", "other");
    codex.work("echo new >new.txt");
    for prose in [
        "undo that",
        "undo it.",
        "undo src",
        "undo the thing you did",
    ] {
        assert!(codex.say(prose).is_null(), "{prose}");
    }
    assert!(chat.command("/undo new.txt").contains("another session"));
    codex.command("undo new.txt");
    assert_eq!(sandbox.read("new.txt"), "(none)");
}

#[test]
fn a_deletion_in_doubt_says_what_each_answer_does_and_loses_no_stash() {
    for (script, state) in [("~Bring", "idea\n"), ("~Leave gitKeep", "stash@{0}\n")] {
        let sandbox = Sandbox::repository("echo idea >draft");
        let chat = Chat::new(&sandbox, "claude", "chat");
        chat.say("go");
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": "./x"}, "tool_use_id": "1"});
        chat.emit("PreToolUse", call);
        sandbox.sh("git stash -qu");
        chat.emit("Stop", json!({}));
        let mut answer = chat.open_dialog("undo");
        while answer["question"]["kind"] == "git" {
            let is_offered = all(&answer, "kind").contains(&"gitUndo".into());
            answer = chat.choose(&answer, if is_offered { "gitUndo" } else { "overwrite" });
        }
        let labels = [
            "Cancel",
            "Leave it deleted, and do the rest",
            "Bring it back",
        ];
        assert_eq!(all(&answer, "label"), labels);
        for wanted in script.split(' ') {
            answer = chat.choose(&answer, wanted);
        }
        assert_eq!(answer["isDone"], true, "{answer}");
        let found = sandbox.sh("test ! -e draft || cat draft; git stash list --format=%gd");
        assert_eq!(found, state);
    }
}
