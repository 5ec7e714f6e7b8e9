//! opencode. It loads a plugin, which talks to `turnback serve`.

mod screen_settings;

use std::path::Path;

use serde_json::json;

use super::files::{self, COMMON, LINK, SupportFile, sources};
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
    ..Host::USUAL
};

/// Loads the plugin for the screen, with the modules that opencode provides there.
const SCREEN_LOADER: &str = "\
import { jsx } from '@opentui/solid/jsx-runtime';
import { createSignal } from 'solid-js';
import { screen } from './screen.mjs';

export default { id: 'turnback', tui: screen({ jsx, createSignal }) };
";

fn edit_settings(edit: &SettingsEdit) -> Result<String, String> {
    let code = format!(
        "import {{ plugin }} from './turnback/plugin.mjs';\n\nexport const turnback = plugin({});\n",
        json!(edit.binary)
    );
    files::loader(edit.text, edit.install, &code)
}

fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let own = sources![
        "plugin.mjs",
        "conversation.mjs",
        "tools.mjs",
        "channel.mjs",
        "screen.mjs"
    ];
    let loader = &[("screen.js", SCREEN_LOADER)];
    let mut files = files::modules(
        &settings_file.with_file_name("turnback"),
        &[own, loader, COMMON, LINK],
    );
    let folder = settings_file.ancestors().nth(2);
    files.extend(folder.and_then(screen_settings::file));
    files
}
