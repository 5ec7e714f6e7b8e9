//! What a request to begin a call says of the work to come.

mod arguments;
mod command;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::agent;
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::home::Location;
use crate::log::OpenCall;
use crate::log::event::{CallBegin, Rewritten};
use crate::model::{Notice, NoticeKind, RelPath, ToolKind, Tree, path_to_text};
use crate::protocol::call::{Call, End};
use crate::shell::{Dialect, Script, Target, command_in, without_file_text};

/// A call's first event, and where to look before it runs.
pub struct Described {
    /// The event to log, without its turn and its times.
    pub event: CallBegin,
    /// A notice for each declared path that is outside the workspace.
    pub outside: Vec<Notice>,
    /// The absolute paths that the call declares, or that its command names and may change.
    pub to_probe: Vec<PathBuf>,
    /// A shell's arguments as they came, if the event names all the files that its command writes.
    whole_arguments: Option<Value>,
    /// The absolute paths that the call declares.
    declared: Vec<PathBuf>,
    /// Its command if that may write, with the folder in which it runs.
    script: Option<(Script, PathBuf)>,
    /// The folder in which it runs.
    folder: PathBuf,
    /// Those of its targets that this session answers for, if other workspaces have the rest.
    own_targets: Option<Vec<Target>>,
}

impl Described {
    /// The arguments to log. A command keeps its text if that goes only to files that `tree` records.
    pub fn arguments(&self, tree: Option<&Tree>) -> Value {
        let is_recorded = |path| tree.is_some_and(|tree| tree.get(path).is_recorded());
        match &self.whole_arguments {
            Some(whole) if self.event.named.iter().all(is_recorded) => whole.clone(),
            _ => self.event.arguments.clone(),
        }
    }

    /// What the call declares, and what its command visibly overwrites or deletes.
    pub fn targets(&self, disk: &dyn Disk) -> Vec<Target> {
        if let Some(targets) = &self.own_targets {
            return targets.clone();
        }
        let mut targets: Vec<_> = self.declared.iter().cloned().map(Target::whole).collect();
        if let Some((script, folder)) = &self.script {
            let shell = command::shell_in(disk, folder);
            targets.extend(script.targets(shell));
        }
        targets
    }

    /// Where the call works: at the paths that it declares, or else in the folders that it runs in.
    pub fn places(&self, location: &Location) -> Vec<PathBuf> {
        if let Some(inside) = &self.event.paths {
            let mut places: Vec<_> = inside
                .iter()
                .map(|path| path.under(&location.root))
                .collect();
            if !self.outside.is_empty() {
                places.extend(self.declared.iter().map(|path| end_of(location, path)));
            }
            return places;
        }
        let mut folders = vec![self.folder.clone()];
        if let Some((script, _)) = &self.script {
            let entered = script.entered_folders(std::env::home_dir().as_deref());
            folders.extend(entered.iter().map(|folder| self.folder.join(folder)));
        }
        folders.retain(|folder| *folder != location.root);
        let resolved = folders.iter().map(|folder| location.disk().resolve(folder));
        resolved.flatten().collect()
    }

    /// Leaves out the paths that `is_own` rejects, since another workspace answers for them.
    pub fn limit_to(&mut self, location: &Location, is_own: impl Fn(&Path) -> bool) {
        let leads_to_own = |path: &Path| is_own(&end_of(location, path));
        let mut targets = self.targets(location.disk());
        targets.retain(|target| leads_to_own(&target.path));
        self.own_targets = Some(targets);
        self.to_probe.retain(|path| leads_to_own(path));
        if let Some(paths) = &mut self.event.paths {
            paths.retain(|path| path.is_root() || is_own(&path.under(&location.root)));
        }
        self.outside
            .retain(|notice| notice.kind != NoticeKind::OutsideRoot);
        for path in &self.declared {
            let end = end_of(location, path);
            if is_own(&end) && !end.starts_with(&location.root) {
                self.outside.push(outside_notice(&path_to_text(path)));
            }
        }
    }
}

/// Where a write to the absolute `path` ends up.
fn end_of(location: &Location, path: &Path) -> PathBuf {
    let last = location.places_of(path).unwrap_or_default().pop();
    last.unwrap_or_else(|| path.to_owned())
}

fn outside_notice(path: &str) -> Notice {
    let message = format!("{path} is outside the workspace, and is not recorded");
    Notice::new(NoticeKind::OutsideRoot, message)
}

/// Works out what a call may change, from what it declares or else from its command.
pub fn describe(location: &Location, call: Call) -> Result<Described> {
    let (paths, outside) = declared_paths(location, &call)?;
    let declared = call
        .paths
        .iter()
        .flatten()
        .map(|text| location.absolute(text));
    let declared = declared.collect::<Result<Vec<_>>>()?;
    let mut to_probe = declared.clone();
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
        guarded: call.guarded.unwrap_or_default(),
        request: call.request_id,
        ..CallBegin::default()
    };

    let command = command_in(&event.arguments);
    if command.is_some() && is_shell_by_name(&event) {
        event.kind = Some(ToolKind::Shell);
    }
    let command = command.filter(|_| event.paths.is_none());
    let dialect = Dialect::of(event.tool.as_deref());
    let mut script = command.map(|command| Script::parse_as(&command, dialect));
    // Other tools have an argument named `command` too, so only a shell's is taken at its word.
    let may_be_read_only = event.is_shell() && call.read_only != Some(false);
    if may_be_read_only && script.as_ref().is_some_and(Script::only_reads) {
        event.paths = Some(Vec::new());
        script = None;
    }
    let mut whole_arguments = None;
    if let Some(script) = &script {
        let written = script.written_paths(std::env::home_dir().as_deref());
        to_probe.extend(written.iter().map(|path| folder.join(path)));
        if command::foresee(location, script, &folder, &mut event) && event.is_shell() {
            whole_arguments = Some(arguments::shortened(event.arguments.clone()));
        }
    }
    event.arguments = arguments::to_log(&event, &call.paths.unwrap_or_default());
    Ok(Described {
        event,
        outside,
        to_probe,
        whole_arguments,
        declared,
        script: script.map(|script| (script, folder.clone())),
        folder,
        own_targets: None,
    })
}

/// What the command that has run may have changed, if it is not the one that `call` began with.
pub fn rewritten(location: &Location, call: &OpenCall, end: &End) -> Result<Option<Rewritten>> {
    let Some(command) = end.command.as_ref().filter(|_| call.begin.is_shell()) else {
        return Ok(None);
    };
    let dialect = Dialect::of(call.begin.tool.as_deref());
    let is_logged = |command: &str| {
        let as_logged = arguments::shortened(json!({"command": command}));
        OpenCall::hash_of_command(&as_logged) == call.command_hash
    };
    if is_logged(command) || is_logged(&without_file_text(command, dialect)) {
        return Ok(None);
    }
    let script = Script::parse_as(command, dialect);
    if script.only_reads() {
        return Ok(None);
    }
    let folder = location.absolute(end.folder.as_deref().unwrap_or_default())?;
    let mut event = CallBegin {
        kind: Some(ToolKind::Shell),
        ..CallBegin::default()
    };
    command::foresee(location, &script, &folder, &mut event);
    Ok(Some(Rewritten {
        call: call.seq(),
        named: event.named,
        command: *event.command.unwrap_or_default(),
        runs_git: event.runs_git,
    }))
}

/// Whether the host gave the tool no kind of its own, and it has a usual name for a shell.
fn is_shell_by_name(call: &CallBegin) -> bool {
    const NAMES: &str = "bash sh zsh shell terminal exec_command execute_bash execute_command \
        local_shell run_command run_shell_command run_terminal_cmd shell_command powershell pwsh";
    let tool = call.tool.as_deref().unwrap_or_default();
    matches!(call.kind, None | Some(ToolKind::Other))
        && NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(tool))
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
            outside.push(outside_notice(text));
        }
    }
    Ok((Some(paths), outside))
}
