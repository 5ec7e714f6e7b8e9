//! Jobs and hooks: what an agent sets in motion beyond a call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use turnback::{Call, End, Job, Prompt, Session, Undo};

use crate::support::{Sandbox, assert_same, done, paths, redo, shell_call, undo, written};

/// A stand-in for an agent: a shell that runs each line that it is given. It leads a process group,
/// which ends with the test.
struct Agent {
    shell: Child,
    session: Session,
}

impl Agent {
    fn start(sandbox: &Sandbox) -> Self {
        use std::os::unix::process::CommandExt;
        let mut shell = sandbox.program("bash");
        shell.stdin(Stdio::piped()).stdout(Stdio::piped());
        let shell = shell.process_group(0).spawn().unwrap();
        let options = sandbox.options().watch(false);
        let session = options.open(&sandbox.root, "chat").unwrap();
        session.begin_turn("work").unwrap();
        Self { shell, session }
    }

    /// Runs a line, and returns the one line that it prints.
    fn run(&mut self, line: &str) -> String {
        writeln!(self.shell.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut printed = String::new();
        let mut output = BufReader::new(self.shell.stdout.as_mut().unwrap());
        output.read_line(&mut printed).unwrap();
        printed.trim().into()
    }

    fn begin(&self, id: &str, command: &str) {
        let arguments = turnback::Json::of(&serde_json::json!({"command": command})).unwrap();
        let call = Call::new(id, "bash").arguments(arguments).detached(true);
        self.session
            .begin_call(call.agent(self.shell.id()))
            .unwrap();
    }

    /// Starts a script as a child of the agent, and returns its pid once it runs.
    fn spawn(&mut self, script: &str) -> u32 {
        let started =
            "until grep -qa -e -c /proc/$!/cmdline || grep -q sleep /proc/$!/comm; do :; done";
        let pid = self.run(&format!("sh -c '{script}' >/dev/null & {started}; echo $!"));
        pid.parse().unwrap()
    }

    fn jobs(&self) -> Vec<Job> {
        let preview = self.session.undo(Undo::last_turn().dry_run(true));
        preview.unwrap().jobs
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let group = format!("kill -9 -- -{}", self.shell.id());
        let _ = std::process::Command::new("bash")
            .args(["-c", &group])
            .status();
        let _ = self.shell.wait();
    }
}

#[test]
fn only_the_calls_own_process_is_taken_for_its_job() {
    let sandbox = Sandbox::repository("");
    let mut agent = Agent::start(&sandbox);
    let command = "sleep 601; rm a";
    agent.begin("job", command);
    agent.begin("parallel", "sleep 601; rm a; rm b");
    // The parallel call's tool, a hook, a server, and the person's own run of the same command.
    for script in ["sleep 601; rm a; rm b", "sleep 601; true", "exec sleep 602"] {
        agent.spawn(script);
    }
    let mut persons = sandbox.program("sleep").arg("601").spawn().unwrap();
    let job = agent.spawn(command);
    // Until the parallel call ends, its text keeps its tool from being taken.
    let end = End::new("job").job(Job::hosted("task"));
    agent.session.end_call(end).unwrap();
    let found = agent.jobs();
    let _ = (persons.kill(), persons.wait());
    let wanted = serde_json::json!([{"pid": job, "command": command}]);
    assert_eq!(serde_json::json!(found), wanted);
}

#[test]
fn what_a_job_names_is_its_turns_until_it_ends() {
    let sandbox = Sandbox::repository("mkfifo ../go");
    let mut agent = Agent::start(&sandbox);
    let command = "read go <../go; rm -r src; echo new >made";
    agent.begin("job", command);
    let job = agent.spawn(command);
    agent
        .session
        .end_call(End::new("job").may_run_on(true))
        .unwrap();
    let later = agent.session.begin_turn("later").unwrap().seq;
    sandbox.sh("echo mine >b; echo >../go");
    agent.run(&format!("wait {job}; echo"));
    agent.session.end_turn().unwrap();
    sandbox.sh("mkdir src; echo mine >src/own");

    assert!(done(agent.session.undo(Undo::turn(later))).files.is_empty());
    let outcome = undo(&agent.session);
    assert_eq!(
        (written(&outcome), &outcome.jobs),
        (vec!["made", "src/m"], &vec![])
    );
    assert_eq!(sandbox.sh("cat b src/own"), "mine\nmine\n");
}

#[test]
fn an_orphan_is_stopped_with_its_last_writes_and_can_be_redone() {
    let sandbox = Sandbox::repository("mkfifo ../ready");
    let before = sandbox.listing();
    let mut agent = Agent::start(&sandbox);
    let command =
        r#"echo agent >a; (trap "echo bye; exit" TERM; echo >../ready; sleep 600 & wait) >log &"#;
    agent.begin("job", command);
    agent.run(&format!("bash -c '{command}'; read ready <../ready; echo"));
    agent.session.end_call("job").unwrap();

    assert_eq!(undo(&agent.session).jobs.len(), 1);
    assert_same(&sandbox.listing(), &before);
    agent
        .session
        .begin_turn(Prompt::notification("it was stopped"))
        .unwrap();
    redo(&agent.session);
    assert_eq!(sandbox.sh("cat a log"), "agent\nbye\n");
}

#[test]
fn a_shared_program_that_a_job_started_runs_on_with_all_in_it() {
    // The stand-in for tmux is a shell under that name. Its child answers for as long as it lives.
    let sandbox = Sandbox::repository(
        r#"mkfifo ../ready ../ask; ln -s "$(command -v bash)" ../tmux
        echo '(echo >../ready; read line <../ask) & wait $!; echo $? >../status' >../session"#,
    );
    for command in ["../tmux ../session; true", "exec ../tmux ../session"] {
        let mut agent = Agent::start(&sandbox);
        agent.begin("job", command);
        let start = format!("sh -c '{command}' >/dev/null & read line <../ready; echo $!");
        let job = agent.run(&start);
        let end = End::new("job").may_run_on(true);
        agent.session.end_call(end).unwrap();
        let stopped = undo(&agent.session).jobs;
        assert_eq!(stopped.len(), usize::from(!command.starts_with("exec")));
        if !stopped.is_empty() {
            assert_eq!(agent.run(&format!("wait {job}; echo $?")), "143");
        }
        sandbox.sh("timeout 60 sh -c 'echo >../ask; until test -s ../status; do sleep 0.05; done'");
        assert_eq!(sandbox.sh("cat ../status; rm ../status"), "0\n");
    }
}

#[test]
fn a_hosts_own_job_is_named_until_its_end_is_announced() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    session.begin_call(shell_call("sleep 1; rm a b")).unwrap();
    session
        .end_call(End::new("call").job(Job::hosted("task")))
        .unwrap();
    let preview = || session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(preview().jobs, [Job::hosted("task")]);
    sandbox.sh("rm a");
    session
        .begin_turn(Prompt::notification("done").ended_job("task"))
        .unwrap();
    sandbox.sh("rm b");
    let outcome = preview();
    assert_eq!((written(&outcome), &outcome.jobs), (vec!["a"], &vec![]));
}

#[test]
fn only_the_newest_jobs_that_no_one_announces_are_followed() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    let jobs: Vec<Job> = (0..66).map(|id| Job::hosted(id.to_string())).collect();
    for job in &jobs {
        session.begin_call(shell_call("sleep 1")).unwrap();
        session.end_call(End::new("call").job(job.clone())).unwrap();
    }
    let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(preview.jobs, jobs[2..]);
}

#[test]
fn what_a_job_does_to_a_protected_target_is_logged_once() {
    let sandbox = Sandbox::repository("echo kept >../outside/f");
    let options = sandbox.options().protect(true);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("work").unwrap();
    session.begin_call(shell_call("rm ../outside/f")).unwrap();
    let end = End::new("call").job(Job::hosted("task"));
    session.end_call(end).unwrap();
    sandbox.sh("rm ../outside/f");
    session.end_turn().unwrap();
    let later = session.begin_turn("later").unwrap().seq;
    session.end_turn().unwrap();
    let last_event = || session.begin_turn("count").unwrap().seq;
    let (first, second) = (last_event(), last_event());
    assert_eq!(second - first, 1, "nothing is logged between two prompts");
    done(session.undo(Undo::turn(later)));
    undo(&session);
    assert_eq!(sandbox.read("../outside/f"), "kept\n");
}

#[test]
fn without_process_counters_no_save_after_a_call_is_taken_back_unasked() {
    // What is saved after the call, and whether that is in doubt, or else surely the person's.
    for (text, is_in_doubt) in [
        ("x = f(1)", true),
        ("x=f(2)", false),
        ("f=x(1)", false),
        ("X=F(1)", false),
        ("x=f(-1)", false),
    ] {
        let sandbox = Sandbox::repository("echo b >b");
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        session
            .begin_call(Call::new("1", "write").path("a").detached(true))
            .unwrap();
        sandbox.sh("echo 'x=f(1)' >a");
        session.end_call("1").unwrap();
        sandbox.sh(&format!("tick; echo '{text}' >a; echo ' b' >b"));
        session.end_turn().unwrap();
        let conflicts = session.undo(Undo::last_turn()).unwrap().conflicts;
        assert_eq!(paths(&conflicts), ["a"], "{text}");
        assert_eq!(
            conflicts[0].kind == turnback::PathNoteKind::Doubt,
            is_in_doubt,
            "{text}"
        );
        assert_eq!(sandbox.sh("cat a b"), format!("{text}\n b\n"));
    }
}

#[test]
fn a_hooks_change_goes_to_the_turn_that_wrote_the_file() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = session.begin_turn("launch").unwrap().seq;
    let second = session.begin_turn("later").unwrap().seq;
    for (turn, path) in [(second, "a"), (first, "b")] {
        let call = Call::new("1", "write").path(path).turn(turn).agent(0);
        session.begin_call(call.detached(true)).unwrap();
        sandbox.sh(&format!("echo x=1 >{path}"));
        session.end_call("1").unwrap();
    }
    sandbox.sh("tick; echo 'x = 1' | tee a >b");
    session.end_turn().unwrap();
    // Without process counters, formatting is in doubt.
    for (turn, asked) in [(second, vec!["a"]), (first, vec!["a", "b"])] {
        let conflicts = session.undo(Undo::turn(turn)).unwrap().conflicts;
        assert_eq!(paths(&conflicts), asked);
        let mut kinds = conflicts.iter().map(|note| note.kind);
        assert!(kinds.all(|kind| kind == turnback::PathNoteKind::Doubt));
    }
}

/// This runs the real sampler. Nothing tells when it has begun, so each try gives it longer.
#[test]
fn what_a_hook_is_seen_to_format_is_the_turns_in_any_file() {
    let is_undone = |millis, server: Option<&str>| {
        let sandbox = Sandbox::repository("echo 'y=1' >b");
        let mut agent = Agent::start(&sandbox);
        agent.session = sandbox
            .options()
            .watch(true)
            .open(&sandbox.root, "watched")
            .unwrap();
        if let Some(script) = server {
            agent.session.begin_turn("serve").unwrap();
            agent.begin("job", "python3 -m http.server");
            let server = Job::process(agent.spawn(script));
            agent.session.end_call(End::new("job").job(server)).unwrap();
        }
        agent.session.begin_turn("work").unwrap();
        agent.begin("1", "echo x=1 >a");
        agent.run("echo x=1 >a; echo");
        agent.session.end_call("1").unwrap();
        agent.session.end_turn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(millis));
        agent.run("sed -i 's/=/ = /' a b; echo");
        sandbox.sh("echo mine >src/m");
        let outcome = agent.session.undo(Undo::last_turn()).unwrap();
        assert_eq!(sandbox.read("src/m"), "mine\n");
        written(&outcome) == ["a", "b"] && sandbox.read("b") == "y=1\n"
    };
    for server in [None, Some("exec sleep 600")] {
        let mut waits = [50, 200, 800, 3200].into_iter();
        assert!(waits.any(|millis| is_undone(millis, server)), "{server:?}");
    }
    // A job that writes may be reacting to a save of the person's.
    assert!(!is_undone(200, Some("while :; do echo; done")));
}

#[test]
fn without_process_counters_an_open_file_is_the_jobs_only_as_its_log() {
    // The file that the job holds open, how that changes, and what undo asks about.
    for (file, change, asked) in [
        ("b", "echo mine >b", vec!["b"]),
        ("b", "echo mine >>b", vec!["b"]),
        ("app.log", "echo mine >app.log", vec!["app.log"]),
        ("app.log", "sed -i '$a mine' app.log", vec!["app.log"]),
        ("app.log", "echo more >>app.log", vec![]),
    ] {
        let sandbox = Sandbox::repository("echo up >app.log; commit");
        let mut agent = Agent::start(&sandbox);
        agent.begin("job", "./serve");
        let job = agent.run(&format!(
            "exec 3>>{file}; sleep 600 >/dev/null & exec 3>&-; echo $!"
        ));
        let end = End::new("job").job(Job::process(job.parse().unwrap()));
        agent.session.end_call(end).unwrap();
        sandbox.sh(change);
        let outcome = agent.session.undo(Undo::last_turn()).unwrap();
        assert_eq!(paths(&outcome.conflicts), asked, "{change}");
        assert_eq!(sandbox.read(file) == "up\n", asked.is_empty(), "{change}");
    }
}

#[test]
fn what_an_earlier_turns_job_does_after_an_undo_leaves_the_chance_to_redo() {
    for command in ["rm b", "rm ../outside/f", "git branch made"] {
        let sandbox = Sandbox::repository("echo kept >../outside/f");
        let options = sandbox.options().protect(true);
        let session = options.open(&sandbox.root, "chat").unwrap();
        session.begin_turn("launch").unwrap();
        session.begin_call(shell_call(command)).unwrap();
        let end = End::new("call").job(Job::hosted("task"));
        session.end_call(end).unwrap();
        sandbox.turn(&session, "echo later >a");
        undo(&session);
        sandbox.sh(command);
        session.end_turn().unwrap();
        redo(&session);
        assert_eq!(sandbox.read("a"), "later\n", "{command}");
    }
}

#[test]
fn neither_a_job_nor_possible_hooks_make_the_next_prompt_wait() {
    for end in [End::new("1"), End::new("1").job(Job::hosted("task"))] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        let call = Call::new("1", "write").path("a").detached(true);
        session.begin_call(call).unwrap();
        sandbox.sh("echo agent >a");
        assert!(!session.is_at_rest());
        session.end_call(end).unwrap();
        assert!(session.is_at_rest());
        session.end_turn().unwrap();
        assert!(session.is_at_rest());
    }
}

#[test]
fn a_rewritten_command_is_judged_by_what_ran() {
    // The command that the call began with, and then what undo takes back and what it cannot.
    for (first, taken, unprotected) in [("pytest", vec!["a"], vec![]), ("cat a", vec![], vec!["a"])]
    {
        let sandbox = Sandbox::repository("");
        let options = sandbox.options().quick_tool(std::time::Duration::ZERO);
        let session = options.open(&sandbox.root, "chat").unwrap();
        session.begin_turn("work").unwrap();
        sandbox.sh("echo mine >b; tick");
        session.begin_call(shell_call(first)).unwrap();
        sandbox.sh("echo agent >a");
        let end = End::new("call").command("echo agent >a", &sandbox.root);
        session.end_call(end).unwrap();
        let outcome = undo(&session);
        assert_eq!(
            (written(&outcome), paths(&outcome.unprotected)),
            (taken, unprotected)
        );
        assert_eq!(sandbox.read("b"), "mine\n");
    }
}

#[test]
fn a_token_outlasts_what_a_job_writes_but_no_new_conflict() {
    use turnback::{ErrorKind, OnConflict};
    for (persons, holds) in [
        ("true", true),
        ("echo mine >a", false),
        ("echo mine >b", false),
    ] {
        let sandbox = Sandbox::repository("mkfifo ../go ../went");
        let mut agent = Agent::start(&sandbox);
        agent.begin("edit", "echo agent >a");
        sandbox.sh("echo agent >a");
        agent.session.end_call("edit").unwrap();
        let command = "read go <../go; echo new >made; echo >../went; sleep 600; echo agent >b";
        agent.begin("job", command);
        agent.spawn(command);
        sandbox.sh("echo agent >b");
        let end = End::new("job").may_run_on(true);
        agent.session.end_call(end).unwrap();
        let overwrite = || Undo::last_turn().on_conflict(OnConflict::Overwrite);
        let preview = agent.session.undo(overwrite().dry_run(true)).unwrap();
        sandbox.sh(&format!("echo >../go; read went <../went; {persons}"));
        let result = agent.session.undo(overwrite().plan(preview.plan.unwrap()));
        if holds {
            assert_eq!(done(result).files.len(), 3);
        } else {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Stale, "{persons}");
            assert!(sandbox.sh("cat a b").contains("mine"));
        }
    }
}
