//! What the options before the command say: where it acts, on which session, and how it prints.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use turnback::{Options, Session};

use super::args::Global;
use crate::agents::conversation::forks;
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::helper;
use crate::terminal::{self, ProgressLine, Screen};

pub struct Invocation {
    /// The folder in which the command acts as if it had been started.
    pub start: PathBuf,
    /// The session that was named, if one was.
    pub session: Option<String>,
    /// A person may have typed that name, and so may have cut it short. A variable holds a whole id.
    may_be_short: bool,
    pub json: bool,
    root: Option<PathBuf>,
    progress: ProgressLine,
}

/// What a command opens a session for. This decides which one is meant if none is named.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It records, by default in the session `default`.
    Recording,
    /// The same, in a process that stays for as long as one command runs.
    Running,
    /// The same, in a process that stays and follows file events.
    Resident,
    /// It looks or takes back, by default in the session that was last active.
    Looking,
}

impl Invocation {
    pub fn new(global: Global) -> Self {
        let mut start = PathBuf::from(".");
        // The turn to be undone may have deleted the current folder. The shell still knows its
        // name.
        if std::env::current_dir().is_err()
            && let Some(last_known) = std::env::var_os("PWD")
        {
            start = last_known.into();
        }
        if let Some(folder) = global.folder {
            start.push(folder);
        }
        let may_be_short = global.session.is_some();
        let session = global.session.or_else(|| {
            Some(
                std::env::var_os("TURNBACK_SESSION")?
                    .to_string_lossy()
                    .into(),
            )
        });
        Self {
            root: global.root.map(|root| start.join(root)),
            start,
            session: session.filter(|id| !id.is_empty()),
            may_be_short,
            json: global.json,
            progress: ProgressLine::default(),
        }
    }

    /// Opens the session that is meant. Unless this process stays, all that was postponed is done.
    pub fn open(&self, purpose: Purpose) -> Result<Session> {
        let session = self.find(purpose)?;
        if purpose != Purpose::Resident {
            helper::say_when_waiting(say_waiting);
            Client::new(&session).settled();
        }
        Ok(session)
    }

    /// The helper's own session.
    pub fn open_for_helper(&self) -> Result<Session> {
        let options = self.options(Purpose::Resident).snapshot_in_steps(true);
        Ok(options.open(
            &self.start,
            self.session.as_deref().unwrap_or(Session::DEFAULT_ID),
        )?)
    }

    fn find(&self, purpose: Purpose) -> Result<Session> {
        let session = self.open_named(self.session.as_deref(), purpose)?;
        if purpose != Purpose::Looking || session.store().exists() {
            return Ok(session);
        }
        // The id may be an agent's for a fork, which records in its parent's session.
        let id = forks::session_of(session.home(), session.id());
        if self.may_be_short && id == session.id() {
            return Ok(self.options(purpose).open_named(&self.start, &id)?);
        }
        self.open_named(Some(&id), purpose)
    }

    fn options(&self, purpose: Purpose) -> Options {
        let mut options = Options::new();
        if purpose != Purpose::Resident {
            options = options
                .watch(false)
                .on_progress(self.progress.reporter())
                .on_wait(say_waiting);
        }
        if purpose == Purpose::Running {
            options = options.watch_saves_only();
        }
        if let Some(root) = &self.root {
            options = options.root(root);
        }
        options
    }

    pub fn open_named(&self, id: Option<&str>, purpose: Purpose) -> Result<Session> {
        let options = self.options(purpose);
        Ok(match (id, purpose) {
            (Some(id), _) => options.open(&self.start, id)?,
            (None, Purpose::Looking) => options.open_latest(&self.start)?,
            (None, _) => options.open(&self.start, Session::DEFAULT_ID)?,
        })
    }

    /// How to run turnback on `session` again. It need not be the one that was last active here.
    pub fn program_for(&self, session: &Session) -> String {
        self.program(session, self.session.as_deref())
    }

    /// The same, for another session than the one that the command was started on.
    pub fn program_naming(&self, session: &Session) -> String {
        self.program(session, Some(session.id()))
    }

    fn program(&self, session: &Session, id: Option<&str>) -> String {
        let root = session.root().to_string_lossy();
        let mut words = vec!["turnback"];
        if self.root.is_some() {
            words.extend(["--root", &root]);
        }
        if let Some(id) = id {
            words.extend(["--session", id]);
        }
        terminal::plain(&shlex::try_join(words).unwrap_or_default()).to_string()
    }

    /// The root that a new session would have here.
    pub fn project(&self) -> Result<PathBuf> {
        match &self.root {
            Some(root) => Ok(dunce::simplified(&fs_err::canonicalize(root)?).to_owned()),
            None => Ok(turnback::find_root(&self.start)?),
        }
    }

    /// A path on the command line, which starts where the command does.
    pub fn absolute(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(CommandError::invalid(
                "a path is empty; use `.` for the whole folder",
            ));
        }
        Ok(std::path::absolute(self.start.join(path))?)
    }

    /// Takes the progress line of a first snapshot off the terminal.
    pub fn end_progress(&self) {
        self.progress.finish();
    }

    /// Prints a result as JSON, or for a person through `show`.
    pub fn print(&self, result: &impl Serialize, show: impl FnOnce(&mut Screen)) -> Result<()> {
        self.end_progress();
        if self.json {
            return terminal::print_json(result);
        }
        let mut screen = Screen::default();
        show(&mut screen);
        screen.print()
    }

    pub fn print_error(&self, error: &CommandError) {
        self.end_progress();
        if self.json {
            let _ = terminal::print_json(&json!({"error": error.with_hint()}));
        }
        // A number in a hint is one of this session's, which need not be the one last active.
        let program = match &self.session {
            Some(id) => format!("turnback --session {}", terminal::shell_word(id)),
            None => "turnback".into(),
        };
        terminal::complain(&error.text_for(&program));
    }
}

fn say_waiting(process: &str) {
    let _ = writeln!(
        std::io::stderr(),
        "turnback: waiting for {}",
        terminal::plain(process)
    );
}
