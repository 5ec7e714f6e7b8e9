//! The command to run once a lock file has been written. Installed packages are not recorded, so
//! they no longer match it.

use turnback::{Action, FileChange};

use super::lists::first_lines;
use crate::terminal::{Screen, plain};

const FILES_NAMED: usize = 3;
/// Each lock file, with the command that installs what it lists. Cargo, Go and the like are not
/// here, since their next build does that by itself.
const INSTALL_COMMANDS: &[(&str, &str)] = &[
    ("package-lock.json", "npm install"),
    ("npm-shrinkwrap.json", "npm install"),
    ("pnpm-lock.yaml", "pnpm install"),
    ("yarn.lock", "yarn install"),
    ("bun.lock", "bun install"),
    ("bun.lockb", "bun install"),
    ("deno.lock", "deno install"),
    ("uv.lock", "uv sync"),
    ("poetry.lock", "poetry install"),
    ("pdm.lock", "pdm sync"),
    ("Pipfile.lock", "pipenv sync"),
    ("requirements.txt", "pip install -r requirements.txt"),
    ("pixi.lock", "pixi install"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
    ("mix.lock", "mix deps.get"),
    ("pubspec.lock", "dart pub get"),
    ("Podfile.lock", "pod install"),
    ("packages.lock.json", "dotnet restore"),
    (".terraform.lock.hcl", "terraform init"),
];

/// Names the install command for each lock file among the written `files`.
pub fn suggest_install(screen: &mut Screen, files: &[FileChange]) {
    let present = files.iter().filter(|file| file.action != Action::Delete);
    let lines: Vec<_> = present.filter_map(|file| advice(&file.path)).collect();
    first_lines(screen, "", FILES_NAMED, lines.into_iter());
}

fn advice(path: &str) -> Option<String> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (_, command) = INSTALL_COMMANDS.iter().find(|(lock, _)| *lock == name)?;
    let place = match folder {
        "" => String::new(),
        folder => format!(" in {}", plain(folder)),
    };
    Some(format!(
        "Run `{command}`{place}, so that the installed packages match {name}."
    ))
}
