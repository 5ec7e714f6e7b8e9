//! A crash while a worktree borrows a pack, or while a removed session's files are taken out of one.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::stories::{act, turn, write};
use super::sweep::cuts;
use crate::crash::files::{Edit, Found, Name};
use crate::crash::history::{Action, Step};
use crate::crash::rig::Rig;
use crate::crash::setup::{Checked, MAIN, ROOT, SECOND, SIBLING, files, home, open};
use crate::disk::Disk;
use crate::disk::sim::{Fault, Flushes, Process, Sim, Traits};
use crate::model::ObjectId;
use crate::store::Store;
use crate::{Doctor, Gc, Options};

fn holds(sim: &Sim, id: ObjectId) -> bool {
    holds_at(sim, ROOT, id)
}

/// Whether the main session at `root` can read the object.
fn holds_at(sim: &Sim, root: &str, id: ObjectId) -> bool {
    let home = home(&sim.bystander());
    let folder = home.session_folder(Path::new(root), MAIN);
    let packs = home.peek(&folder).unwrap().into_state().store.packs;
    let store = Store::open(home.shared_disk(), &folder, &packs);
    store.read(&id, u64::MAX).unwrap().is_some()
}

pub fn sweep_purges(flushes: &Arc<Mutex<Flushes>>) -> Checked {
    let rig = Rig::new(Traits::default(), flushes.clone());
    let Found::File(_, secret) = &files(&rig.sim)[&b"d/a"[..]] else {
        panic!("there is no such file")
    };
    let secret = ObjectId::of(secret);
    let lend = [
        act(Action::SiblingTurn),
        Step::Edit(Edit::Remove(Name("d/a"))),
    ];
    let steps = [lend.into(), turn(&[write("a", 1)])].concat();
    let start = rig.after(&steps)?.sim.fork();
    assert!(holds(&start, secret));

    let mut struck = true;
    for (after, cut) in (0..).flat_map(|after| cuts(after).map(|cut| (after, cut))) {
        if !struck && cut.is_none() {
            break;
        }
        let sim = start.fork();
        let sessions = home(&sim.bystander()).sessions().unwrap();
        let sibling = sessions
            .iter()
            .find(|info| info.session == SIBLING)
            .unwrap();
        let process = sim.spawn();
        sim.arm(&process, Fault::Kill, after);
        let removed = home(&process).remove(sibling);
        struck = sim.disarm();
        if let Some(survival) = cut {
            sim.cut_power(survival);
        }
        let object = |why| Err(format!("killed after {after} calls with {cut:?}: {why}"));
        if removed.is_ok() && holds(&sim, secret) {
            return object("a removed session's file is still stored");
        }
        let session = open(&sim.spawn(), MAIN).unwrap();
        if !session.doctor(Doctor::new()).unwrap().problems.is_empty() {
            return object("the remaining session is damaged");
        }
        home(&sim.spawn()).gc(Gc::new().max_store_bytes(0)).unwrap();
        if holds(&sim, secret) {
            return object("a collection does not finish the purge");
        }
    }
    Ok(())
}

#[test]
fn a_purge_can_be_cut_off_anywhere_and_run_again() {
    sweep_purges(&Arc::default()).unwrap();
}

/// A disk on which [`SECOND`] is a worktree of [`ROOT`], and only the latter has a session.
fn with_worktree() -> Sim {
    let sim = Rig::new(Traits::default(), Arc::default()).sim;
    let disk: &dyn Disk = &sim.bystander();
    for (top, path, text) in [
        (ROOT, ".git/refs/tags/none", ""),
        (ROOT, ".git/worktrees/w/commondir", "../..\n"),
        (ROOT, "shared", "in both"),
        (ROOT, "own", "in the first"),
        (SECOND, ".git", "gitdir: ../project/.git/worktrees/w\n"),
        (SECOND, "shared", "in both"),
    ] {
        let path = Path::new(top).join(path);
        disk.make_folders(path.parent().unwrap()).unwrap();
        disk.overwrite(&path, text.as_bytes()).unwrap();
    }
    disk.flush_volume(Path::new(ROOT)).unwrap();
    open(&sim.spawn(), SIBLING).unwrap().prepare().unwrap();
    sim
}

#[test]
fn a_worktree_can_be_cut_off_anywhere_while_it_borrows_and_its_lender_goes() {
    let start = with_worktree();
    let [shared, own] = ["in both", "in the first"].map(|text| ObjectId::of(text.as_bytes()));
    let open_second = |process: &Process| Options::new().home(home(process)).open(SECOND, MAIN);
    let unharmed = start.fork();
    open_second(&unharmed.spawn()).unwrap().prepare().unwrap();
    assert!(holds_at(&unharmed, SECOND, own));
    let lender = home(&start.bystander()).sessions().unwrap().remove(0);

    let mut struck = true;
    for (after, cut) in (0..).flat_map(|after| cuts(after).map(|cut| (after, cut))) {
        if !struck && cut.is_none() {
            break;
        }
        let sim = start.fork();
        let process = sim.spawn();
        sim.arm(&process, Fault::Kill, after);
        let removed = open_second(&process)
            .and_then(|session| session.prepare())
            .and_then(|()| home(&process).remove(&lender));
        struck = sim.disarm();
        if let Some(survival) = cut {
            sim.cut_power(survival);
        }
        let when = format!("killed after {after} calls with {cut:?}");
        assert!(removed.is_err() || !holds_at(&sim, SECOND, own), "{when}");

        let session = open_second(&sim.spawn()).unwrap();
        session.prepare().unwrap();
        home(&sim.spawn()).gc(Gc::new().max_store_bytes(0)).unwrap();
        assert!(holds_at(&sim, SECOND, shared), "{when}");
        assert!(!holds_at(&sim, SECOND, own), "{when}");
        let problems = session.doctor(Doctor::new()).unwrap().problems;
        assert!(problems.is_empty(), "{when}: {problems:?}");
    }
}
