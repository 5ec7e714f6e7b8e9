//! What other systems and busy machines do to files, on the simulated disk.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::crash::setup::{MAIN, ROOT, open};
use crate::disk::sim::{Fault, Process, Sim, Traits};
use crate::disk::{Access, Disk};
use crate::model::Nanos;
use crate::{Call, Outcome, Session, Undo};

/// A workspace with `a`, `d/b` and an ignored folder `build`, and a session in it.
struct Machine {
    sim: Sim,
    /// The disk as the tools and the person see it.
    disk: Box<dyn Disk>,
    /// The session's process.
    process: Process,
    session: Session,
}

fn place(path: &str) -> PathBuf {
    Path::new(ROOT).join(path)
}

impl Machine {
    fn new(traits: Traits) -> Self {
        let sim = Sim::new(traits, Arc::default());
        let disk: Box<dyn Disk> = Box::new(sim.bystander());
        disk.make_folders(&place("d")).unwrap();
        disk.make_folders(&place("build")).unwrap();
        for (path, text) in [(".gitignore", "build"), ("a", "old a"), ("d/b", "old b")] {
            disk.overwrite(&place(path), text.as_bytes()).unwrap();
        }
        let process = sim.spawn();
        let session = open(&process, MAIN).unwrap();
        Self {
            sim,
            disk,
            process,
            session,
        }
    }

    fn write(&self, path: &str, text: &str) {
        self.disk.overwrite(&place(path), text.as_bytes()).unwrap();
    }

    fn read(&self, path: &str) -> Option<String> {
        let bytes = self.disk.read(&place(path), 100).unwrap()?;
        Some(String::from_utf8(bytes).unwrap())
    }

    /// Writes a file and dates it back, as `tar` does.
    fn unpack(&self, path: &str) {
        self.write(path, &format!("unpacked as {path}"));
        let file = self.disk.open(&place(path), Access::Update).unwrap();
        file.set_modified(Nanos(1_000_000_007)).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        self.disk.rename(&place(from), &place(to)).unwrap();
    }

    fn is_placeholder(&self, path: &str) -> bool {
        let stat = self.disk.stat(&place(path)).unwrap();
        stat.unwrap().is_placeholder
    }

    fn begin_turn(&self) {
        self.sim.wait(Duration::from_secs(10));
        self.session.begin_turn("work").unwrap();
    }

    /// Runs `tool` in a call, and returns the paths that the call has changed.
    fn call(&self, tool: impl FnOnce()) -> Vec<String> {
        let call = Call::new("call", "bash").agent(0);
        self.session.record(call, tool).capture.unwrap().changed
    }

    fn undo(&self) -> Outcome {
        self.session.undo(Undo::last_turn()).unwrap()
    }
}

#[test]
fn a_passing_error_hides_no_change_and_records_nothing_ignored() {
    for calls_before in 0.. {
        let machine = Machine::new(Traits::default());
        machine.write("build/key", "secret");
        machine.begin_turn();
        let fault = Fault::Broken { lasting: false };
        let _ = machine
            .session
            .record(Call::new("call", "bash").agent(0), || {
                machine.write("a", "new a");
                machine.write("d/b", "new b");
                machine.sim.arm(&machine.process, fault, calls_before);
            });
        if !machine.sim.disarm() {
            assert!(calls_before > 10);
            return;
        }
        let undo = Undo::last_turn().on_conflict(crate::OnConflict::Overwrite);
        let outcome = machine.session.undo(undo).unwrap();
        let texts = ["a", "d/b"].map(|path| machine.read(path).unwrap());
        assert_eq!(texts, ["old a", "old b"], "{calls_before}: {outcome:?}");
        assert_eq!(outcome.unprotected, [], "{calls_before}");
        assert!(machine.session.versions("build/key").unwrap().is_empty());
    }
}

#[test]
fn an_edit_may_spell_its_file_in_another_case() {
    for (is_in_place, changed) in [(true, &["d/b"][..]), (false, &["d/B", "d/b"])] {
        let machine = Machine::new(Traits {
            folds_names: true,
            ..Traits::default()
        });
        machine.begin_turn();
        let call = Call::new("call", "edit").agent(0).path("d/B");
        let recorded = machine.session.record(call, || {
            if is_in_place {
                let file = machine.disk.open(&place("d/B"), Access::Update).unwrap();
                file.write_at(b"new", 0).unwrap();
            } else {
                machine.write("d/B", "new");
            }
        });
        assert_eq!(recorded.capture.unwrap().changed, changed);
        machine.undo();
        assert_eq!(machine.disk.list(&place("d")).unwrap(), [place("d/b")]);
        assert_eq!(machine.read("d/b").unwrap(), "old b");
    }
}

#[test]
fn a_damaged_file_is_named_and_the_others_stay_protected() {
    // Without its ignore file, nothing in a folder is known to be fit for the store.
    for (damaged, named) in [("d/b", "d/b"), ("d/.gitignore", "d")] {
        let machine = Machine::new(Traits::default());
        machine.write("d/.gitignore", "key");
        machine.write("d/key", "secret");
        machine.begin_turn();
        machine.call(|| {
            machine.write("a", "new a");
            machine.write(damaged, "key\n");
            let error = Some(ErrorKind::TimedOut);
            machine.sim.set_read_error(&place(damaged), error);
        });
        let undo = Undo::last_turn().on_conflict(crate::OnConflict::Keep);
        let outcome = machine.session.undo(undo).unwrap();
        assert_eq!(machine.read("a").unwrap(), "old a");
        let is_named = outcome.unprotected.iter().any(|note| note.path == named);
        assert!(is_named, "{outcome:?}");
        assert!(machine.session.versions("d/key").unwrap().is_empty());
    }
}

#[test]
fn a_shortage_that_lasts_fails_the_capture_and_hides_no_change() {
    let machine = Machine::new(Traits::default());
    machine.begin_turn();
    let call = Call::new("call", "bash").agent(0);
    let _ = machine.session.record(call, || {
        machine.write("a", "new a");
        let error = Some(ErrorKind::OutOfMemory);
        machine.sim.set_read_error(&place("a"), error);
    });
    machine.sim.set_read_error(&place("a"), None);
    let undo = Undo::last_turn().on_conflict(crate::OnConflict::Overwrite);
    assert_eq!(machine.session.undo(undo).unwrap().unprotected, []);
    assert_eq!(machine.read("a").unwrap(), "old a");
}

fn like_apfs() -> Machine {
    Machine::new(Traits {
        backdates_birth: true,
        ..Traits::default()
    })
}

#[test]
fn what_a_turn_unpacks_goes_and_an_older_file_that_looks_the_same_stays() {
    let machine = like_apfs();
    machine.begin_turn();
    machine.call(|| machine.write("a", "first a"));
    machine.unpack("build/only");
    machine.begin_turn();
    machine.call(|| {
        for path in ["new", "a", "build/staged"] {
            machine.unpack(path);
        }
    });
    machine.call(|| {
        machine.rename("build/staged", "staged");
        machine.rename("build/only", "only");
    });
    assert_eq!(machine.undo().conflicts, []);
    let texts = ["new", "staged", "a", "only"].map(|path| machine.read(path).unwrap_or_default());
    assert_eq!(texts, ["", "", "first a", "unpacked as build/only"]);
}

/// Moves `build/only` into view in a call, and checks that an undo keeps it.
#[track_caller]
fn assert_only_copy_stays(machine: &Machine) {
    machine.call(|| machine.rename("build/only", "only"));
    machine.undo();
    assert_eq!(machine.read("only").unwrap(), "unpacked as build/only");
}

#[test]
fn an_only_copy_stays_where_an_old_file_has_a_high_number() {
    let machine = like_apfs();
    machine.unpack("build/only");
    machine.sim.set_inode_number(&place("build/only"), 1 << 40);
    machine.begin_turn();
    assert_only_copy_stays(&machine);
}

#[test]
fn an_only_copy_stays_where_inode_numbers_are_reused() {
    for gaps in 0..12 {
        let machine = like_apfs();
        machine.sim.reuse_inode_numbers();
        machine.begin_turn();
        let names = || (0..gaps).map(|gap| format!("build/{gap}"));
        names().for_each(|name| machine.write(&name, ""));
        machine.unpack("build/only");
        names().for_each(|name| machine.disk.discard(&place(&name)).unwrap());
        machine.begin_turn();
        assert_only_copy_stays(&machine);
    }
}

#[test]
fn an_only_copy_stays_after_it_was_restored_from_a_backup_with_the_store() {
    let machine = like_apfs();
    machine.begin_turn();
    machine.call(|| machine.write("a", "new a"));
    let mark = machine.session.store().join("birth.mark");
    let bytes = machine.disk.read(&mark, 100).unwrap().unwrap();
    machine.disk.overwrite(&mark, &bytes).unwrap();
    machine.unpack("build/only");
    assert_only_copy_stays(&machine);
}

#[test]
fn a_file_that_is_dated_back_and_renamed_is_renamed_back() {
    let machine = like_apfs();
    let inode = || machine.disk.stat(&place("a")).unwrap().unwrap().inode;
    let original = inode();
    machine.begin_turn();
    machine.call(|| {
        let file = machine.disk.open(&place("a"), Access::Update).unwrap();
        file.set_modified(Nanos(1_000_000_007)).unwrap();
        machine.rename("a", "z");
    });
    machine.undo();
    assert_eq!((inode(), machine.read("z")), (original, None));
}

#[test]
fn evicting_and_fetching_are_nobodys_changes_and_nothing_is_downloaded() {
    for (evicted, fetched) in [("a", "d"), ("d", "a")] {
        let machine = Machine::new(Traits::default());
        machine.sim.evict(&place(fetched));
        for _ in 0..3 {
            machine.begin_turn();
        }
        assert!(machine.is_placeholder(fetched));
        let changed = machine.call(|| {
            machine.sim.evict(&place(evicted));
            machine.disk.open(&place(fetched), Access::Read).unwrap();
            machine.write("new", "new");
        });
        assert_eq!(changed, ["new"]);
        let outcome = machine.undo();
        assert!(
            outcome.files.len() == 1 && outcome.unprotected.is_empty() && outcome.left.is_empty(),
            "{outcome:?}"
        );
        assert!(machine.is_placeholder(evicted) && !machine.is_placeholder(fetched));
        assert_eq!(
            ["a", "d/b"].map(|path| machine.read(path).unwrap()),
            ["old a", "old b"]
        );
    }
}

#[test]
fn an_undo_waits_for_a_file_that_has_been_evicted_since() {
    let machine = Machine::new(Traits::default());
    machine.begin_turn();
    machine.call(|| machine.write("a", "new a"));
    machine.sim.evict(&place("a"));
    assert!(machine.undo().conflicts[0].reason.contains("download it"));
    assert!(machine.is_placeholder("a"));
    assert_eq!(machine.read("a").unwrap(), "new a");
    machine.undo();
    assert_eq!(machine.read("a").unwrap(), "old a");
}

#[test]
fn a_placeholder_that_a_call_changes_is_named_and_its_copy_is_kept() {
    let machine = Machine::new(Traits::default());
    machine.sim.evict(&place("a"));
    machine.begin_turn();
    machine.call(|| {
        machine.write("a.bak", &machine.read("a").unwrap());
        machine.write("a", "the agent's a");
    });
    assert!(machine.undo().unprotected[0].reason.contains("cloud"));
    assert_eq!(machine.read("a.bak").unwrap(), "old a");
    assert_eq!(machine.read("a").unwrap(), "the agent's a");
}

#[test]
fn a_folders_attribute_is_taken_back_although_its_old_ones_were_cached() {
    let machine = Machine::new(Traits::default());
    let folder = machine.disk.open(&place("d"), Access::Read).unwrap();
    let tags = "com.apple.metadata:_kMDItemUserTags";
    folder.set_attribute(tags, Some(b"red")).unwrap();
    for _ in 0..3 {
        machine.begin_turn();
    }
    machine.call(|| folder.set_attribute(tags, None).unwrap());
    machine.undo();
    assert_eq!(folder.attributes().unwrap().value(tags).unwrap(), b"red");
}
