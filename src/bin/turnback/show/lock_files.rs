//! What to say of installed packages. They are not recorded, so they stay, and no longer match a lock
//! file that has been written.

use turnback::{Action, Outcome, Session};

use super::lists::{changed_lines, first_lines};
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

/// Names the install command for each lock file that is written, and each Python environment whose
/// packages stay changed.
pub fn show_packages(screen: &mut Screen, session: &Session, outcome: &Outcome) {
    let mut lines = Vec::new();
    for note in &outcome.unprotected {
        if note.path.ends_with("/site-packages") {
            let folder = plain(&note.path);
            lines.push(format!(
                "What was installed or removed in {folder} stays so."
            ));
        }
    }
    let present = outcome
        .files
        .iter()
        .filter(|file| file.action != Action::Delete);
    for file in present {
        let advice = advice(&file.path);
        lines.extend(
            advice.filter(|_| !is_own_version(&changed_lines(session, &outcome.turns, &file.path))),
        );
    }
    first_lines(screen, "", FILES_NAMED, lines.into_iter());
}

/// Whether these changed lines of a lock file give only the project's own version, as after
/// `npm version patch`. Another version of a package has another address or checksum too.
fn is_own_version(changed: &[String]) -> bool {
    let is_version = |line: &String| {
        let text = line.trim_start_matches(['+', '-', ' ', '\t']);
        text.starts_with("\"version\":") || text.starts_with("version =")
    };
    !changed.is_empty() && changed.iter().all(is_version)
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
