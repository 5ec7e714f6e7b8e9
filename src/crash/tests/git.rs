//! Particular histories with git.

use super::stories::{
    UNDO_GIT, act, git_upheaval, kill, open_turn, rig_after, worktree_in_read_only_folder,
};
use crate::OnConflict::{Fail, Keep};
use crate::crash::files::{Edit, Files, Name};
use crate::crash::git::Git;
use crate::crash::history::{Action, Step};
use crate::crash::setup::{MAIN, ROOT, files, home, open};
use crate::disk::Disk;
use crate::disk::sim::Sim;
use crate::model::Content;
use crate::store::Store;
use std::path::Path;

/// Reflogs only grow, and a ref may come back loose where it was packed.
fn essentials(sim: &Sim) -> Files {
    let mut files = files(sim);
    let wanted = [
        "g/a",
        "g/.git/HEAD",
        "g/.git/index",
        "g/.git/config",
        "g/.git/config.worktree",
        "g/.git/info/sparse-checkout",
        "g/.git/refs/stash",
        "g/.git/rebase-merge",
        "w/a",
        "w/.git",
    ];
    files.retain(|path, _| wanted.contains(&&*path.to_string()));
    files
}

#[test]
fn the_swept_undo_takes_git_back_and_its_redo_returns_it() {
    let steps = git_upheaval();
    let mut rig = rig_after(&steps);
    let after = essentials(&rig.sim);
    rig.run(&act(UNDO_GIT)).unwrap();
    assert_eq!(
        essentials(&rig.sim),
        essentials(&rig_after(&steps[..2]).sim)
    );
    rig.run(&act(Action::Redo(Fail))).unwrap();
    assert_eq!(essentials(&rig.sim), after);
}

#[test]
fn a_worktree_leaves_a_read_only_folder_and_comes_back() {
    let root_mode = |sim: &Sim| sim.bystander().stat(Path::new(ROOT)).unwrap().unwrap().mode;
    let mut rig = rig_after(&worktree_in_read_only_folder());
    let before = (essentials(&rig.sim), root_mode(&rig.sim));
    rig.run(&act(UNDO_GIT)).unwrap();
    assert!(!files(&rig.sim).contains_key(&b"w"[..]));
    assert_eq!(root_mode(&rig.sim), before.1);
    rig.run(&act(Action::Redo(Fail))).unwrap();
    assert_eq!((essentials(&rig.sim), root_mode(&rig.sim)), before);
}

#[test]
fn a_worktree_is_undone_together_with_the_mode_of_its_folder() {
    let mut rig = rig_after(&[Step::Edit(Edit::Git(Git::Init))]);
    for step in open_turn(&[Edit::Git(Git::AddWorktree), Edit::FlipMode(Name(""))]) {
        rig.run(&step).unwrap();
    }
    rig.run(&act(Action::UndoGit(0, Keep))).unwrap();
    assert!(!files(&rig.sim).contains_key(&b"w"[..]));
}

#[test]
fn a_recovery_leaves_a_lock_that_is_not_its_own_and_writes_nothing_under_it() {
    let lock = Path::new(ROOT).join("g/.git/index.lock");
    let mut waited = 0;
    for after in 0..120 {
        let mut rig = rig_after(&git_upheaval());
        let (expected, _) = rig.interrupt(false, UNDO_GIT, kill(after, None)).unwrap();
        let git: &dyn Disk = &rig.sim.bystander();
        git.overwrite(&lock, b"").unwrap();
        let index = |sim| files(sim).remove(&b"g/.git/index"[..]);
        let before = index(&rig.sim);
        let status = open(&rig.sim.spawn(), MAIN).and_then(|session| session.status());
        waited += usize::from(status.is_err());
        assert!(git.stat(&lock).unwrap().is_some() && index(&rig.sim) == before);
        git.remove_file(&lock).unwrap();
        git.flush_folder(lock.parent().unwrap()).unwrap();
        rig.recover(true, &expected).unwrap();
    }
    assert!(waited > 0);
}

#[test]
fn neither_version_of_a_rewritten_configuration_is_stored() {
    let mut rig = rig_after(&git_upheaval());
    let disk: &dyn Disk = &rig.sim.bystander();
    let config = || disk.read(&Path::new(ROOT).join("g/.git/config"), u64::MAX);
    let old = config().unwrap().unwrap();
    rig.run(&act(UNDO_GIT)).unwrap();
    let new = config().unwrap().unwrap();
    assert_ne!(old, new);
    let home = home(&rig.sim.bystander());
    let folder = home.session_folder(Path::new(ROOT), MAIN);
    let packs = home.peek(&folder).unwrap().into_state().store.packs;
    let store = Store::open(home.shared_disk(), &folder, &packs);
    for bytes in [old, new] {
        assert!(!store.is_intact(Content::of(&bytes)).unwrap());
    }
}
