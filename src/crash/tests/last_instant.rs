//! A person saves a file during an undo, before each one of its disk calls.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::hard_links::with_two_names;
use super::stories::{rig_after, turn, write};
use crate::crash::files::{Edit, Files, Found, Name};
use crate::crash::history::Step;
use crate::crash::oracle::View;
use crate::crash::rig::Rig;
use crate::crash::setup::{Checked, MAIN, ROOT, open};
use crate::disk::sim::{Fault, Flushes, Process, Sim, Survival, Traits};
use crate::disk::{Access, Disk, File, locked};
use crate::{ErrorKind, OnConflict, Undo};

const MINE: &[u8] = b"my own work\n";

#[derive(Clone, Copy, Debug)]
enum Style {
    InPlace,
    ByRename,
    /// The file is opened during the undo, and written only after it.
    HeldOpen,
}

/// Each kind of write: the steps before the undo, and the file that the person saves.
fn cases() -> [(&'static str, Vec<Step>, &'static str); 4] {
    [
        ("a replacement", turn(&[write("a", 1)]), "a"),
        ("a removal", turn(&[write("b", 1)]), "b"),
        ("a creation", turn(&[Edit::Remove(Name("a"))]), "a"),
        ("a write in place", with_two_names(&[write("a", 1)]), "a"),
    ]
}

fn place(name: &str) -> PathBuf {
    Path::new(ROOT).join(name)
}

fn fill(file: &dyn File, text: &[u8]) {
    file.set_len(0).unwrap();
    file.write_at(text, 0).unwrap();
    file.flush().unwrap();
}

/// Saves durably. For `HeldOpen`, it only opens the file and returns it.
fn save(disk: &Process, name: &str, style: Style, text: &[u8]) -> Option<Box<dyn File>> {
    let open = |name| disk.open(&place(name), Access::Ensure).unwrap();
    match style {
        Style::HeldOpen => return Some(open(name)),
        Style::InPlace => fill(&*open(name), text),
        Style::ByRename => {
            fill(&*open("draft"), text);
            disk.rename(&place("draft"), &place(name)).unwrap();
        }
    }
    disk.flush_folder(Path::new(ROOT)).unwrap();
    None
}

fn undo(process: &Process) -> crate::Result<()> {
    let undo = Undo::last_turn().on_conflict(OnConflict::Fail);
    open(process, MAIN)?.undo(undo).map(drop)
}

/// The names of the files that hold `text` after a recovery, which must leave no temporary file.
fn holders(sim: &Sim, text: &[u8]) -> Vec<String> {
    let files = View::of(sim).unwrap().files;
    assert!(!files.keys().any(|path| path.name().ends_with(b".tmp")));
    holders_among(&files, text)
}

fn holders_among(files: &Files, text: &[u8]) -> Vec<String> {
    let holds = |found: &Found| matches!(found, Found::File(_, bytes) if bytes == text);
    let holders = files.iter().filter(|(_, found)| holds(found));
    holders.map(|(path, _)| path.to_string()).collect()
}

/// The numbers of the calls of an undo, from the one at which its journal is on the disk. A save
/// before that is met by the plan.
fn calls_under_the_journal(start: &Sim) -> Vec<u32> {
    let sim = start.fork();
    let (process, seen) = (sim.spawn(), Arc::new(Mutex::new(Vec::new())));
    let home = crate::crash::setup::home(&process);
    let journal = home.session_folder(Path::new(ROOT), MAIN).join("journal");
    for after in 0..1000 {
        let (disk, journal, seen) = (sim.bystander(), journal.clone(), seen.clone());
        sim.interject(&process, after, move || {
            locked(&seen).extend(disk.stat(&journal).unwrap().map(|_| after));
        });
    }
    undo(&process).unwrap();
    assert!(sim.cancel_interludes() > 0, "the undo has more calls");
    let calls = locked(&seen).clone();
    assert!(calls.len() > 10);
    calls
}

#[test]
fn a_save_before_any_call_of_an_undo_stays() {
    for (case, steps, name) in cases() {
        let start = rig_after(&steps).sim;
        let last = calls_under_the_journal(&start).pop().unwrap();
        for style in [Style::InPlace, Style::ByRename, Style::HeldOpen] {
            for after in 0..=last {
                let sim = start.fork();
                let (process, person) = (sim.spawn(), sim.bystander());
                let held = Arc::new(Mutex::new(None));
                let slot = held.clone();
                sim.interject(&process, after, move || {
                    *locked(&slot) = save(&person, name, style, MINE);
                });
                let result = undo(&process).map_err(|error| error.kind());
                if let Some(file) = locked(&held).take() {
                    fill(&*file, MINE);
                }
                let context = format!("{case}, {style:?} after {after} calls: {result:?}");
                assert!(
                    matches!(result, Ok(()) | Err(ErrorKind::Stale)),
                    "{context}"
                );
                assert!(holders(&sim, MINE).contains(&name.into()), "{context}");
            }
        }
    }
}

#[test]
fn a_save_stays_although_the_undo_then_crashes() {
    for (case, steps, name) in &cases()[..2] {
        let start = rig_after(steps).sim;
        let mut saves_set_aside = 0;
        for after in calls_under_the_journal(&start) {
            for changes in 0..6 {
                let sim = Arc::new(start.fork());
                let (process, name) = (sim.spawn(), *name);
                let (machine, victim) = (sim.clone(), process.clone());
                sim.interject(&process, after, move || {
                    save(&machine.bystander(), name, Style::ByRename, MINE);
                    machine.arm(&victim, Fault::Kill, changes);
                });
                let _ = undo(&process);
                let at_its_name = <dyn Disk>::read(&sim.bystander(), &place(name), 999).unwrap();
                let is_aside = at_its_name.as_deref() != Some(MINE);
                saves_set_aside += u32::from(is_aside);
                let context = format!("{case}, after {after} calls and {changes} changes");
                assert_eq!(holders(&sim, MINE), [name], "{context}");

                let cut = sim.fork();
                cut.cut_power(Survival::Random(after + changes));
                assert_eq!(holders(&cut, MINE), [name], "{context}, and a power cut");

                if is_aside {
                    // The person saves once more before the recovery. Both saves are kept.
                    save(&sim.bystander(), name, Style::InPlace, b"later\n");
                    assert_eq!(holders(&sim, b"later\n"), [name], "{context}");
                    let rescued = holders(&sim, MINE).remove(0);
                    let warnings = View::of(&sim).unwrap().status.warnings;
                    assert!(format!("{warnings:?}").contains(&rescued), "{context}");
                }
            }
        }
        assert!(saves_set_aside > 0, "no crash in {case} came in between");
    }
}

/// Kills an undo around a save that it displaces, and cuts the power during the recovery. The save
/// must stay.
pub fn cut_power_after_a_save(flushes: &Arc<Mutex<Flushes>>) -> Checked {
    let steps = turn(&[write("a", 1)]);
    let start = Rig::new(Traits::default(), flushes.clone()).after(&steps)?;
    for after in calls_under_the_journal(&start.sim) {
        let mut was_set_aside = false;
        for changes in 0..6 {
            let sim = Arc::new(start.sim.fork());
            let process = sim.spawn();
            let (machine, victim) = (sim.clone(), process.clone());
            sim.interject(&process, after, move || {
                save(&machine.bystander(), "a", Style::ByRename, MINE);
                machine.arm(&victim, Fault::Kill, changes);
            });
            let _ = undo(&process);
            let at_its_name = <dyn Disk>::read(&sim.bystander(), &place("a"), 999).unwrap();
            was_set_aside |= at_its_name.as_deref() != Some(MINE);
            if was_set_aside && !outlasts_cut_recoveries(&sim) {
                return Err(format!("a save after {after} calls is lost"));
            }
        }
    }
    Ok(())
}

/// Whether the save is still at `a` after a power cut at each early point of a recovery.
fn outlasts_cut_recoveries(crashed: &Sim) -> bool {
    (0..10).all(|changes| {
        let sim = crashed.fork();
        let process = sim.spawn();
        sim.arm(&process, Fault::Kill, changes);
        let _ = open(&process, MAIN);
        (0..16).all(|seed| {
            let cut = sim.fork();
            cut.cut_power(Survival::Random(seed));
            let holders = View::of(&cut).map(|view| holders_among(&view.files, MINE));
            holders.is_ok_and(|holders| holders == ["a"])
        })
    })
}

#[test]
fn a_save_stays_although_the_power_is_cut_during_the_recovery() {
    assert_eq!(cut_power_after_a_save(&Arc::default()), Ok(()));
}
