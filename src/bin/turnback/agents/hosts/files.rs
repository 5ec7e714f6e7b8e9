//! The files that `install` writes whole: plugins, and the agents' command files.

use std::path::{Path, PathBuf};

use super::command_table;

/// Each such file that lies among the person's own has these words in it.
pub const OWN_MARK: &str = "Written by `turnback install`";

/// How a plugin's source reads the table of commands. Not every agent's runtime can import JSON, so
/// the installed module has the table itself instead.
const TABLE_IMPORT: &str = "import TABLE from './commands.json' with { type: 'json' };";

/// A plugin's modules, each as its path from the calling file and its text.
macro_rules! sources {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!($path))),*]
    };
}
pub(super) use sources;

pub type Sources<'a> = &'a [(&'a str, &'a str)];

/// The modules that every plugin imports.
pub const COMMON: Sources = sources!["plugin/dialog.mjs", "plugin/follow.mjs", "plugin/front.mjs"];
/// Those with which a plugin that has Node.js talks to `turnback serve`.
pub const LINK: Sources = sources!["plugin/link.mjs", "../../../../clients/js/client.mjs"];

/// A file that is installed beside an agent's settings.
pub struct SupportFile {
    pub path: PathBuf,
    pub text: String,
    /// The person may have a file of their own by this name.
    pub may_be_taken: bool,
    /// What stays in the file when turnback is taken out. Without any, the file is removed.
    pub rest: Option<String>,
}

impl SupportFile {
    /// A file in a folder that is turnback's alone.
    pub fn own(path: PathBuf, text: impl Into<String>) -> Self {
        Self {
            path,
            text: text.into(),
            may_be_taken: false,
            rest: None,
        }
    }

    /// A file among the person's own commands.
    pub fn command(path: PathBuf, text: String) -> Self {
        Self {
            path,
            text,
            may_be_taken: true,
            rest: None,
        }
    }

    /// A command's file in Markdown, in the folder `commands` beside the settings.
    pub fn markdown_command(settings_file: &Path, row: &command_table::Row, prompt: &str) -> Self {
        let text = format!(
            "---\n# {OWN_MARK}.\ndescription: {}\nargument-hint: {}\n\
             disable-model-invocation: true\n---\n{prompt}\n",
            serde_json::json!(row.description),
            serde_json::json!(row.hint),
        );
        let name = format!("commands/{}.md", row.name);
        Self::command(settings_file.with_file_name(name), text)
    }

    /// Whether the person has a file of their own in its place.
    pub fn is_taken(&self) -> bool {
        self.may_be_taken && is_the_persons(&self.path)
    }
}

/// Whether there is a file here that turnback did not write.
pub fn is_the_persons(path: &Path) -> bool {
    let is_marked = std::fs::read_to_string(path).is_ok_and(|text| text.contains(OWN_MARK));
    path.symlink_metadata().is_ok() && !is_marked
}

/// A plugin's modules. They are installed side by side, so their imports lose their folders.
pub fn modules(folder: &Path, sources: &[Sources]) -> Vec<SupportFile> {
    let installed = |(path, text): (&str, &str)| {
        let name = Path::new(path).file_name().unwrap_or_default();
        let text = text.replace(
            TABLE_IMPORT,
            &format!("const TABLE = {};", command_table::JSON.trim()),
        );
        let pieces: Vec<_> = text.split('\'').map(without_folders).collect();
        SupportFile::own(folder.join(name), pieces.join("'"))
    };
    sources.concat().into_iter().map(installed).collect()
}

/// Turns `../plugin/link.mjs` into `./link.mjs`, and leaves any other text as it is.
fn without_folders(quoted: &str) -> String {
    let is_relative = quoted.starts_with("./") || quoted.starts_with("../");
    let is_module = Path::new(quoted)
        .extension()
        .is_some_and(|end| end == "mjs");
    match quoted.rsplit_once('/') {
        Some((_, name)) if is_relative && is_module => format!("./{name}"),
        _ => quoted.into(),
    }
}

/// The new text of a file that only loads a plugin. It is empty once the plugin is taken out.
pub fn loader(old: &str, install: bool, code: &str) -> Result<String, String> {
    let is_own = old.is_empty() || old.contains(OWN_MARK);
    match (install, is_own) {
        (true, true) => Ok(format!("// {OWN_MARK}, which overwrites any edit.\n{code}")),
        (true, false) => Err("turnback did not write it".into()),
        (false, true) => Ok(String::new()),
        (false, false) => Ok(old.into()),
    }
}

/// Whether a folder of settings holds a command or a skill of the person's with this name.
pub fn has_persons_command(settings: &Path, name: &str) -> bool {
    is_the_persons(&settings.join(format!("commands/{name}.md")))
        || settings.join(format!("skills/{name}/SKILL.md")).exists()
}
