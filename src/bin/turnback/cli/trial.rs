//! `doctor`'s trial of this machine: one turn is recorded, undone and redone in a scratch folder.

use std::path::Path;
use std::time::Duration;

use fs_err as fs;
use turnback::for_command::Abilities;
use turnback::{Call, ErrorKind, Home, Options, Redo, Undo, path_to_text};

use crate::error::{CommandError, Result};
use crate::show::machine::Machine;

/// Each file with its text. One that has none is absent.
type Files = [(&'static str, Option<&'static str>); 3];

const BEFORE: Files = [
    ("edited", Some("before")),
    ("removed", Some("before")),
    ("created", None),
];
const AFTER: Files = [
    ("edited", Some("after")),
    ("removed", None),
    ("created", Some("after")),
];

/// Returns what works here, and the cause if the trial has failed.
pub fn try_machine(workspace: &Path) -> (Machine, Result<()>) {
    let mut machine = Machine {
        version: env!("CARGO_PKG_VERSION"),
        system: Abilities::system(),
        architecture: std::env::consts::ARCH,
        tried_in: path_to_text(std::env::temp_dir()),
        tried_other_file_system: Abilities::may_differ(&std::env::temp_dir(), workspace),
        ..Machine::default()
    };
    let result = try_in_scratch_folder(&mut machine);
    (machine, result)
}

fn try_in_scratch_folder(machine: &mut Machine) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    machine.abilities = Some(Abilities::try_in(scratch.path())?);
    undo_and_redo(scratch.path(), machine)?;
    Ok(scratch.close()?)
}

fn undo_and_redo(scratch: &Path, machine: &mut Machine) -> Result<()> {
    let root = scratch.join("project");
    fs::create_dir(&root)?;
    write(&root, BEFORE)?;
    let session = Options::new()
        .home(Home::at(scratch.join("store")))
        .root(&root)
        // A repository around the temporary folder may ignore all that is in it.
        .include("*")
        // Nobody else writes here, so a busy machine is no reason to doubt whose change it is.
        .quick_tool(Duration::from_hours(1))
        .auto_gc(false)
        .open(&root, "trial")?;

    session.begin_turn("try this machine")?;
    let recorded = session.record(Call::new("call", "trial"), || write(&root, AFTER));
    recorded.value?;
    recorded.capture?;
    machine.file_events = Some(session.status()?.watching);
    session.end_turn()?;

    session.undo(Undo::last_turn())?;
    check(&root, BEFORE, "undo")?;
    session.redo(Redo::new())?;
    check(&root, AFTER, "redo")?;
    machine.undo_and_redo = true;
    Ok(())
}

fn write(root: &Path, files: Files) -> std::io::Result<()> {
    for (name, text) in files {
        let path = root.join(name);
        match text {
            Some(text) => fs::write(path, text)?,
            None if path.exists() => fs::remove_file(path)?,
            None => {}
        }
    }
    Ok(())
}

fn check(root: &Path, files: Files, operation: &str) -> Result<()> {
    for (name, expected) in files {
        let path = root.join(name);
        let found = path
            .exists()
            .then(|| fs::read_to_string(path))
            .transpose()?;
        if found.as_deref() != expected {
            let message = format!("{operation} did not put back the {name} file");
            return Err(CommandError::new(ErrorKind::Io, message));
        }
    }
    Ok(())
}
