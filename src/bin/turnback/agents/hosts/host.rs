//! What turnback needs to know of an agent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::SupportFile;
use super::hooks::Hooks;
use crate::error::{CommandError, Result};

/// One agent, as data and the parts that it has. It names what differs from [`Host::USUAL`].
pub struct Host {
    /// Its name on the command line, which is its program's too.
    pub name: &'static str,
    /// Its name for a person.
    pub title: &'static str,
    pub setup: Setup,
    pub recorder: Recorder,
    /// What the person types before `undo`.
    pub command_prefix: &'static str,
    /// Whether the person has a command of their own by this name, when working in this folder.
    pub has_own_command: fn(name: &str, folder: &Path) -> bool,
    /// How to read its own record of a conversation, if turnback has a use for that.
    pub transcripts: Option<Transcripts>,
    /// Connects to a conversation, if the agent has a server through which a hook can rewind one.
    pub remote: Option<Connect>,
}

/// Where and how `install` sets turnback up in an agent.
pub struct Setup {
    /// The folder with the person's settings for the agent.
    pub own_folder: fn() -> Result<PathBuf>,
    /// The folder with a project's settings, below its root, if the agent has such settings.
    pub project_folder: Option<&'static str>,
    /// The file in either folder that loads turnback.
    pub settings_file: &'static str,
    /// The files that come and go with the settings. `binary` is turnback's own program.
    pub support_files: fn(settings_file: &Path, binary: &str) -> Vec<SupportFile>,
    /// What the person has to do afterwards, if it is more than a restart.
    pub how_to_activate: Option<&'static str>,
}

/// What tells turnback of an agent's prompts and tool calls.
pub enum Recorder {
    /// The agent runs `turnback hook` at each event.
    Hooks(&'static Hooks),
    /// A plugin talks to `turnback serve`. The function returns the new text of the settings file,
    /// or says what is wrong with the old one.
    Plugin(fn(&SettingsEdit) -> Result<String, String>),
}

/// What can be read from the files in which an agent keeps its conversations.
pub struct Transcripts {
    /// The conversation of which the one in this file is a fork.
    pub parent: fn(&Path) -> Option<String>,
    /// The ids of the prompts in the file, if it tells them.
    pub prompts: fn(&Path) -> Option<Vec<String>>,
    /// For each of these rows of the file, the id of the prompt that it belongs to.
    pub prompts_of_rows: fn(&Path, Vec<String>) -> Result<Vec<String>>,
    /// The copies that the agent's own rewind holds from before these rows.
    pub copies: fn(&Path, &[String]) -> Option<Copies>,
}

/// Where the copy of each file is, by that file's path.
type Copies = BTreeMap<String, PathBuf>;

type Connect = fn(conversation: &str) -> Result<Box<dyn Remote>>;

impl Host {
    /// What most agents share. Each has its own names, setup and recorder.
    pub const USUAL: Self = Self {
        name: "",
        title: "",
        setup: Setup {
            own_folder: || Ok(PathBuf::new()),
            project_folder: None,
            settings_file: "",
            support_files: |_, _| Vec::new(),
            how_to_activate: None,
        },
        recorder: Recorder::Hooks(&Hooks::USUAL),
        command_prefix: "/",
        has_own_command: |_, _| false,
        transcripts: None,
        remote: None,
    };

    pub fn hooks(&self) -> Option<&'static Hooks> {
        match self.recorder {
            Recorder::Hooks(hooks) => Some(hooks),
            Recorder::Plugin(_) => None,
        }
    }

    /// The file that sets turnback up: that of the project in this folder, or else the person's.
    pub fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf> {
        let folder = match (project, self.setup.project_folder) {
            (None, _) => (self.setup.own_folder)()?,
            (Some(project), Some(folder)) => project.join(folder),
            (Some(_), None) => {
                return Err(CommandError::invalid(format!(
                    "{} has no project settings; leave out --project",
                    self.title
                )));
            }
        };
        Ok(std::path::absolute(folder.join(self.setup.settings_file))?)
    }

    /// Connects to a conversation. The error says why a hook cannot rewind it.
    pub fn connect(&self, conversation: &str) -> Result<Box<dyn Remote>> {
        let connect = self.remote.ok_or_else(|| {
            CommandError::invalid(format!("{} offers no way to rewind it here", self.title))
        })?;
        connect(conversation)
    }
}

/// One conversation, through the server that holds it.
pub trait Remote {
    /// The ids of its prompts, in order.
    fn prompts(&mut self) -> Result<Vec<String>>;

    fn wait_until_idle(&mut self) -> Result<()>;

    /// Copies the conversation, and returns the id of the copy.
    fn copy(&mut self) -> Result<String>;

    /// Drops a prompt and all that follows it.
    fn cut_from(&mut self, prompt: &str) -> Result<()>;

    /// Whether this text is all that the person sent.
    fn can_send(&self, prompt: &str) -> bool;

    fn send(&mut self, prompt: &str) -> Result<()>;

    /// Tells the person how to go on in a copy.
    fn how_to_load(&self, place: &str) -> String;
}

/// Putting turnback into a settings file, or taking it out.
pub struct SettingsEdit<'a> {
    pub file: &'a Path,
    /// What the file holds now, without a byte order mark. Empty if there is no file.
    pub text: &'a str,
    /// The path of turnback's own program.
    pub binary: &'a str,
    pub install: bool,
}

/// The folder that an environment variable names, or else `default` in the home folder.
pub fn folder_from_env(variable: &str, default: &str) -> Result<PathBuf> {
    match (std::env::var_os(variable), std::env::home_dir()) {
        (Some(named), _) if !named.is_empty() => Ok(named.into()),
        (_, Some(home)) => Ok(home.join(default)),
        (_, None) => Err(CommandError::invalid(format!(
            "this user has no home folder; set {variable}"
        ))),
    }
}
