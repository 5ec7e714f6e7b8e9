//! opencode. It loads a plugin, which talks to `turnback serve`.

use std::path::Path;

use serde_json::json;

use super::files::{self, CLIENT, FOLLOW, LINK, SupportFile};
use super::host::{Host, Recorder, SettingsEdit, Setup, folder_from_env};

pub const HOST: Host = Host {
    name: "opencode",
    title: "opencode",
    setup: Setup {
        own_folder: || Ok(folder_from_env("XDG_CONFIG_HOME", ".config")?.join("opencode")),
        project_folder: Some(".opencode"),
        settings_file: "plugins/turnback.js",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Plugin(edit_settings),
    command_prefix: "/",
    has_own_command: |_, _| false,
    transcripts: None,
    remote: None,
};

fn edit_settings(edit: &SettingsEdit) -> Result<String, String> {
    let code = format!(
        "import {{ plugin }} from './turnback/plugin.mjs';\n\nexport const turnback = plugin({});\n",
        json!(edit.binary)
    );
    files::loader(edit.text, edit.install, &code)
}

fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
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
