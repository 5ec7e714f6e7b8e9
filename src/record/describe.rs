//! What a request to begin a call says of the work to come.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::agent;
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::home::Location;
use crate::log::event::CallBegin;
use crate::model::{Notice, NoticeKind, RelPath, ToolKind, shorten};
use crate::protocol::call::Call;
use crate::shell::{self, Shell, Target};

/// The whole new text of a file need not be logged as an argument too.
const MAX_ARGUMENT: usize = 4096;
/// No more of a command is read.
const MAX_COMMAND: usize = 64 << 10;
const MAX_NAMED: usize = 64;

pub struct Described {
    /// Without its turn and its times.
    pub event: CallBegin,
    /// A notice for each declared path that is outside the workspace.
    pub outside: Vec<Notice>,
    /// The absolute paths that the call declares, or that its command names and may change.
    pub to_probe: Vec<PathBuf>,
    /// The absolute paths that the call declares.
    declared: Vec<PathBuf>,
    /// Its command if that may write, with the folder in which it runs.
    command: Option<(String, PathBuf)>,
}

impl Described {
    /// What the call declares, and what its command visibly overwrites or deletes.
    pub fn targets(&self, disk: &dyn Disk) -> Vec<Target> {
        let mut targets: Vec<_> = self.declared.iter().cloned().map(Target::whole).collect();
        if let Some((command, folder)) = &self.command {
            let shell = Shell {
                disk,
                folder: folder.clone(),
                variables: HashMap::new(),
                environment: &|name| std::env::var(name).ok(),
            };
            targets.extend(shell::targets(command, shell));
        }
        targets
    }
}

pub fn describe(location: &Location, call: Call) -> Result<Described> {
    let (paths, outside) = declared_paths(location, &call)?;
    let declared = call
        .paths
        .iter()
        .flatten()
        .map(|text| location.absolute(text));
    let declared = declared.collect::<Result<Vec<_>>>()?;
    let mut to_probe = declared.clone();
    let mut writing_command = None;
    let folder = location.absolute(call.folder.as_deref().unwrap_or_default())?;
    let mut event = CallBegin {
        id: call.id,
        tool: call.tool,
        kind: call.kind,
        arguments: call.arguments.unwrap_or_default().into_recordable()?,
        paths,
        agent: call.agent.and_then(agent::identify),
        subagent: call.subagent,
        may_outlast: call.may_outlast_turn.unwrap_or_default(),
        request: call.request_id,
        ..CallBegin::default()
    };

    let command = shell::command_in(&event.arguments).filter(|_| event.paths.is_none());
    if let Some(whole) = command {
        let command = shorten(&whole, MAX_COMMAND);
        // Other tools have an argument named `command` too.
        let is_understood = command == whole && event.is_shell();
        if is_understood && call.read_only != Some(false) && shell::only_reads(&command) {
            event.paths = Some(Vec::new());
        } else {
            writing_command = Some((command.clone(), folder.clone()));
            let written = shell::written_paths(&command, std::env::home_dir().as_deref());
            to_probe.extend(written.iter().map(|path| folder.join(path)));
            let is_in_word = |character: char| character.is_alphanumeric() || character == '.';
            let mut words = command.split(|character| !is_in_word(character));
            event.runs_git = words.any(|word| matches!(word, "git" | "git.exe" | ".git" | "gh"));
            event.builds = is_understood && shell::only_tests_or_builds(&command);
            let surely_written = shell::surely_written_paths(&command)
                .into_iter()
                .take(MAX_NAMED);
            let resolved =
                surely_written.filter_map(|path| location.disk().resolve(&folder.join(path)).ok());
            let inside = resolved.filter_map(|path| RelPath::within(&location.root, &path));
            event.named = inside.filter(|path| !path.is_root()).collect();
        }
    }
    shorten_strings(&mut event.arguments);
    Ok(Described {
        event,
        outside,
        to_probe,
        declared,
        command: writing_command,
    })
}

/// What the call may change, as [`CallBegin::paths`] has it, and a notice for each declared path
/// that is outside the workspace.
fn declared_paths(location: &Location, call: &Call) -> Result<(Option<Vec<RelPath>>, Vec<Notice>)> {
    let is_read_only = match (call.read_only, call.kind) {
        (Some(true), Some(ToolKind::Edit)) | (Some(false), Some(ToolKind::Read)) => {
            return Err(Error::invalid("the call's kind contradicts its readOnly"));
        }
        (Some(true), _) | (_, Some(ToolKind::Read)) => true,
        _ => false,
    };
    let texts = call.paths.as_deref().unwrap_or_default();
    if texts.is_empty() {
        // An empty list declares nothing, so that a host which always sends one stays protected.
        return Ok((is_read_only.then(Vec::new), Vec::new()));
    }
    if is_read_only {
        return Err(Error::invalid(
            "a call cannot be read-only and declare paths to change",
        ));
    }
    let mut paths = Vec::new();
    let mut outside = Vec::new();
    for text in texts {
        let declared = location.declared(text)?;
        paths.extend(declared.paths);
        if declared.ends_outside {
            let message = format!("{text} is outside the workspace, and is not recorded");
            outside.push(Notice::new(NoticeKind::OutsideRoot, message));
        }
    }
    Ok((Some(paths), outside))
}

fn shorten_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_ARGUMENT => *text = shorten(text, MAX_ARGUMENT),
        Value::Array(items) => items.iter_mut().for_each(shorten_strings),
        Value::Object(fields) => fields.values_mut().for_each(shorten_strings),
        _ => {}
    }
}
