//! `DeepSeek` Harness. It loads a plugin, which talks to `turnback serve`.

mod patch_file;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::{self, COMMON, LINK, Sources, SupportFile, sources};
use super::host::{Host, Recorder, SettingsEdit, Setup, folder_from_env};

const ENTRY_POINT: &str = "plugin.mjs";
const PLUGIN: Sources = sources![
    "plugin.mjs",
    "commands.mjs",
    "context.mjs",
    "conversation.mjs",
    "dimming.mjs",
    "events.mjs",
    "observations.mjs",
    "page_server.mjs",
    "questions.mjs",
    "recovery.mjs",
    "tools.mjs",
    "chat_import/chat.mjs",
    "chat_import/export_file.mjs",
    "chat_import/import.mjs",
    "chat_import/import_words.mjs",
    "chat_import/zip.mjs",
    "chinese/phrases.mjs",
    "chinese/translate.mjs",
    "image_repair/image_copies.mjs",
    "image_repair/images.mjs",
];

/// The buttons in the harness's page. It serves a script only from a package that it finds by name.
const PAGE_PACKAGE: &str = "turnback-page";
const PAGE: Sources = sources!["page/package.json", "page/index.mjs"];

/// The modules of the page's script. The last one starts it.
const PAGE_MODULES: &[&str] = &[
    include_str!("page/answers.js"),
    include_str!("page/buttons.js"),
    include_str!("page/dialogs.js"),
    include_str!("page/follower.js"),
    include_str!("page/harness.js"),
    include_str!("page/state.js"),
    include_str!("page/style.js"),
    include_str!("page/words.js"),
    include_str!("page/client.js"),
];

pub const HOST: Host = Host {
    name: "dsh",
    title: "DeepSeek Harness",
    setup: Setup {
        own_folder: || folder_from_env("DSH_HOME", ".dsh"),
        project_folder: None,
        settings_file: "cordis.patch.yml",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Plugin(edit_settings),
    ..Host::USUAL
};

fn plugin_folder(settings_file: &Path) -> PathBuf {
    settings_file.with_file_name("turnback")
}

fn edit_settings(edit: &SettingsEdit) -> Result<String, String> {
    if !edit.install {
        return patch_file::without_row(edit.text);
    }
    let plugin = plugin_folder(edit.file).join(ENTRY_POINT);
    let plugin = plugin.to_str().ok_or("its path is not UTF-8")?;
    let inserted = json!([
        {"id": "turnback", "name": plugin, "config": {"binary": edit.binary}},
        {"id": PAGE_PACKAGE, "name": PAGE_PACKAGE},
    ]);
    patch_file::with_row(edit.text, &inserted)
}

fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let page_folder = settings_file
        .with_file_name("node_modules")
        .join(PAGE_PACKAGE);
    let mut all = files::modules(&plugin_folder(settings_file), &[PLUGIN, COMMON, LINK]);
    all.extend(files::modules(&page_folder, &[PAGE]));
    all.push(SupportFile::own(
        page_folder.join("client.js"),
        page_script(),
    ));
    all
}

/// Joins the page's modules in one scope, since the harness loads a single plain script.
fn page_script() -> String {
    let lines: Vec<_> = PAGE_MODULES
        .iter()
        .flat_map(|module| module.lines())
        .filter(|line| !line.starts_with("import "))
        .map(|line| line.strip_prefix("export ").unwrap_or(line))
        .collect();
    format!("(() => {{\n'use strict';\n{}\n}})();\n", lines.join("\n"))
}
