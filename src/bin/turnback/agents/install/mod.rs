//! Setting turnback up in an agent, taking it out, and telling which is the case.

mod file_edit;
mod hook_command;
mod hook_settings;

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use turnback::{
    ErrorKind, Home, Notice, NoticeKind, Session, SessionInfo, Status, path_from_text, path_to_text,
};

use self::file_edit::FileEdit;
use self::hook_settings::HookSettings;
use super::hosts::files::{OWN_MARK, SupportFile};
use super::hosts::hooks::Hooks;
use super::hosts::{self, Host, Recorder, SettingsEdit};
use crate::error::{CommandError, Result};
use crate::show::status::HostState;
use crate::state::file::{self, BOM};
use crate::state::{host_mark, make_private_folders};

const MAX_SETTINGS: u64 = 4 << 20;

/// What [`install`] or [`uninstall`] does to one agent's files.
#[derive(Serialize)]
pub struct Done {
    pub host: &'static str,
    pub settings: String,
    pub changed: bool,
    /// The files that are written or removed, in that order.
    pub files: Vec<FileEdit>,
    /// What is left for the person to do.
    pub notes: Vec<String>,
}

impl Done {
    fn new(host: &Host, file: &Path, files: Vec<FileEdit>, notes: Vec<String>) -> Self {
        Self {
            host: host.name,
            settings: path_to_text(file),
            changed: !files.is_empty(),
            files,
            notes,
        }
    }
}

/// Sets turnback up in the settings of the project in this folder, or else in the person's.
pub fn install(host: &Host, project: Option<&Path>, dry_run: bool) -> Result<Done> {
    let file = host.settings_file(project)?;
    let mark = made_by_install_mark(&file)?;
    let old = read(&file)?;
    let new = edited(host, &file, old.as_deref().unwrap_or_default(), true)?;
    let is_new = old.is_none();

    let restart = || {
        format!(
            "Restart {}; then /undo, /redo and /turns are there.",
            host.title
        )
    };
    let mut notes = vec![
        host.setup
            .how_to_activate
            .map_or_else(restart, String::from),
    ];
    // The support files are there before the settings that load them.
    let mut edits = Vec::new();
    for support in (host.setup.support_files)(&file, &own_binary()?) {
        if support.is_taken() {
            notes.push(format!(
                "{} is your own, so that command stays yours.",
                support.path.display()
            ));
        } else {
            edits.extend(support_edit(&support, Some(&support.text)));
        }
    }
    if project.is_some() {
        notes.push(
            "The file names this machine's turnback, so others need to run `install` too.".into(),
        );
    }
    if old.as_ref() != Some(&new) {
        edits.push(FileEdit::new(file.clone(), Some(new)).showing_diff(&old.unwrap_or_default()));
    }

    if !dry_run {
        edits.iter().try_for_each(FileEdit::apply)?;
        let _ = make_private_folders(&mark.with_file_name(""));
        if is_new {
            let _ = file::write(&mark, "");
        }
        let _ = file::write(&mark.with_extension("binary"), own_binary()?);
    }
    Ok(Done::new(host, &file, edits, notes))
}

/// Takes out what [`install`] has put in, and leaves all else.
pub fn uninstall(host: &Host, project: Option<&Path>, dry_run: bool) -> Result<Done> {
    let file = host.settings_file(project)?;
    let mark = made_by_install_mark(&file)?;
    let old = read(&file)?.unwrap_or_default();
    let new = edited(host, &file, &old, false)?;

    let mut edits = Vec::new();
    if new != old {
        let is_all_turnbacks = old.contains(OWN_MARK) || mark.exists();
        let rest: String = new.split_whitespace().collect();
        let is_empty = matches!(&*rest, "" | "{}" | "[]" | r#"{"version":1}"#);
        let goes = is_all_turnbacks && is_empty && !file.is_symlink();
        edits.push(FileEdit::new(file.clone(), (!goes).then_some(new)).showing_diff(&old));
    }
    let mut support = (host.setup.support_files)(&file, "");
    support.retain(|support| support.path.exists() && !support.is_taken());
    let taken_out = support.iter().map(|it| support_edit(it, it.rest.as_ref()));
    edits.extend(taken_out.flatten());

    if !dry_run {
        edits.iter().try_for_each(FileEdit::apply)?;
        let _ = std::fs::remove_file(&mark);
        let _ = std::fs::remove_file(mark.with_extension("binary"));
        for edit in &edits {
            remove_empty_folders(host, project, &edit.place);
        }
    }
    Ok(Done::new(host, &file, edits, Vec::new()))
}

/// What gives a support file this text, or removes it. There is nothing to do if it has the text.
fn support_edit(support: &SupportFile, text: Option<&String>) -> Option<FileEdit> {
    let old = std::fs::read_to_string(&support.path).ok();
    if text.is_some() && text == old.as_ref() {
        return None;
    }
    let edit = FileEdit::new(support.path.clone(), text.cloned());
    Some(match old.filter(|_| support.rest.is_some()) {
        Some(old) => edit.showing_diff(&old),
        None => edit,
    })
}

/// Removes the folders above a removed file, up to one that holds something or is the agent's own.
fn remove_empty_folders(host: &Host, project: Option<&Path>, file: &Path) {
    let is_agents =
        |folder: &Path| (host.setup.own_folder)().is_ok_and(|own| own.starts_with(folder));
    for folder in file.ancestors().skip(1) {
        if is_agents(folder) || Some(folder) == project || std::fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// Where turnback is set up in an agent, and when that agent last recorded in any of `sessions`.
pub fn state(host: &Host, project: &Path, sessions: &[SessionInfo]) -> HostState {
    let mut state = HostState {
        host: host.name,
        settings_files: Vec::new(),
        last_recorded: last_recorded(host, sessions).and_then(in_milliseconds),
        warnings: Vec::new(),
    };
    for file in settings_files(host, project) {
        match is_installed(host, &file) {
            Ok(true) => {
                state.warnings.extend(why_outdated(host, &file));
                let why_skipped = host.hooks().and_then(|hooks| (hooks.why_skipped)(&file));
                state.warnings.extend(why_skipped);
                state.settings_files.push(path_to_text(file));
            }
            Ok(false) => {}
            Err(error) => state.warnings.push(error.to_string()),
        }
    }
    state
}

/// Adds a warning to `status` if the session's agent needs `turnback install` again.
pub fn warn_if_outdated(session: &Session, status: &mut Status) {
    let mark = host_mark::read(session.store());
    let Some(host) = mark.and_then(|mark| hosts::named(&mark.host)) else {
        return;
    };
    let warnings = state(host, session.root(), &[]).warnings.into_iter();
    status.warn(warnings.map(|text| Notice::new(NoticeKind::HooksOutdated, text)));
}

/// How many of an agent's settings files run turnback in this project.
pub fn working_copies(host: &Host, project: &Path) -> usize {
    let mut files = settings_files(host, project);
    files
        .retain(|file| is_installed(host, file).unwrap_or_default() && !is_binary_gone(host, file));
    files.len()
}

/// The person's settings file for an agent, and the project's.
fn settings_files(host: &Host, project: &Path) -> Vec<PathBuf> {
    let places = [None, Some(project)].into_iter();
    let mut files: Vec<_> = places.flat_map(|place| host.settings_file(place)).collect();
    files.dedup();
    files
}

/// Whether the agent has settings here, or a program on the path.
pub fn is_found(host: &Host) -> bool {
    (host.setup.own_folder)().is_ok_and(|folder| folder.is_dir()) || which::which(host.name).is_ok()
}

/// Says so if an earlier turnback has set up less than this one would.
fn why_outdated(host: &Host, file: &Path) -> Option<String> {
    let name = host.name;
    let count_hooks = |text: &str| text.matches(r#""command""#).count();
    let text = read(file).ok()??;
    let current = edited(host, file, &text, true).ok()?;
    let fault = if count_hooks(&text) < count_hooks(&current) {
        "lacks hooks that tell your work from the agent's"
    } else if (host.setup.support_files)(file, "")
        .iter()
        .any(|support| !support.path.exists())
    {
        "lacks some of the files that this version of turnback installs"
    } else if is_binary_gone(host, file) {
        "lacks a turnback to run, since that has been moved or deleted"
    } else {
        return None;
    };
    Some(format!(
        "{} {fault}; run `turnback install {name}` again",
        file.display()
    ))
}

fn last_recorded(host: &Host, sessions: &[SessionInfo]) -> Option<SystemTime> {
    let marks = sessions
        .iter()
        .filter_map(|session| host_mark::read(&path_from_text(&session.store).ok()?));
    marks
        .filter(|mark| mark.host == host.name)
        .map(|mark| mark.last_recorded)
        .max()
}

fn in_milliseconds(time: SystemTime) -> Option<i64> {
    time.duration_since(UNIX_EPOCH)
        .ok()?
        .as_millis()
        .try_into()
        .ok()
}

fn is_installed(host: &Host, file: &Path) -> Result<bool> {
    let text = read(file)?.unwrap_or_default();
    Ok(edited(host, file, &text, false)? != text)
}

fn refusal(file: &Path, why: impl Display) -> CommandError {
    let message = format!(
        "{} cannot be used, and was left as it is: {why}; mend it and try again",
        file.display()
    );
    CommandError::new(ErrorKind::Settings, message)
}

fn read(file: &Path) -> Result<Option<String>> {
    let opened = match fs_err::File::open(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut bytes = Vec::new();
    opened.take(MAX_SETTINGS + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_SETTINGS {
        return Err(refusal(file, "it is larger than the limit of 4 MiB"));
    }
    String::from_utf8(bytes)
        .map(Some)
        .map_err(|_| refusal(file, "it is not UTF-8 text"))
}

/// A path to this program that an upgrade leaves in place.
fn own_binary() -> Result<String> {
    let real = dunce::canonicalize(std::env::current_exe()?)?;
    // Homebrew and Nix keep each version in a folder of its own, behind a link that stays.
    let is_versioned = real.to_string_lossy().contains(env!("CARGO_PKG_VERSION"));
    let started_as = std::env::args_os()
        .next()
        .and_then(|name| which::which(name).ok());
    let link = behind_pnpms_link(&real).or(started_as).filter(|link| {
        is_versioned && dunce::canonicalize(link).is_ok_and(|target| target == real)
    });
    let binary = link.unwrap_or(real).into_os_string().into_string();
    binary.map_err(|_| CommandError::invalid("turnback's own path is not UTF-8; move it elsewhere"))
}

/// The lasting path to a program in one of pnpm's versioned folders, which it starts by its real path.
fn behind_pnpms_link(real: &Path) -> Option<PathBuf> {
    let versions = real.ancestors().find(|folder| folder.ends_with(".pnpm"))?;
    let package = versions.with_file_name("turnback");
    Some(package.join("bin").join(real.file_name()?))
}

/// `text` with turnback in it, or without.
pub(super) fn edited(host: &Host, file: &Path, text: &str, install: bool) -> Result<String> {
    let binary = &own_binary()?;
    let bom = if text.starts_with(BOM) { BOM } else { "" };
    let edit = SettingsEdit {
        file,
        text: &text[bom.len()..],
        binary,
        install,
    };
    let edited = match host.recorder {
        Recorder::Hooks(hooks) => hook_settings(host, hooks, file).edit(&edit),
        Recorder::Plugin(edit_settings) => edit_settings(&edit),
    };
    let edited = edited.map_err(|why| refusal(file, why))?;
    Ok(format!("{bom}{edited}"))
}

fn hook_settings(host: &Host, hooks: &'static Hooks, file: &Path) -> HookSettings {
    HookSettings {
        earlier_binary: installed_binary(file),
        host: host.name,
        hooks,
        is_of_project: !host.settings_file(None).is_ok_and(|own| own == file),
    }
}

/// The file that exists if `install` made the settings file, so that `uninstall` may delete it again.
fn made_by_install_mark(file: &Path) -> Result<PathBuf> {
    let name = file::name_for(file.as_os_str().as_encoded_bytes());
    Ok(Home::from_env()?.path().join("installed").join(name))
}

/// Whether `file` runs a turnback that is not there. Hooks name theirs, which may be that of another
/// machine if the file is a project's.
fn is_binary_gone(host: &Host, file: &Path) -> bool {
    let of_hooks = || {
        let settings = hook_settings(host, host.hooks()?, file);
        let text = read(file).ok()??;
        settings.program_in(text.trim_start_matches(BOM), &own_binary().ok()?)
    };
    let binary = of_hooks().or_else(|| installed_binary(file));
    binary.is_some_and(|binary| binary.has_root() && !binary.exists())
}

/// The turnback that last set up `file`.
fn installed_binary(file: &Path) -> Option<PathBuf> {
    let note = made_by_install_mark(file).ok()?.with_extension("binary");
    std::fs::read_to_string(note).ok().map(PathBuf::from)
}
