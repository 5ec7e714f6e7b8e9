//! What works on this machine, in a form that can be pasted into a bug report.

use serde::Serialize;
use turnback::for_command::{Abilities, FlushKind};

use crate::terminal::{GREEN, RED, Screen, plain};

/// The result of `doctor`'s trial. What a failed trial did not get to is `None`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub version: &'static str,
    pub system: String,
    pub architecture: &'static str,
    /// The folder in which the scratch folder was made.
    pub tried_in: String,
    /// That folder is not on the workspace's file system.
    pub tried_other_file_system: bool,
    pub undo_and_redo: bool,
    pub file_events: Option<bool>,
    #[serde(flatten)]
    pub abilities: Option<Abilities>,
}

pub fn machine(screen: &mut Screen, machine: &Machine) {
    screen.line(format!(
        "turnback {} on {} ({}), tried in {}",
        machine.version,
        plain(&machine.system),
        machine.architecture,
        plain(&machine.tried_in)
    ));
    if machine.tried_other_file_system {
        let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
        screen.line(format!(
            "  This workspace is on another file system. To try that, set {variable} to a folder on it."
        ));
    }
    let mut row = |name: &str, answer: &str| screen.line(format!("  {name:<17} {answer}"));
    let verdict = if machine.undo_and_redo {
        format!("{GREEN}yes{GREEN:#}")
    } else {
        format!("{RED}no{RED:#}")
    };
    row("undo and redo", &verdict);

    let yes_or = |works: bool, no: &'static str| if works { "yes" } else { no };
    if let Some(works) = machine.file_events {
        let no = "no: finding changes takes longer in a large workspace";
        row("file events", yes_or(works, no));
    }
    let Some(abilities) = &machine.abilities else {
        return;
    };
    let no = "no: undo has less to go by in telling your changes from the agent's";
    row("process counters", yes_or(abilities.process_counters, no));
    let flush = match abilities.flush {
        FlushKind::Full => "yes",
        FlushKind::Plain => "no, only fsync: a power cut can lose or tear recent work",
        FlushKind::Refused => "no, nor fsync: a power cut can lose or tear recent work",
    };
    row("full flushes", flush);
    let no = "no: a save at the instant that undo replaces its file is lost";
    row("atomic exchange", yes_or(abilities.atomic_exchange, no));
}
