//! Kinds of tool, in place of any one agent's names for them.

use serde::{Deserialize, Serialize};

const USUAL_EDIT_NAMES: [&str; 9] = [
    "write",
    "edit",
    "multiedit",
    "notebookedit",
    "write_file",
    "edit_file",
    "replace",
    "apply_patch",
    "str_replace_editor",
];

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ToolKind {
    /// It changes nothing in the workspace, so its calls are read-only.
    Read,
    /// It writes or edits files. Two such calls in a row make a checkpoint.
    Edit,
    /// It runs the command line in its `command` argument.
    Shell,
    /// It may do anything.
    Other,
}

impl ToolKind {
    /// Whether `name` is a usual one for a tool that edits. A looser rule would take in such names
    /// as `write_stdin`.
    pub(crate) fn name_suggests_edit(name: &str) -> bool {
        USUAL_EDIT_NAMES
            .iter()
            .any(|usual| usual.eq_ignore_ascii_case(name))
    }
}

/// Whether a tool's argument of this name is a file's path, as `path`, `file_path` and `filePath` are.
pub fn is_path_argument(name: &str) -> bool {
    let endings = ["_path", "Path", "_file", "File"];
    matches!(name, "path" | "file" | "filename" | "file_name")
        || endings.iter().any(|ending| name.ends_with(ending))
}

/// How a run of tests ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TestResult {
    /// They passed.
    Passed,
    /// They did not.
    Failed,
    /// Neither the call's status nor its output tells.
    Unknown,
}
