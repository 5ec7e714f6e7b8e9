//! One write to an agent's files, as data, so that a dry run can show it.

use std::path::PathBuf;

use serde::Serialize;
use similar::TextDiff;
use turnback::path_to_text;

use crate::error::Result;
use crate::state::file::replace;

/// A file to write or to remove.
#[derive(Serialize)]
pub struct FileEdit {
    pub path: String,
    /// `create`, `modify` or `delete`.
    pub action: &'static str,
    /// The changed lines of a settings file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip)]
    pub(super) place: PathBuf,
    #[serde(skip)]
    text: Option<String>,
}

impl FileEdit {
    /// Gives the file at `place` this `text`, or removes it if there is none.
    pub fn new(place: PathBuf, text: Option<String>) -> Self {
        let action = match text {
            None => "delete",
            Some(_) if place.exists() => "modify",
            Some(_) => "create",
        };
        Self {
            path: path_to_text(&place),
            action,
            diff: None,
            place,
            text,
        }
    }

    /// Adds how the text differs from `old`. It shows no other lines, since settings may hold keys.
    pub fn showing_diff(mut self, old: &str) -> Self {
        self.diff = self.text.as_deref().map(|new| {
            let diff = TextDiff::from_lines(old, new);
            let mut unified = diff.unified_diff();
            unified
                .context_radius(0)
                .missing_newline_hint(false)
                .to_string()
        });
        self
    }

    pub fn apply(&self) -> Result<()> {
        match &self.text {
            Some(text) => replace(&self.place, text)?,
            None => fs_err::remove_file(&self.place)?,
        }
        Ok(())
    }
}
