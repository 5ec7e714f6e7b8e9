//! pi. It loads an extension, which talks to `turnback serve`.

use std::path::Path;

use serde_json::json;

use super::files::{self, COMMON, LINK, SupportFile, sources};
use super::host::{Host, Recorder, SettingsEdit, Setup, folder_from_env};

pub const HOST: Host = Host {
    name: "pi",
    title: "pi",
    setup: Setup {
        own_folder: || folder_from_env("PI_CODING_AGENT_DIR", ".pi/agent"),
        project_folder: Some(".pi"),
        settings_file: "extensions/turnback/index.js",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Plugin(edit_settings),
    ..Host::USUAL
};

fn edit_settings(edit: &SettingsEdit) -> Result<String, String> {
    let code = format!(
        "import {{ extension }} from './extension.mjs';\n\nexport default extension({});\n",
        json!(edit.binary)
    );
    files::loader(edit.text, edit.install, &code)
}

fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let own = sources!["extension.mjs", "branch.mjs", "select.mjs"];
    files::modules(&settings_file.with_file_name(""), &[own, COMMON, LINK])
}
