//! Histories in which a file with several names is written in place.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::stories::{Story, UNDO, act, kill, rig_after, turn, write};
use crate::OnConflict::Fail;
use crate::crash::files::{Edit, Name};
use crate::crash::history::{Action, Step};
use crate::crash::oracle::View;
use crate::crash::rig::Rig;
use crate::crash::setup::{Checked, MAIN, ROOT, files, open};
use crate::disk::sim::{Flushes, Survival, Traits};
use crate::disk::{Access, Disk};

/// Steps in which `a` is also called `d/b`, and a turn then makes these edits.
pub fn with_two_names(edits: &[Edit]) -> Vec<Step> {
    let link = Step::Edit(Edit::HardLink(Name("a"), Name("d/b")));
    [vec![link], turn(edits)].concat()
}

pub fn stories() -> Vec<Story> {
    let edits = [
        write("a", 1),
        Edit::Halve(Name("a")),
        Edit::FlipMode(Name("a")),
        Edit::FlipAttribute(Name("a")),
        Edit::HardLink(Name("a"), Name("b")),
    ];
    let halved = with_two_names(&[Edit::Halve(Name("a"))]);
    let undone = [halved, vec![act(UNDO)]].concat();
    vec![
        ("undo in place", with_two_names(&edits), UNDO),
        (
            "redo in place of a shorter file",
            undone,
            Action::Redo(Fail),
        ),
    ]
}

#[test]
fn the_swept_operations_write_in_place() {
    for (name, steps, action) in stories() {
        let mut rig = rig_after(&steps);
        let disk = rig.sim.bystander();
        let stat = |name| disk.stat(&Path::new(ROOT).join(name)).unwrap().unwrap();
        let before = stat("a");
        rig.run(&act(action)).unwrap();
        assert_ne!(stat("a").mtime, before.mtime, "{name}");
        assert_eq!([stat("a").inode, stat("d/b").inode], [before.inode; 2]);
    }
}

#[test]
fn an_edit_to_a_half_written_file_is_left_and_reported() {
    let start = rig_after(&with_two_names(&[write("a", 1), write("a", 7)]));
    for after in 0.. {
        let mut rig = start.fork();
        let (_, struck) = rig.interrupt(false, UNDO, kill(after, None)).unwrap();
        if !struck {
            assert!(after > 5);
            break;
        }
        let was_touched = files(&rig.sim) != files(&start.sim);
        let disk = rig.sim.bystander();
        let file = disk.open(&Path::new(ROOT).join("a"), Access::Update);
        file.unwrap().write_at(b"mine", 0).unwrap();
        let edited = files(&rig.sim);
        let view = View::of(&rig.sim).unwrap();
        assert_eq!(view.files, edited, "after {after} changes");
        if was_touched && view.status.active_rewinds.is_empty() {
            assert_eq!(view.status.warnings.len(), 2, "after {after} changes");
        }
    }
}

/// After each crash of an undo, makes an edit that looks half written. If the recovery overwrites
/// it, a warning must name a copy that outlasts a power cut.
pub fn rescue_an_edit(flushes: &Arc<Mutex<Flushes>>) -> Checked {
    let steps = with_two_names(&[write("a", 1)]);
    let start = Rig::new(Traits::default(), flushes.clone()).after(&steps)?;
    let mut copies = 0;
    for after in 0.. {
        let mut rig = start.fork();
        let (_, struck) = rig.interrupt(false, UNDO, kill(after, None)).unwrap();
        if !struck {
            break;
        }
        let (disk, path): (&dyn Disk, _) = (&rig.sim.bystander(), Path::new(ROOT).join("a"));
        let file = disk.open(&path, Access::Update);
        file.unwrap().write_at(&[0], 0).unwrap();
        let edited = disk.read(&path, u64::MAX).unwrap();
        let session = open(&rig.sim.spawn(), MAIN).unwrap();
        let warnings = session.status().unwrap().warnings;
        if disk.read(&path, u64::MAX).unwrap() != edited {
            let (_, copy) = warnings[0].split_once("your version is ").unwrap();
            rig.sim.cut_power(Survival::Nothing);
            let disk: &dyn Disk = &rig.sim.bystander();
            if disk.read(Path::new(copy), u64::MAX).unwrap() != edited {
                return Err(format!("{copy} does not have the edit"));
            }
            copies += 1;
        }
    }
    assert!(copies > 0);
    Ok(())
}

#[test]
fn an_edit_that_looks_half_written_is_copied_and_named() {
    assert_eq!(rescue_an_edit(&Arc::default()), Ok(()));
}
