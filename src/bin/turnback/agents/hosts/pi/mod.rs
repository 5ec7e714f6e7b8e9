//! pi. It loads an extension, which talks to `turnback serve`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::{self, CLIENT, FOLLOW, LINK, SupportFile};
use super::host::{Host, SettingsEdit, folder_from_env};
use crate::error::Result;

pub struct Pi;

impl Host for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn title(&self) -> &'static str {
        "pi"
    }

    fn own_folder(&self) -> Result<PathBuf> {
        folder_from_env("PI_CODING_AGENT_DIR", ".pi/agent")
    }

    fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf> {
        let folder = match project {
            Some(project) => project.join(".pi"),
            None => self.own_folder()?,
        };
        Ok(folder.join("extensions/turnback/index.js"))
    }

    fn edit_settings(&self, edit: &SettingsEdit) -> Result<String, String> {
        let code = format!(
            "import {{ extension }} from './extension.mjs';\n\nexport default extension({});\n",
            json!(edit.binary)
        );
        files::loader(edit.text, edit.install, &code)
    }

    fn support_files(&self, settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
        let extension = ("extension.mjs", include_str!("extension.mjs"));
        let branch = ("branch.mjs", include_str!("branch.mjs"));
        files::modules(
            &settings_file.with_file_name(""),
            &[extension, branch, CLIENT, FOLLOW, LINK],
        )
    }
}
