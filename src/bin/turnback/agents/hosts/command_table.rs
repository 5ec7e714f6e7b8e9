//! The commands that turnback adds to an agent. Its plugins read the same file.

use std::sync::LazyLock;

use serde::Deserialize;

pub const JSON: &str = include_str!("plugin/commands.json");

pub static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(JSON).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    pub commands: Vec<Row>,
    /// What the model is sent if nothing has answered a command.
    pub if_unanswered: String,
}

/// One command, as an agent lists it.
#[derive(Deserialize)]
pub struct Row {
    pub name: String,
    pub description: String,
    /// The words that it takes.
    pub hint: String,
}

/// Starts the text that a command's file expands to.
const COMMAND_START: &str = "turnback-command: ";

/// The prompt in a command's file, for an agent that puts the person's words in place of `{{args}}`.
pub fn template(name: &str) -> String {
    format!(
        "{COMMAND_START}{name} {{{{args}}}}\n{}",
        TABLE.if_unanswered
    )
}

/// The command, such as `undo 3`, in a prompt that a [`template`] has expanded to.
pub fn expanded_command(prompt: &str) -> Option<&str> {
    let rest = prompt.trim_start().strip_prefix(COMMAND_START)?;
    let (line, _) = rest.split_once(&TABLE.if_unanswered)?;
    Some(line.trim_end())
}
