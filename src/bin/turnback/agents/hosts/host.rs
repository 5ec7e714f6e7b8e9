//! What turnback needs to know of an agent.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::event::HostEvent;
use super::files::SupportFile;
use crate::error::{CommandError, Result};

pub trait Host: Sync {
    /// Its name on the command line, which is its program's too.
    fn name(&self) -> &'static str;

    /// Its name for a person.
    fn title(&self) -> &'static str;

    /// The folder with the person's settings for it.
    fn own_folder(&self) -> Result<PathBuf>;

    /// The file that sets turnback up: that of the project in this folder, or else the person's.
    fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf>;

    /// The new text of that file. The error says what is wrong with the old one.
    fn edit_settings(&self, edit: &SettingsEdit) -> Result<String, String>;

    /// The files that come and go with the settings. `binary` is turnback's own program.
    fn support_files(&self, _settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
        Vec::new()
    }

    /// What the person has to do once the settings are written.
    fn how_to_activate(&self) -> String {
        format!(
            "Restart {}; then /undo, /redo and /turns are there.",
            self.title()
        )
    }

    /// What the person types before `undo`.
    fn command_prefix(&self) -> &'static str {
        "/"
    }

    /// Whether the person has a command of their own by this name, when working in `folder`.
    fn has_other_command(&self, _name: &str, _folder: &Path) -> bool {
        false
    }

    /// The conversation of which the one in this file is a fork.
    fn parent_in(&self, _transcript: &Path) -> Option<String> {
        None
    }

    /// For each of these rows of the file, the id of the prompt that it belongs to.
    fn prompts_of_rows(&self, _transcript: &Path, rows: &[String]) -> Result<Vec<String>> {
        Ok(rows.to_vec())
    }

    /// Whether hooks record its work. Otherwise a plugin does, and the methods below are not used.
    fn has_hooks(&self) -> bool {
        false
    }

    /// Whether a hook's input is from some other agent, which has loaded this one's hooks.
    fn is_foreign(&self, _json: &str) -> bool {
        false
    }

    /// Translates a hook's input. Returns `None` for an event that turnback has no use for.
    fn read_event(&self, _json: &str) -> Result<Option<HostEvent>> {
        Err(CommandError::invalid(format!(
            "{} takes a plugin, not hooks; run `turnback install {}`",
            self.title(),
            self.name()
        )))
    }

    /// The part of a prompt that may be a command, such as `undo 3`.
    fn command_in<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        prompt.trim().strip_prefix(self.command_prefix())
    }

    /// What a hook prints. `for_model` is text that the model should read along with the prompt.
    fn hook_output(&self, _for_model: Option<&str>) -> Option<String> {
        None
    }

    /// What a hook prints instead to have the agent show the person a warning.
    fn hook_warning(&self, text: &str) -> String {
        json!({"systemMessage": format!("turnback: {text}")}).to_string()
    }

    /// What a hook prints instead to keep the prompt from the model, and show the person `text`.
    fn hook_answer(&self, text: &str) -> String {
        json!({"decision": "block", "reason": text}).to_string()
    }

    /// What a hook prints instead to keep a tool from running, and tell the model why.
    fn hook_denial(&self, text: &str) -> String {
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": text,
        }})
        .to_string()
    }

    /// Whether [`Host::remote`] is worth trying.
    fn has_remote(&self) -> bool {
        false
    }

    /// The error says why a hook cannot rewind this conversation.
    fn remote(&self, _conversation: &str) -> Result<Box<dyn Remote>> {
        Err(CommandError::invalid(format!(
            "{} offers no way to rewind it here",
            self.title()
        )))
    }
}

/// One conversation, through the server that holds it.
pub trait Remote {
    /// The ids of its prompts, in order.
    fn prompts(&mut self) -> Result<Vec<String>>;

    fn wait_until_idle(&mut self) -> Result<()>;

    /// Returns the id of the copy.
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
