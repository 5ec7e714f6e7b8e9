//! The failures of hooks, kept until a person asks. A hook must not disturb the agent with them.
//!
//! Each is a file that holds a folder and a message, and is named by a hash of the two.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanDuration;
use turnback::{Home, Notice, NoticeKind, Session, path_from_text, path_to_text};

use super::file::{self, make_private_folders};

const FOLDER: &str = "hook-failures";
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const MAX_FAILURES: usize = 200;
const MAX_MESSAGE: usize = 1000;

pub struct HookFailure {
    file: PathBuf,
    pub notice: Notice,
}

impl HookFailure {
    pub fn dismiss(&self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// Makes the folder ahead of any failure. A full disk still has room for an empty file, but not for
/// a folder.
pub fn prepare(home: &Home) {
    let _ = make_private_folders(&home.path().join(FOLDER));
}

/// Keeps a failure for the workspace around `folder`. The same failure is kept once.
pub fn keep(home: &Home, folder: &Path, message: &str) {
    prepare(home);
    let mut files = files_with_age(home);
    files.sort_by_key(|(_, age)| *age);
    for (index, (file, age)) in files.iter().enumerate() {
        if index >= MAX_FAILURES || *age > KEPT_FOR {
            let _ = fs::remove_file(file);
        }
    }

    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let message: String = message.chars().take(MAX_MESSAGE).collect();
    let text = serde_json::json!([path_to_text(folder), message]).to_string();
    let kept = home.path().join(FOLDER).join(file::name_for(&text));
    if file::write(&kept, text).is_err() {
        let _ = fs::File::create(kept);
    }
}

/// Why not even a failure can be kept, if that is so: the store is read-only, or out of reach.
pub fn why_none_can_be_kept() -> Option<String> {
    let home = match Home::from_env() {
        Ok(home) => home,
        Err(error) => return Some(error.to_string()),
    };
    let trial = home.path().join(format!("trial-{}", std::process::id()));
    let error = make_private_folders(home.path())
        .and_then(|()| fs::File::create(&trial))
        .err();
    let _ = fs::remove_file(trial);
    Some(format!(
        "{} cannot be written: {}",
        home.path().display(),
        error?
    ))
}

/// Whether the person has not been told of that in this conversation yet. An empty file in the
/// system's temporary folder remembers it. If that cannot be made either, they are told each time.
pub fn is_first_warning(conversation: &str, why: &str) -> bool {
    let name = file::name_for(format!("{conversation} {why}"));
    let mark = std::env::temp_dir().join(format!("turnback-warned-{name}"));
    !fs::File::create_new(mark)
        .is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
}

/// The failures in a session's workspace.
pub fn of(session: &Session) -> Vec<HookFailure> {
    let mut failures = Vec::new();
    for (file, age) in files_with_age(session.home()) {
        if age <= KEPT_FOR
            && let Some(message) = message_for(session.root(), &file)
        {
            let age = HumanDuration(age);
            let message =
                format!("a hook failed {age} ago, so some changes may not be recorded: {message}");
            failures.push(HookFailure {
                file,
                notice: Notice::new(NoticeKind::HookFailed, message),
            });
        }
    }
    failures
}

/// The message of the failure in `file`, unless that concerns some other workspace.
fn message_for(root: &Path, file: &Path) -> Option<String> {
    match serde_json::from_slice::<(String, String)>(&fs::read(file).ok()?) {
        Ok((folder, message)) => path_from_text(&folder)
            .ok()?
            .starts_with(root)
            .then_some(message),
        // The failure could not be written out, so it may concern any workspace.
        Err(_) => Some("the disk was full".into()),
    }
}

fn files_with_age(home: &Home) -> Vec<(PathBuf, Duration)> {
    let with_age = |file: PathBuf| {
        let written = file.metadata().ok()?.modified().ok()?;
        Some((file, written.elapsed().unwrap_or_default()))
    };
    let files = file::list(&home.path().join(FOLDER));
    files.into_iter().filter_map(with_age).collect()
}
