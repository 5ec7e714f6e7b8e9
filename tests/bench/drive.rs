//! What the benchmarks share: running programs, driving turnback's three fronts, and timing.
#![allow(dead_code, reason = "each benchmark uses a part of it")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

pub const TURNBACK: &str = env!("CARGO_BIN_EXE_turnback");
pub const MIB: f64 = (1 << 20) as f64;

/// The argument with which a benchmark starts itself again, where it has no file events.
const WITHOUT_EVENTS: &str = "--without-events";

/// Runs a benchmark with file events, and on Linux once more without any. `benchmark` is told which.
pub fn with_and_without_events(benchmark: impl FnOnce(bool)) {
    if std::env::args().any(|word| word == WITHOUT_EVENTS) {
        println!("\n## Without file events\n");
        return benchmark(false);
    }
    println!("## With file events\n");
    benchmark(true);
    if cfg!(target_os = "linux") {
        // The limit holds only in the new user namespace.
        let script = r#"echo 0 >/proc/sys/user/max_inotify_instances && exec "$@""#;
        let status = Command::new("unshare")
            .args(["--map-root-user", "sh", "-c", script, "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(std::env::args_os().skip(1))
            .arg(WITHOUT_EVENTS)
            .status();
        assert!(status.unwrap().success(), "the run without events failed");
    }
}

/// Milliseconds.
pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn append_line(file: &Path) {
    let mut file = fs::File::options().append(true).open(file).unwrap();
    writeln!(file, "/* edited at {:?} */", Instant::now()).unwrap();
}

/// A workspace, and a scratch home for the programs that record it.
#[derive(Clone)]
pub struct Place {
    pub root: PathBuf,
    pub home: PathBuf,
}

impl Place {
    pub fn store(&self) -> PathBuf {
        self.home.join("store")
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", &self.home)
            .env("TURNBACK_HOME", self.store())
            .env("WATCHMAN_SOCK", self.home.join("sock"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    pub fn feed(&self, words: &[&str], input: &str) -> String {
        let mut child = self.command(words).stderr(Stdio::piped()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "{words:?}: {}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    pub fn run(&self, words: &[&str]) -> String {
        self.feed(words, "")
    }

    /// Bytes on disk, a hard-linked file counted once.
    pub fn stored(&self) -> f64 {
        let used = self.run(&["du", "-sk", self.store().to_str().unwrap()]);
        used.split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            * 1024.0
    }
}

/// A way to snapshot the workspace around tool calls.
pub trait Recorder {
    fn turn(&mut self) {}
    fn before(&mut self);
    fn after(&mut self);
    fn undo(&mut self);
    fn peak_mib(&self) -> Option<f64> {
        None
    }

    /// The time spent recording a call that edits `files`.
    fn call(&mut self, files: &[PathBuf]) -> f64 {
        let before = timed(|| self.before());
        self.edit(files);
        before + timed(|| self.after())
    }

    fn edit(&self, files: &[PathBuf]) {
        for file in files {
            append_line(file);
        }
    }
}

/// One resident `turnback serve`.
pub struct Serve(Child, BufReader<ChildStdout>);

impl Serve {
    pub fn start(place: &Place, session: &str) -> Self {
        let mut child = place
            .command(&[TURNBACK, "--session", session, "serve"])
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    pub fn ask(&mut self, method: &str, params: impl serde::Serialize) {
        let mut line = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        );
        self.0
            .stdin
            .as_ref()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
        line.clear();
        self.1.read_line(&mut line).unwrap();
        assert!(line.contains(r#""result""#), "{method}: {line}");
    }

    /// A number from one of the process's files in Linux's `/proc`.
    pub fn counter(&self, file: &str, name: &str) -> Option<f64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }

    /// The processor time of all its threads, on Linux.
    pub fn cpu_ms(&self) -> Option<f64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id()))
            .ok()?
            .flatten();
        let nanos = |path| {
            fs::read_to_string(path)
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        };
        threads
            .map(|thread| Some(nanos(thread.path().join("schedstat"))? / 1e6))
            .sum()
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

impl Recorder for Serve {
    fn turn(&mut self) {
        self.ask("turn.begin", json!({"text": "go on"}));
    }

    fn before(&mut self) {
        self.ask("call.begin", json!({"id": "call"}));
    }

    fn after(&mut self) {
        self.ask("call.end", json!({"id": "call"}));
    }

    fn undo(&mut self) {
        self.ask("undo", json!({}));
    }

    fn peak_mib(&self) -> Option<f64> {
        Some(self.counter("status", "VmHWM:")? / 1024.0)
    }
}

/// A process for each command, and nothing resident.
pub struct OneShot(pub Place, pub String);

impl OneShot {
    pub fn run(&self, words: &[&str]) {
        self.0
            .run(&[&[TURNBACK, "--session", &self.1], words].concat());
    }
}

impl Recorder for OneShot {
    fn turn(&mut self) {
        self.run(&["turn", "begin", "go on"]);
    }

    fn before(&mut self) {
        self.run(&["call", "begin", "call"]);
    }

    fn after(&mut self) {
        self.run(&["call", "end", "call"]);
    }

    fn undo(&mut self) {
        self.run(&["undo"]);
    }
}

/// Claude Code with the hooks that `install` sets up, and the helper that they start.
pub struct Hooks {
    session: OneShot,
    /// The groups of hooks in its settings, by event.
    installed: Value,
    /// How many calls have begun.
    calls: usize,
    /// The hooks that it does not wait for.
    running: Vec<Child>,
}

impl Hooks {
    pub fn start(place: &Place, session: &str) -> Self {
        let file = place.home.join(".claude/settings.json");
        if !file.exists() {
            place.run(&[TURNBACK, "install", "claude"]);
        }
        let mut settings: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let mut hooks = Self {
            session: OneShot(place.clone(), session.into()),
            installed: settings["hooks"].take(),
            calls: 0,
            running: Vec::new(),
        };
        hooks.emit("SessionStart", json!({}));
        hooks
    }

    /// Times a turn whose edits declare their files, in a model's rhythm. Returns the wait for the
    /// prompt, for the edits, and for the turn's end.
    pub fn turn_of_edits(&mut self, files: &[PathBuf]) -> [f64; 3] {
        let think = || std::thread::sleep(std::time::Duration::from_millis(500));
        let prompt = timed(|| self.turn());
        think();
        let mut edits = 0.0;
        for file in files {
            edits += timed(|| self.begin_call("Write", Some(file)));
            fs::write(file, format!("{:?}", Instant::now())).unwrap();
            edits += timed(|| self.end_call("Write", Some(file)));
        }
        let end = timed(|| self.emit("Stop", json!({})));
        think();
        [prompt, edits, end]
    }

    fn call_fields(&self, tool: &str, file: Option<&Path>) -> Value {
        json!({"tool_name": tool, "tool_use_id": self.calls.to_string(), "tool_input": {"file_path": file}})
    }

    fn begin_call(&mut self, tool: &str, file: Option<&Path>) {
        self.calls += 1;
        self.emit("PreToolUse", self.call_fields(tool, file));
    }

    fn end_call(&mut self, tool: &str, file: Option<&Path>) {
        let call = self.call_fields(tool, file);
        self.emit("PostToolUse", call.clone());
        self.emit("PostToolBatch", json!({"tool_calls": [call]}));
    }

    /// Runs an event's hook as the settings say. Their matcher lets both `Write` and `Bash` pass.
    fn emit(&mut self, event: &str, mut payload: Value) {
        let OneShot(place, id) = &self.session;
        payload["session_id"] = json!(id);
        payload["cwd"] = json!(place.root);
        payload["hook_event_name"] = json!(event);
        let hook = &self.installed[event][0]["hooks"][0];
        let command = hook["command"].as_str().unwrap();
        let words = match hook["args"].as_array() {
            Some(args) => std::iter::once(command)
                .chain(args.iter().filter_map(Value::as_str))
                .collect(),
            None => vec!["sh", "-c", command],
        };
        if hook["async"] == true {
            let mut child = place.command(&words).spawn().unwrap();
            let mut input = child.stdin.take().unwrap();
            input.write_all(payload.to_string().as_bytes()).unwrap();
            self.running.push(child);
        } else {
            place.feed(&words, &payload.to_string());
        }
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        for hook in &mut self.running {
            let _ = hook.wait();
        }
        self.emit("SessionEnd", json!({}));
    }
}

impl Recorder for Hooks {
    fn turn(&mut self) {
        self.emit("UserPromptSubmit", json!({}));
    }

    fn before(&mut self) {
        self.begin_call("Bash", None);
    }

    fn after(&mut self) {
        self.end_call("Bash", None);
    }

    fn undo(&mut self) {
        self.session.undo();
    }

    /// A shell tool writes from a process of its own. Otherwise undo would ask whose work it is.
    fn edit(&self, files: &[PathBuf]) {
        let script = r#"for file; do echo "/* edited by $$ */" >>"$file"; done"#;
        let mut shell = self.session.0.command(&["sh", "-c", script, "sh"]);
        assert!(shell.args(files).status().unwrap().success());
    }
}
