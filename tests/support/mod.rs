//! A scratch workspace with a home of its own.
#![allow(dead_code, reason = "each test program uses a part of it")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use turnback::{
    Call, CallEnded, Home, Options, Outcome, OutcomeStatus, PathNote, Redo, Session, Undo,
    path_to_text,
};

/// Every tool counts as quick, unless a test says otherwise. So no verdict depends on how busy the
/// machine is.
const ALWAYS_QUICK: std::time::Duration = std::time::Duration::from_hours(1);

/// Each path's kind and mode, and its bytes or target.
pub type Listing = BTreeMap<String, (String, Vec<u8>)>;

#[cfg(unix)]
fn mode_of(stat: &fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(stat) & 0o7777
}

#[cfg(windows)]
fn mode_of(stat: &fs::Metadata) -> u32 {
    match (stat.is_dir(), stat.permissions().readonly()) {
        (true, _) => 0o755,
        (_, true) => 0o444,
        _ => 0o644,
    }
}

pub fn listing(root: &Path) -> Listing {
    let mut found = Listing::new();
    let mut folders = vec![root.to_owned()];
    let mode = mode_of(&root.metadata().unwrap());
    found.insert(".".into(), (format!("folder {mode:o}"), Vec::new()));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != ".git")
        {
            let path = entry.path();
            let stat = entry.metadata().unwrap();
            let mode = mode_of(&stat);
            let state = match stat.file_type() {
                kind if kind.is_dir() => (format!("folder {mode:o}"), Vec::new()),
                kind if kind.is_symlink() => (
                    "link".into(),
                    path_to_text(fs::read_link(&path).unwrap()).into(),
                ),
                kind if kind.is_file() => (format!("file {mode:o}"), fs::read(&path).unwrap()),
                _ => ("special".into(), Vec::new()),
            };
            let name = path_to_text(path.strip_prefix(root).unwrap());
            found.insert(name.replace(std::path::MAIN_SEPARATOR, "/"), state);
            folders.extend(stat.is_dir().then_some(path));
        }
    }
    found
}

#[track_caller]
pub fn assert_same(found: &Listing, wanted: &Listing) {
    let show = |listing: &Listing, path| {
        listing
            .get(path)
            .map(|(kind, bytes)| format!("{kind} {:.80}", bytes.escape_ascii().to_string()))
    };
    if let Some(path) = found
        .keys()
        .chain(wanted.keys())
        .find(|path| found.get(*path) != wanted.get(*path))
    {
        panic!(
            "{path} is {:?}, not {:?}",
            show(found, path),
            show(wanted, path)
        );
    }
}

pub fn paths(notes: &[PathNote]) -> Vec<&str> {
    notes.iter().map(|note| &*note.path).collect()
}

pub fn written(outcome: &Outcome) -> Vec<&str> {
    outcome.files.iter().map(|file| &*file.path).collect()
}

#[track_caller]
pub fn done(outcome: turnback::Result<Outcome>) -> Outcome {
    let outcome = outcome.unwrap();
    assert_eq!(outcome.status, OutcomeStatus::Done, "{outcome:?}");
    outcome
}

#[track_caller]
pub fn undo(session: &Session) -> Outcome {
    done(session.undo(Undo::last_turn()))
}

#[track_caller]
pub fn redo(session: &Session) -> Outcome {
    done(session.redo(Redo::new()))
}

/// A call without process evidence, since a test's children play both the tool and the person.
pub fn shell_call(script: &str) -> Call {
    let arguments = turnback::Json::of(&BTreeMap::from([("command", script)]));
    Call::new("call", "bash")
        .arguments(arguments.unwrap())
        .agent(0)
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub struct Sandbox {
    pub top: PathBuf,
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = dunce::canonicalize(folder.path()).unwrap();
        for name in &["project", "outside", "user"] {
            fs::create_dir(top.join(name)).unwrap();
        }
        Self {
            root: top.join("project"),
            top,
            _folder: folder,
        }
    }

    /// A repository with `a`, `b` and the 20 lines of `src/m`, which ignores `.env` and `build/`.
    /// Then `script` runs.
    pub fn repository(script: &str) -> Self {
        Self::repository_with("", script)
    }

    /// The same, with `options` for `git init`.
    pub fn repository_with(options: &str, script: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.sh(&format!("init {options}; echo a >a; echo b >b; mkdir src; seq 20 >src/m; printf '.env\\nbuild/\\n' >.gitignore; commit"));
        sandbox.sh(script);
        sandbox
    }

    /// A program that sees nothing of the real user's.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.top.join("user"))
            .env("TURNBACK_HOME", self.top.join("home"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TURNBACK_HELPER_IDLE_SECONDS", "0");
        command.env(
            "TURNBACK_QUICK_TOOL_MS",
            ALWAYS_QUICK.as_millis().to_string(),
        );
        // Git's upkeep would go on in `.git` after a commit has returned.
        command.env("GIT_CONFIG_PARAMETERS", "'maintenance.auto=false'");
        if cfg!(windows) {
            command.env("USERPROFILE", self.top.join("user"));
            command.env("APPDATA", self.top.join("user/.config"));
            let is_needed = |name: &str| {
                ["SYSTEMROOT", "PATHEXT", "COMSPEC"].contains(&name) || name.starts_with("WINE")
            };
            command.envs(std::env::vars().filter(|(name, _)| is_needed(&name.to_uppercase())));
        }
        command
    }

    /// Runs `script` in bash, and returns what it printed. It can use these functions:
    ///
    /// - `init` makes a repository, and `commit` commits everything.
    /// - `noise N` prints N bytes that do not compress. They differ from call to call, and not
    ///   from run to run.
    /// - `tick` waits until the clock that stamps files has moved on, so that turnback can tell
    ///   what came before from what comes after. That is 20 ms, the most that turnback expects
    ///   this clock to lag, or longer where the clock is coarser.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let prelude = r#"set -e; umask 022
            git() { command git -c user.name=test -c user.email=test@example.com -c protocol.file.allow=always "$@"; }
            init() { git init -q "$@"; git config core.excludesFile /dev/null; }
            commit() { git add -A; git commit -qm change; }
            tick() {
                perl -MTime::HiRes=time,sleep,stat -e '$goal = time + 0.02;
                    do { sleep 0.005; open F, ">", $ARGV[0] or die $!; print F 1; close F } until (stat $ARGV[0])[9] > $goal' \
                    "$HOME/../tick"
            }
            noise() {
                echo >>"$HOME/../noise"
                perl -e 'srand $ARGV[1]; print substr pack("N*", map { rand 2**32 } 0..$ARGV[0] / 4), 0, $ARGV[0]' \
                    "$1" "$(wc -l <"$HOME/../noise")"
            }"#;
        let output = self
            .program("bash")
            .arg("-c")
            .arg(format!("{prelude}\n{script}"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn home(&self) -> Home {
        Home::at(self.top.join("home"))
    }

    /// Where file events are only hints, they are off unless a test asks for them. With them, undo
    /// asks about a save in the seconds after a command, which is when every test makes its saves.
    pub fn options(&self) -> Options {
        let options = Options::new().home(self.home()).quick_tool(ALWAYS_QUICK);
        options.watch(cfg!(target_os = "linux"))
    }

    pub fn open(&self) -> Session {
        self.open_as("chat")
    }

    pub fn open_as(&self, id: &str) -> Session {
        self.options().open(&self.root, id).unwrap()
    }

    #[track_caller]
    pub fn call(&self, session: &Session, script: &str) -> CallEnded {
        session
            .record(shell_call(script), || self.sh(script))
            .capture
            .unwrap()
    }

    /// A turn with one shell call. Returns its seq.
    #[track_caller]
    pub fn turn(&self, session: &Session, script: &str) -> u64 {
        let seq = session.begin_turn(script).unwrap().seq;
        self.call(session, script);
        seq
    }

    pub fn listing(&self) -> Listing {
        listing(&self.root)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|_| "(none)".into())
    }

    /// Undo gives back exactly what was there before `script`, and redo from a new handle what it
    /// left.
    #[track_caller]
    pub fn round_trip(&self, watch: bool, script: &str) {
        let session = self
            .options()
            .watch(watch)
            .open(&self.root, "chat")
            .unwrap();
        let before = self.listing();
        self.turn(&session, script);
        let after = self.listing();
        assert_ne!(before, after, "{script} changes nothing");
        undo(&session);
        assert_same(&self.listing(), &before);
        redo(&self.open());
        assert_same(&self.listing(), &after);
    }
}
