//! Full flushes are few, and one serves only for what was synced on its own device.

use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::crash::rig::Rig;
use crate::crash::setup::{MAIN, ROOT, open};
use crate::disk::sim::{Flushes, Sim, Survival, Traits};
use crate::disk::{Access, Disk, FlushBatch, locked};
use crate::{Call, Redo, Undo};

/// The full flushes of a first prompt, a call that edits `files` in six folders, its undo and its
/// redo.
fn full_flushes(files: usize) -> [usize; 4] {
    let flushes: Arc<Mutex<Flushes>> = Arc::default();
    let sim = Rig::new(Traits::default(), flushes.clone()).sim;
    let disk: &dyn Disk = &sim.bystander();
    let write_all = |text: &str| {
        for number in 0..files {
            let folder = Path::new(ROOT).join(format!("folder-{}", number % 6));
            disk.make_folders(&folder).unwrap();
            let file = folder.join(number.to_string());
            disk.overwrite(&file, text.as_bytes()).unwrap();
        }
    };
    let count = || std::mem::take(&mut locked(&flushes).full);
    write_all("before");

    let session = open(&sim.spawn(), MAIN).unwrap();
    session.begin_turn("edit").unwrap();
    let first_prompt = count();
    let recorded = session.record(Call::new("call", "script"), || write_all("after"));
    recorded.capture.unwrap();
    let call = count();
    session.end_turn().unwrap();
    count();
    let undone = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(undone.files.len(), files);
    let undo = count();
    session.redo(Redo::new()).unwrap();
    [first_prompt, call, undo, count()]
}

#[test]
fn full_flushes_do_not_grow_with_the_files() {
    for files in [1, 60] {
        assert_eq!(full_flushes(files), [4, 3, 4, 4], "with {files} files");
    }
}

const FILES: [&str; 4] = ["/one/a", "/one/b", "/other/a", "/other/b"];

/// Writes `FILES` on two devices, lets `flush` work on them, and cuts the power. Returns those that
/// have kept their bytes.
fn survivors(traits: Traits, flush: impl Fn(&dyn Disk)) -> Vec<&'static str> {
    let sim = Sim::new(traits, Arc::default());
    let disk: &dyn Disk = &sim.spawn();
    for folder in ["/one", "/other"].map(Path::new) {
        disk.make_folder(folder).unwrap();
        sim.mount(folder).unwrap();
    }
    for file in FILES {
        disk.overwrite(Path::new(file), b"bytes").unwrap();
    }
    flush(disk);
    sim.cut_power(Survival::NamesOnly);
    let disk: &dyn Disk = &sim.spawn();
    let is_whole = |file: &&str| disk.read(Path::new(file), 5).unwrap().unwrap() == b"bytes";
    FILES.into_iter().filter(is_whole).collect()
}

#[test]
fn a_sync_is_durable_only_after_a_flush_of_its_device() {
    let after = |synced: &[&str], flushed: &str| {
        survivors(Traits::default(), |disk| {
            for file in synced {
                let file = disk.open(Path::new(file), Access::Read).unwrap();
                file.sync().unwrap();
            }
            disk.flush_folder(Path::new(flushed)).unwrap();
        })
    };
    assert_eq!(after(&FILES, "/"), [""; 0]);
    assert_eq!(after(&FILES, "/one"), ["/one/a", "/one/b"]);
    assert_eq!(after(&["/one/a"], "/one"), ["/one/a"]);
}

#[test]
fn a_batch_flushes_each_device() {
    for traits in super::sweep::both_disks() {
        let kept = survivors(traits, |disk| {
            let batch = FlushBatch::new(disk, FILES.len());
            for file in FILES.map(Path::new) {
                let stat = disk.stat(file).unwrap().unwrap();
                batch.add(file.into(), &stat).unwrap();
            }
            batch.finish().unwrap();
        });
        assert_eq!(kept, FILES);
    }
}
