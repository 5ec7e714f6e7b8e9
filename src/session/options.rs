//! Opening a session.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handle::Session;
use crate::error::{Error, Result};
use crate::home::{Home, follow_rename, id_named, is_too_wide, latest_session, root_of_session};
use crate::home::{Location, check_id};
use crate::protocol::record::Progress;
use crate::transaction::Config;

/// How to open a [`Session`]. What is set here adds to the settings files, or overrides them.
///
/// ```no_run
/// use turnback::Options;
///
/// let options = Options::new().include(".env").max_untracked_bytes(8 << 20);
/// let session = options.open(".", "chat-42")?;
/// # Ok::<(), turnback::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    home: Option<Home>,
    root: Option<PathBuf>,
    config: Config,
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Options")
            .field("home", &self.home)
            .field("root", &self.root)
            .field("settings", &self.config.settings)
            .finish_non_exhaustive()
    }
}

impl Session {
    /// [`Options::open`] with the defaults.
    pub fn open(start: impl AsRef<Path>, id: &str) -> Result<Self> {
        Options::new().open(start, id)
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where sessions are stored. By default, [`Home::from_env`].
    pub fn home(mut self, home: Home) -> Self {
        self.home = Some(home);
        self
    }

    /// Makes exactly this folder the workspace. By default the root is [found](crate::find_root)
    /// from the starting folder.
    ///
    /// It may be a subfolder of a git worktree. Git's index and ignore rules then still say what
    /// is recorded in it, and nothing outside it is.
    pub fn root(mut self, root: impl AsRef<Path>) -> Self {
        self.root = Some(root.as_ref().to_owned());
        self
    }

    /// Whether to follow file events, so that a call costs only what it changed. On by default.
    /// Turn it off in a process that makes one request and exits.
    pub fn watch(mut self, watch: bool) -> Self {
        self.config.watch = watch;
        self
    }

    /// Whether beginning a turn may start a thread that removes old sessions, at most once a day, and
    /// let this session's old turns expire. On by default. Without it, call [`Home::gc`] when it suits you.
    pub fn auto_gc(mut self, auto_gc: bool) -> Self {
        self.config.auto_gc = auto_gc;
        self
    }

    /// Lets a turn begin, and a call that declares its paths run, before the first snapshot is whole.
    /// [`Session::prepare`] then takes the rest on a thread of yours, and makes way for each request.
    /// Off by default.
    pub fn snapshot_in_steps(mut self, in_steps: bool) -> Self {
        self.config.snapshots_in_steps = in_steps;
        self
    }

    /// Follows file events to record each save during a call, but still looks everywhere at the
    /// call's end. This suits a process that exits before the turn ends.
    #[doc(hidden)]
    pub fn watch_saves_only(mut self) -> Self {
        self.config.watch = true;
        self.config.sweeps_after_calls = true;
        self
    }

    /// For how long a tool may run and still be given all that changed meanwhile. Tests set this, so
    /// that their results do not depend on how busy the machine is.
    #[doc(hidden)]
    pub fn quick_tool(mut self, limit: std::time::Duration) -> Self {
        self.config.quick_tool = limit;
        self
    }

    /// Has `tell` called once an operation has waited a second for another process, with words such
    /// as `process 4242 (turnback)`. Only Linux says which it is.
    pub fn on_wait(mut self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.config.on_wait = Some(std::sync::Arc::new(tell));
        self
    }

    /// Widens the scope: to ignored and large files, to what a call declares or visibly overwrites
    /// or deletes anywhere, and to git's own files. The store then holds secrets. By default the
    /// person's settings decide, and it is off.
    pub fn protect(mut self, protect: bool) -> Self {
        self.config.settings.protect = Some(protect);
        self
    }

    /// How much of the ignored and large files protection records, smallest first. The default is 1
    /// GiB.
    pub fn protect_budget_bytes(mut self, bytes: u64) -> Self {
        self.config.settings.protect_budget_bytes = Some(bytes);
        self
    }

    /// How much protection saves of one call's targets. The default is 2 GiB.
    pub fn protect_cap_bytes(mut self, bytes: u64) -> Self {
        self.config.settings.protect_cap_bytes = Some(bytes);
        self
    }

    /// The size up to which untracked files are recorded. By default, 2 MiB.
    pub fn max_untracked_bytes(mut self, bytes: u64) -> Self {
        self.config.settings.max_untracked_bytes = Some(bytes);
        self
    }

    /// Records what a glob in `.gitignore` syntax matches as if it were tracked, even if it is
    /// ignored or large.
    pub fn include(mut self, glob: impl Into<String>) -> Self {
        self.config.settings.include.push(glob.into());
        self
    }

    /// Never records what a glob in `.gitignore` syntax matches, even if it is tracked or included.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.config.settings.exclude.push(glob.into());
        self
    }

    /// Counts a command that starts with these words as running tests.
    pub fn test_command(mut self, words: impl Into<String>) -> Self {
        self.config.settings.test_commands.push(words.into());
        self
    }

    /// Calls `report` now and then, from any thread, while a first snapshot is taken.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.config.on_progress = Some(Arc::new(report));
        self
    }

    /// Opens the session `id`, looking from the folder `start` upwards. A new session's root is the
    /// enclosing git worktree, or else `start`. Nothing is stored for it until it first records.
    /// The relative paths that its calls declare begin at `start`.
    ///
    /// An operation that a crash cut off is settled first, which may write files.
    pub fn open(self, start: impl AsRef<Path>, id: &str) -> Result<Session> {
        check_id("a session", id)?;
        let home = self.home_or_default()?;
        let start = resolve(&home, start.as_ref())?;
        self.follow_rename(&home, &start)?;
        let open_at = |root| {
            Session::at(
                Location::new(home.clone(), start.clone(), root, id),
                self.config.clone(),
            )
        };
        if let Some(root) = &self.root {
            let root = resolve(&home, root)?;
            let is_folder = home
                .disk()
                .stat(&root)?
                .is_some_and(|stat| stat.is_folder());
            // A session whose root a tool has deleted must still open, to bring it back.
            if !is_folder && !home.has_session(&root, id)? {
                return Err(
                    Error::invalid(format!("the root {} is not a folder", root.display()))
                        .with_path(&root),
                );
            }
            if root.iter().any(|name| name == ".git") {
                let message = format!("the root {} is in git's own data", root.display());
                return Err(Error::invalid(message).with_path(&root));
            }
            return open_at(root);
        }

        let session = open_at(root_of_session(&home, &start, id)?)?;
        // Every workspace has this id. So a project that lies in an ignored folder of another one
        // gets a session of its own, and not the one around it that would record nothing.
        if id == Session::DEFAULT_ID
            && let Some(inner) = session.shared().location().inner_worktree()
            // If the store cannot be read, the error should show.
&& matches!(session.records(inner.under(session.root())), Ok(false))
        {
            return open_at(inner.under(session.root()));
        }
        Ok(session)
    }

    /// Opens the session that was last active in the workspace around `start`. If there is none,
    /// opens [`Session::DEFAULT_ID`].
    pub fn open_latest(self, start: impl AsRef<Path>) -> Result<Session> {
        let home = self.home_or_default()?;
        let start = resolve(&home, start.as_ref())?;
        self.follow_rename(&home, &start)?;
        for root in self.possible_roots(&home, &start)? {
            if let Some(id) = latest_session(&home, &root)? {
                return Session::at(Location::new(home, start, root, &id), self.config);
            }
        }
        self.open(start, Session::DEFAULT_ID)
    }

    /// [`Options::open`], for a name that a person gives: the id of a session in the workspace around
    /// `start`, or the start of only one such id. If it is neither, it is taken as a new id.
    pub fn open_named(self, start: impl AsRef<Path>, name: &str) -> Result<Session> {
        let exact = self.clone().open(&start, name)?;
        if exact.shared().location().is_stored()? {
            return Ok(exact);
        }
        let home = exact.home();
        let start = resolve(home, start.as_ref())?;
        for root in self.possible_roots(home, &start)? {
            if let Some(id) = id_named(name, home.ids_of(&root)?.iter().map(String::as_str))? {
                return Session::at(Location::new(home.clone(), start, root, id), self.config);
            }
        }
        Ok(exact)
    }

    /// The innermost first.
    fn possible_roots(&self, home: &Home, start: &Path) -> Result<Vec<PathBuf>> {
        if let Some(root) = &self.root {
            return Ok(vec![resolve(home, root)?]);
        }
        let around = start
            .ancestors()
            .filter(|folder| *folder == start || !is_too_wide(folder));
        Ok(around.map(Path::to_owned).collect())
    }

    fn follow_rename(&self, home: &Home, start: &Path) -> Result<()> {
        match &self.root {
            Some(root) => follow_rename(home, &resolve(home, root)?),
            None => follow_rename(home, start),
        }
        Ok(())
    }

    fn home_or_default(&self) -> Result<Home> {
        self.home.clone().map_or_else(Home::from_env, Ok)
    }
}

fn resolve(home: &Home, path: &Path) -> Result<PathBuf> {
    Ok(home.disk().resolve(&std::path::absolute(path)?)?)
}
