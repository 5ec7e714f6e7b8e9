//! What a host can tell about a call, and what follows for the person's work.

use std::time::Duration;

use turnback::{Call, Diff, End, ErrorKind, GitChoice, OutcomeStatus, Prompt, Session, Undo};

use crate::support::{Sandbox, paths, shell_call, undo, written};

fn preview(session: &Session) -> turnback::Outcome {
    session.undo(Undo::last_turn().dry_run(true)).unwrap()
}

#[test]
fn what_changes_during_a_refused_call_is_the_persons() {
    for (is_unsure, asked) in [(false, vec![]), (true, vec!["b"])] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        session.begin_call(shell_call("./deploy; rm b")).unwrap();
        sandbox.sh("echo mine >a; rm b");
        session
            .end_call(End::new("call").refused(true).status_unknown(is_unsure))
            .unwrap();
        let outcome = preview(&session);
        assert_eq!(
            (written(&outcome), paths(&outcome.conflicts)),
            (vec![], asked)
        );
    }
}

/// A session in which no tool counts as quick, with a turn begun.
fn with_slow_tools(sandbox: &Sandbox, watch: bool) -> Session {
    let options = sandbox.options().quick_tool(Duration::ZERO).watch(watch);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("work").unwrap();
    session
}

/// The paths that undo would write, and those that it would ask about.
fn taken_and_asked(session: &Session) -> [String; 2] {
    let outcome = session.undo(Undo::last_turn().dry_run(true).git(GitChoice::Keep));
    let outcome = outcome.unwrap();
    [written(&outcome), paths(&outcome.conflicts)].map(|paths| paths.join(" "))
}

#[test]
fn what_the_persons_git_checks_out_while_the_tests_run_is_theirs() {
    let setup = "git switch -qc other; mkdir d; for n in $(seq 20); do echo $n >f$n; done
        echo 2 >d/x; echo 2 >a; rm b; commit; git switch -q -";
    for script in ["switch -q other", "merge -q other", "reset -q --hard other"] {
        for watch in [false, true] {
            let sandbox = Sandbox::repository(setup);
            let session = with_slow_tools(&sandbox, watch);
            session.begin_call(shell_call("npm test")).unwrap();
            sandbox.sh(&format!("tick; git {script}"));
            session.end_call(End::new("call")).unwrap();
            let before = sandbox.listing();
            assert_eq!(written(&undo(&session)), [""; 0], "{script}");
            assert_eq!(sandbox.listing(), before, "{script}");
        }
    }
}

#[test]
fn what_git_stashes_cleans_or_brings_back_is_the_agents() {
    let stashed = "echo 1 >draft; echo 2 >a; rm b; git stash -qu";
    let two_stashes = format!("{stashed}; echo 3 >src/m; git stash -q");
    // The setup, the command, what the person does meanwhile, and what undo takes and asks.
    for (setup, command, meanwhile, taken, asked) in [
        ("echo 1 >draft", "git stash -qu", "rm b", "draft", "b"),
        ("echo 1 >draft", "cd src; git stash -qa", "", "draft", ""),
        (
            "echo 1 >draft; echo 1 >src/x",
            "git clean -qf src",
            "rm draft",
            "src/x",
            "draft",
        ),
        (
            stashed,
            "git stash pop -q",
            "echo 1 >mine",
            "a b draft",
            "mine",
        ),
        (
            &two_stashes,
            "git stash apply -q 'stash@{1}'",
            "",
            "a b draft",
            "",
        ),
    ] {
        let sandbox = Sandbox::repository(setup);
        let session = with_slow_tools(&sandbox, false);
        session.begin_call(shell_call(command)).unwrap();
        sandbox.sh(&format!("tick; ({command}); {meanwhile}"));
        session.end_call(End::new("call")).unwrap();
        assert_eq!(taken_and_asked(&session), [taken, asked], "{command}");
    }
}

#[test]
fn a_stash_and_its_pop_raise_no_question_but_a_save_that_is_reverted_does() {
    for (away, back, wanted) in [
        ("git stash -q", "git stash pop -q", ["a", ""]),
        ("echo mine >a", "echo agent >a", ["", "a"]),
    ] {
        let sandbox = Sandbox::repository("");
        let session = with_slow_tools(&sandbox, false);
        sandbox.call(&session, "echo agent >a; chmod 666 a");
        let call = shell_call("git stash && pytest; git stash pop");
        session.begin_call(call).unwrap();
        for step in [away, back] {
            sandbox.sh(&format!("tick; {step}"));
            // A preview records that, as the helper would.
            preview(&session);
        }
        session.end_call("call").unwrap();
        assert_eq!(taken_and_asked(&session), wanted, "{away}");
    }
}

#[test]
fn without_process_evidence_the_command_and_its_output_decide() {
    let setup = r#"echo "open('made.txt', 'w').write(open('b').read())" >gen.py; echo 'x=f(a,b)' >x.py
        echo 'sed -i.old s/a/c/ a; rm a.old' >fix.sh; echo {} >package.json; commit
        git switch -qc other; echo other >a; git rm -q src/m; commit; git switch -q -; touch untracked"#;
    // The command, what happens while it runs, its output, and then what undo takes and asks.
    for (command, meanwhile, output, taken, asked) in [
        (
            "cargo test | tee out",
            "echo 1 >out; echo 1 >Cargo.lock; echo mine >b",
            "",
            "Cargo.lock out",
            "",
        ),
        (
            "python -m venv tools",
            "mkdir -p tools/bin; touch tools/pyvenv.cfg tools/bin/activate; echo mine >b",
            "",
            "tools/bin/activate tools/pyvenv.cfg",
            "",
        ),
        ("make -j 6", "rm b; mv src/m src/n", "", "", ""),
        (
            "npm install left-pad",
            "echo 1 >package.json; echo mine >b",
            "",
            "package.json",
            "",
        ),
        (
            "python3 gen.py",
            "echo 1 >made.txt; echo mine >b",
            "",
            "made.txt",
            "b",
        ),
        (
            "sh fix.sh && pytest",
            "echo c >a; echo mine >b",
            "",
            "a",
            "",
        ),
        (
            "./tool",
            "echo 1 >made.txt; rm b",
            "Created made.txt",
            "made.txt",
            "b",
        ),
        (
            "./tool",
            "echo 1 >made.txt",
            "made.txt:1: error",
            "",
            "made.txt",
        ),
        (
            "black . && pytest",
            "echo 'x = f(a, b)' >x.py; echo '# mine' >>gen.py",
            "",
            "x.py",
            "gen.py",
        ),
        (
            "git switch other && make",
            "git switch -q other; echo mine >b; rm untracked",
            "",
            "a src/m",
            "",
        ),
        ("docker compose run app", "echo 1 >a", "", "", "a"),
    ] {
        for watch in [false, true] {
            let sandbox = Sandbox::repository(setup);
            let session = with_slow_tools(&sandbox, watch);
            session.begin_call(shell_call(command)).unwrap();
            sandbox.sh(meanwhile);
            session.end_call(End::new("call").output(output)).unwrap();
            assert_eq!(taken_and_asked(&session), [taken, asked], "{command}");
        }
    }
}

#[test]
fn keeping_one_name_of_a_rename_in_doubt_keeps_the_rename() {
    for name in ["a", "c"] {
        let sandbox = Sandbox::repository("");
        let session = with_slow_tools(&sandbox, false);
        session.begin_call(shell_call("./tool")).unwrap();
        sandbox.sh("mv a c");
        session.end_call("call").unwrap();
        assert_eq!(paths(&preview(&session).conflicts), ["a", "c"]);
        let overwrite = Undo::last_turn().on_conflict(turnback::OnConflict::Overwrite);
        session.undo(overwrite.keep(name)).unwrap();
        assert_eq!(sandbox.sh("echo [ac]"), "c\n", "{name}");
    }
}

#[test]
fn byte_code_raises_no_question_and_makes_no_plan_stale() {
    for setup in ["", "echo '*.pyc' >>.gitignore; commit"] {
        let sandbox = Sandbox::repository(setup);
        let session = with_slow_tools(&sandbox, false);
        session.begin_call(shell_call("./tool")).unwrap();
        sandbox.sh("mkdir -p new/__pycache__; echo 1 | tee new/m.py >new/__pycache__/m.pyc");
        session.end_call("call").unwrap();
        let asked = preview(&session);
        assert_eq!(paths(&asked.conflicts), ["new", "new/m.py"], "{setup}");
        let overwrite = Undo::last_turn().on_conflict(turnback::OnConflict::Overwrite);
        session.undo(overwrite.dry_run(true)).unwrap();
        assert_eq!(preview(&session).plan, asked.plan, "{setup}");
    }
}

#[test]
fn a_new_empty_folder_raises_no_question() {
    for command in ["pytest", "./tool"] {
        let sandbox = Sandbox::repository("");
        let session = with_slow_tools(&sandbox, false);
        session.begin_call(shell_call(command)).unwrap();
        sandbox.sh("mkdir -p .cases mine/sub");
        session.end_call("call").unwrap();
        let named = undo(&session).left.into_iter();
        let named: Vec<_> = named.map(|change| change.path).collect();
        assert_eq!(named.join(" "), ".cases mine mine/sub", "{command}");
    }
}

#[test]
fn the_end_of_a_call_revises_what_was_logged_while_it_ran() {
    let sandbox = Sandbox::repository("");
    let session = with_slow_tools(&sandbox, false);
    session.begin_call(shell_call("./tool")).unwrap();
    sandbox.sh("echo 1 >made.txt; echo mine >b");
    assert_eq!(taken_and_asked(&session), ["", "b made.txt"]);
    session
        .end_call(End::new("call").output("wrote made.txt"))
        .unwrap();
    assert_eq!(taken_and_asked(&sandbox.open()), ["made.txt", "b"]);
}

#[test]
fn a_commit_is_the_agents_only_if_its_command_writes_in_git() {
    for (command, status, subject) in [
        ("git commit -qam work", OutcomeStatus::Done, "change\n"),
        ("gh run watch", OutcomeStatus::Done, "work\n"),
        ("./tool", OutcomeStatus::Conflict, "work\n"),
    ] {
        let sandbox = Sandbox::repository("echo more >a");
        let session = with_slow_tools(&sandbox, false);
        let commit = || sandbox.sh("git commit -qam work");
        session.record(shell_call(command), commit).capture.unwrap();
        let outcome = session
            .undo(Undo::last_turn().git(GitChoice::Undo))
            .unwrap();
        let found = (outcome.status, sandbox.sh("git log -1 --format=%s"));
        assert_eq!(found, (status, subject.into()), "{command}");
    }
}

#[test]
fn undo_returns_to_what_the_person_saved_while_approval_waited() {
    let sandbox = Sandbox::repository("echo old >../outside/notes");
    let options = sandbox.options().protect(true);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("work").unwrap();
    let tool = "echo agent >a; echo agent >../outside/notes";
    session.begin_call(shell_call(tool)).unwrap();
    sandbox.sh("echo mine >a; echo mine >b; echo mine >../outside/notes");
    // A preview records all that, as the helper would.
    preview(&session);
    sandbox.sh("sleep 3");
    let started = std::time::Instant::now();
    sandbox.sh(tool);
    let end = End::new("call").duration(started.elapsed());
    assert!(!session.end_call(end).unwrap().changed.contains(&"b".into()));
    let diffs = sandbox.open().diff(Diff::last_turn()).unwrap();
    assert!(diffs[0].patch.contains("-mine\n+agent"));
    undo(&session);
    let found = ["a", "b", "../outside/notes"].map(|path| sandbox.read(path));
    assert_eq!(found, ["mine\n"; 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_save_that_the_command_overwrites_is_stored_first() {
    let sandbox = Sandbox::repository("mkdir src/dist; echo old >src/dist/x; commit");
    let session = with_slow_tools(&sandbox, true);
    session.begin_call(shell_call("./tool")).unwrap();
    for path in ["src/dist/x", "src/new"] {
        sandbox.sh(&format!("echo mine >{path}"));
        let is_logged = || {
            let events = serde_json::to_string(&session.events().unwrap()).unwrap();
            events.contains(&format!("\"path\":\"{path}\""))
        };
        wait_until(is_logged);
    }
    sandbox.sh("echo agent >src/dist/x");
    session.end_call("call").unwrap();
    let newest = session.versions("src/dist/x").unwrap().pop().unwrap();
    let mut stored = Vec::new();
    session
        .read_before("src/dist/x", newest.seq, &mut stored)
        .unwrap();
    assert_eq!(stored, b"mine\n");
}

#[cfg(target_os = "linux")]
fn wait_until(mut is_met: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + Duration::from_mins(2);
    while !is_met() {
        assert!(std::time::Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// This runs the real sampler. Nothing tells when it has begun, so each try gives it longer.
#[test]
#[cfg(target_os = "linux")]
fn the_agents_processes_are_watched_and_a_running_tool_makes_undo_wait() {
    let mut head_start = Duration::from_millis(100);
    wait_until(|| {
        let sandbox = Sandbox::repository("mkfifo ../go ../running");
        let script = "read go <../go; (echo >../running; exec sleep 600); true";
        let mut agent = sandbox.program("sh").args(["-c", script]).spawn().unwrap();
        let session = with_slow_tools(&sandbox, true);
        let call = shell_call("./tool").agent(agent.id()).detached(true);
        session.begin_call(call).unwrap();
        std::thread::sleep(head_start);
        head_start *= 2;
        sandbox.sh("seq 9999 >b; echo >../go; read running <../running");
        let busy = session.undo(Undo::last_turn());
        let ended = session.end_call(End::new("call").job(turnback::Job::process(agent.id())));
        let found = taken_and_asked(&session);
        let stopped = session.undo(Undo::last_turn().on_conflict(turnback::OnConflict::Keep));
        let _ = (agent.kill(), agent.wait());
        assert_eq!(busy.unwrap_err().kind(), ErrorKind::Busy);
        assert!(ended.is_ok() && stopped.is_ok() && found[0].is_empty());
        found[1].is_empty()
    });
}

#[test]
fn overlapping_calls_of_two_turns_leave_unnamed_changes_in_doubt() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = session.begin_turn("one").unwrap().seq;
    session
        .begin_call(Call::new("slow", "bash").turn(first))
        .unwrap();
    session.begin_turn("two").unwrap();
    let work = || sandbox.sh("echo 1 >named; echo 1 >unnamed");
    session
        .record(shell_call("./tool >named"), work)
        .capture
        .unwrap();
    assert_eq!(paths(&preview(&session).conflicts), ["unnamed"]);
    let both = session.undo(Undo::turn(first)).unwrap();
    assert_eq!(both.status, OutcomeStatus::Done);
}

#[test]
fn a_file_counts_once_though_another_calls_end_finds_it_half_written() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("one").unwrap();
    let slow = Call::new("slow", "write").path("file").path("draft");
    session.begin_call(slow).unwrap();
    session.begin_call(Call::new("quick", "bash")).unwrap();
    sandbox.sh("touch file draft");
    session.end_call("quick").unwrap();
    sandbox.sh("echo whole >file; rm draft");
    session.end_call("slow").unwrap();
    let calls = session.turns().unwrap().remove(0).calls;
    assert_eq!((calls[0].changes, calls[1].changes), (1, 0));
}

#[test]
fn a_call_joins_the_turn_of_its_prompt_or_of_its_subagent_or_none() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let join = |call: Call| {
        session.begin_call(call).map_err(|error| error.kind())?;
        session.end_call("c").unwrap();
        let mut turns = session.turns().unwrap();
        turns.sort_by_key(|turn| turn.calls.last().map(|call| call.seq));
        Ok(turns.pop().unwrap().text)
    };
    let call = || Call::new("c", "bash");
    session.begin_turn(Prompt::new("one").id("1")).unwrap();
    assert_eq!(join(call().subagent("helper")), Ok("one".into()));
    session.begin_turn(Prompt::new("two").id("2")).unwrap();
    assert_eq!(join(call().subagent("helper")), Ok("one".into()));
    assert_eq!(join(call().prompt("3")), Err(ErrorKind::NoTurn));
    session
        .begin_turn(Prompt::notification("done").id("3"))
        .unwrap();
    assert_eq!(join(call().prompt("3")), Ok("two".into()));
    undo(&session);
    assert_eq!(join(call().prompt("")), Err(ErrorKind::NoTurn));
}

#[test]
fn another_programs_log_is_left_without_a_question() {
    let sandbox = Sandbox::repository("echo 1 >server.log");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    let work = || sandbox.sh("rm a; echo 2 >>server.log");
    session.record(shell_call("rm a"), work).capture.unwrap();
    sandbox.sh("echo 3 >>server.log");
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn a_diff_leaves_out_the_persons_lines_between_two_calls() {
    for (line, patches) in [(10, 1), (1, 2)] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open();
        sandbox.turn(&session, "perl -pi -e 's/^1$/agent/' src/m");
        sandbox.sh(&format!("perl -pi -e 's/.+/mine/ if $. == {line}' src/m"));
        sandbox.call(&session, "perl -pi -e 's/^20$/agent/' src/m");
        let diffs = session.diff(Diff::last_turn()).unwrap();
        let patch: String = diffs.iter().map(|diff| &*diff.patch).collect();
        assert_eq!((diffs.len(), patch.matches("+agent").count()), (patches, 2));
        assert!(!patch.contains("+mine"), "{patch}");
    }
}

#[test]
fn a_change_that_was_kept_at_a_doubt_is_not_called_the_models_own() {
    let sandbox = Sandbox::repository("");
    let session = with_slow_tools(&sandbox, false);
    session.begin_call(shell_call("./tool")).unwrap();
    sandbox.sh("echo mine >b");
    session.end_call(End::new("call")).unwrap();
    let keep = Undo::last_turn().on_conflict(turnback::OnConflict::Keep);
    assert_eq!(paths(&session.undo(keep).unwrap().conflicts), ["b"]);
    assert_eq!(session.begin_turn("next").unwrap().stayed, [""; 0]);
}

#[test]
fn a_commit_is_not_dropped_if_the_removal_of_its_file_is_left_as_the_persons() {
    let sandbox = Sandbox::repository("echo idea >draft");
    let session = with_slow_tools(&sandbox, false);
    let call = shell_call("git add -A; git commit -m all; make");
    session.begin_call(call).unwrap();
    sandbox.sh("commit; rm draft");
    session.end_call(End::new("call")).unwrap();
    let outcome = session.undo(Undo::last_turn().git(GitChoice::Undo));
    let conflicts = outcome.unwrap().conflicts;
    assert_eq!(paths(&conflicts), [".git"]);
    assert!(conflicts[0].reason.contains("only copy of draft"));
}

#[test]
fn a_hook_that_delays_the_report_does_not_make_the_tools_edit_the_persons() {
    for call in [
        Call::new("call", "write").path("a").agent(0),
        shell_call("echo x=1 >a"),
    ] {
        let sandbox = Sandbox::repository("");
        let session = with_slow_tools(&sandbox, false);
        session.begin_call(call).unwrap();
        sandbox.sh("echo x=1 >a");
        // A preview records that, as the helper would.
        preview(&session);
        sandbox.sh("sleep 2.5; echo 'x = 1' >a");
        let end = End::new("call").duration(Duration::from_millis(1));
        session.end_call(end).unwrap();
        assert_eq!(paths(&preview(&session).conflicts), ["a"]);
    }
}
