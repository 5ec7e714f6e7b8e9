//! Without faults, the simulated disk behaves as the real one does.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;

use crate::crash::files::{Edit, Files, read_all};
use crate::disk::sim::Sim;
use crate::disk::sim::Traits;
use crate::disk::{Disk, RealDisk};
use crate::{Call, Home, OnConflict, Options, Redo, Undo};

/// What each step returned, and the files after it.
fn transcript(disk: &Arc<dyn Disk>, top: &Path, steps: &[(u8, Edit)]) -> Vec<(String, Files)> {
    let root = top.join("project");
    disk.make_folders(&root).unwrap();
    let session = Options::new()
        .home(Home::on(disk.clone(), &top.join("home")))
        .open(&root, "chat")
        .unwrap();
    let mut transcript = Vec::new();
    for (stamp, &(choice, edit)) in (0..).zip(steps) {
        let apply = || {
            edit.apply(&**disk, &root, stamp)
                .map_err(|error| error.kind())
        };
        let outcome = |outcome: crate::Outcome| {
            format!("{:?}", (outcome.status, outcome.files, outcome.conflicts))
        };
        let result = match choice % 8 {
            0 => format!("{:?}", apply()),
            1 | 2 => outcome(
                session
                    .undo(Undo::last_turn().on_conflict(OnConflict::Overwrite))
                    .unwrap(),
            ),
            3 => outcome(session.redo(Redo::new()).unwrap()),
            _ => {
                session.begin_turn("go on").unwrap();
                // The edits go through turnback's own disk, whose writes count as no agent's.
                let recorded = session.record(Call::new("call", "bash").agent(0), apply);
                format!("{:?}", (recorded.value, recorded.capture.unwrap().changed))
            }
        };
        let mut files = read_all(&**disk, &root).unwrap();
        // The links differ in where the two workspaces are.
        for found in files.values_mut() {
            if let crate::crash::files::Found::Link(target) = found {
                target.drain(..top.as_os_str().len());
            }
        }
        transcript.push((result, files));
    }
    transcript
}

proptest! {
    #![proptest_config(super::seeded::seeded(60))]

    #[test]
    fn both_disks_give_the_same_results(seed: u64) {
        let bytes = super::seeded::noise(seed, 150);
        let mut input = arbitrary::Unstructured::new(&bytes);
        let steps = (0..30).map(|_| input.arbitrary::<(u8, Edit)>().unwrap());
        // Root may write in a read-only folder, and the simulated user may not.
        let is_root = rustix::process::geteuid().is_root();
        let is_fair = |edit: &Edit| !(is_root && matches!(edit, Edit::FlipMode(_)));
        let steps: Vec<_> = steps.filter(|(_, edit)| is_fair(edit)).collect();
        let folder = tempfile::tempdir().unwrap();
        let sim = Sim::new(Traits::default(), Arc::default());
        let disks: [Arc<dyn Disk>; 2] = [Arc::new(sim.spawn()), Arc::new(RealDisk)];
        let simulated = transcript(&disks[0], Path::new("/top"), &steps);
        for (index, real) in transcript(&disks[1], folder.path(), &steps).iter().enumerate() {
            prop_assert_eq!(&simulated[index], real, "after {:?}", &steps[..=index]);
        }
    }
}
