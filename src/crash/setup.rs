//! Where the workspace and the sessions are on the simulated disk.

use std::path::Path;
use std::sync::Arc;

use super::files::{Files, read_all};
use crate::disk::Disk;
use crate::disk::sim::{Process, Sim};
use crate::home::Location;
use crate::model::RelPath;
use crate::{Home, Options, Session};

pub const WORK: &str = "/work";
pub const ROOT: &str = "/work/project";
/// Outside the root. Under protection, each call names `n` in it.
pub const BEYOND: &str = "/work/beyond";
/// Another repository, in which some stories' calls run.
pub const SECOND: &str = "/work/second";
pub const HOME: &str = "/data/turnback";
/// While this folder exists, the main session takes its first snapshot in steps, as a helper does.
pub const IN_STEPS: &str = "/data/in-steps";
pub const MAIN: &str = "main";
pub const SIBLING: &str = "sibling";

/// The error is what the oracle objects to.
pub type Checked<T = ()> = Result<T, String>;

pub fn home(process: &Process) -> Home {
    Home::on(Arc::new(process.clone()), Path::new(HOME))
}

pub fn open(process: &Process, id: &str) -> crate::Result<Session> {
    let in_steps = id == MAIN
        && matches!(
            process.as_bystander().stat(Path::new(IN_STEPS)),
            Ok(Some(_))
        );
    Options::new()
        .home(home(process))
        .snapshot_in_steps(in_steps)
        .open(ROOT, id)
}

/// The main session's part in the second repository, if a call has run there.
pub fn open_second(process: &Process) -> crate::Result<Option<Session>> {
    let home = home(process);
    let main = Location::new(home.clone(), ROOT.into(), ROOT.into(), MAIN);
    let second = main.at_root(Path::new(SECOND));
    if !second.is_stored()? {
        return Ok(None);
    }
    Options::new().home(home).open(SECOND, &second.id).map(Some)
}

/// The workspace. What lies outside it is listed as if it lay in its folders `beyond` and `second`.
pub fn files(sim: &Sim) -> Files {
    let read = |folder| read_all(&sim.bystander(), Path::new(folder)).expect("the disk is sound");
    let mut files = read(ROOT);
    for (folder, name) in [(BEYOND, "beyond"), (SECOND, "second")] {
        let top = RelPath::ROOT.join(name.as_bytes());
        for (path, found) in read(folder) {
            files.insert(top.join(path.as_bytes()), found);
        }
    }
    files
}
