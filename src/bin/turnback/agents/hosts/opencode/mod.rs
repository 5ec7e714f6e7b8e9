//! opencode. It loads a plugin, which talks to `turnback serve`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::{self, CLIENT, FOLLOW, LINK, SupportFile};
use super::host::{Host, SettingsEdit, folder_from_env};
use crate::error::Result;

pub struct Opencode;

impl Host for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "opencode"
    }

    fn own_folder(&self) -> Result<PathBuf> {
        Ok(folder_from_env("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf> {
        let folder = match project {
            Some(project) => project.join(".opencode"),
            None => self.own_folder()?,
        };
        Ok(folder.join("plugins/turnback.js"))
    }

    fn edit_settings(&self, edit: &SettingsEdit) -> Result<String, String> {
        let code = format!(
            "import {{ plugin }} from './turnback/plugin.mjs';\n\nexport const turnback = plugin({});\n",
            json!(edit.binary)
        );
        files::loader(edit.text, edit.install, &code)
    }

    fn support_files(&self, settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
        let sources = [
            ("plugin.mjs", include_str!("plugin.mjs")),
            ("conversation.mjs", include_str!("conversation.mjs")),
            ("tools.mjs", include_str!("tools.mjs")),
            CLIENT,
            FOLLOW,
            LINK,
        ];
        files::modules(&settings_file.with_file_name("turnback"), &sources)
    }
}
