//! Histories of a repository that keeps its refs in tables.

use std::path::Path;

use super::stories::{Story, UNDO_GIT, kill, rig_after, turn};
use super::sweep::cuts;
use crate::crash::files::Edit;
use crate::crash::git::Git;
use crate::crash::history::Step;
use crate::crash::setup::{MAIN, ROOT, open};
use crate::disk::Disk;
use crate::disk::sim::Sim;
use crate::git::reftable::Stack;

/// A turn whose undo sets refs, deletes one, and adds to a reflog and deletes another.
fn upheaval() -> Vec<Step> {
    let start = Step::Edit(Edit::Git(Git::ToReftable));
    [vec![start], turn(&[Edit::Git(Git::Rename)])].concat()
}

pub fn stories() -> Vec<Story> {
    vec![("undo in reftable", upheaval(), UNDO_GIT)]
}

/// The value of HEAD. This fails if a listed table is missing.
#[track_caller]
fn head(sim: &Sim) -> String {
    let stack = Stack::read(&sim.bystander(), &Path::new(ROOT).join("g/.git"));
    String::from_utf8(stack.unwrap().unwrap().value(b"HEAD").unwrap().unwrap()).unwrap()
}

#[test]
fn every_listed_table_is_there_after_a_crash_even_if_git_writes_before_the_recovery() {
    let start = rig_after(&upheaval());
    assert_eq!(head(&start.sim), "ref: refs/heads/t/x");
    let mut built_on_the_undo = 0;
    for after in 0.. {
        let mut any_struck = false;
        for cut in cuts(after) {
            let mut rig = start.fork();
            any_struck |= rig.interrupt(false, UNDO_GIT, kill(after, cut)).unwrap().1;
            let is_undone = head(&rig.sim) == "ref: refs/heads/main";
            let git: &dyn Disk = &rig.sim.bystander();
            let lock = Path::new(ROOT).join("g/.git/reftable/tables.list.lock");
            if git.stat(&lock).unwrap().is_none()
                && Git::Stash.apply(git, Path::new(ROOT), 99).is_ok()
            {
                built_on_the_undo += usize::from(is_undone);
            }
            open(&rig.sim.spawn(), MAIN).unwrap().status().unwrap();
            head(&rig.sim);
        }
        if !any_struck {
            break;
        }
    }
    assert!(built_on_the_undo > 5);
}
