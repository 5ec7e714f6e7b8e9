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
