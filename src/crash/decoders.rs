//! Arbitrary bytes for each decoder of stored files. None may panic or lead to a write outside the
//! root, other than at a path that a call has named.
//!
//! Each input is tried as it is, and again under a valid checksum, which a fuzzer would never
//! guess.

use std::sync::Arc;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use super::files::{Edit, Name, read_all};
use super::history::{Action, Step};
use super::rig::Rig;
use super::setup::{MAIN, ROOT, WORK, home, open};
use crate::apply::{journal, prepared};
use crate::disk::sim::Sim;
use crate::disk::sim::Traits;
use crate::disk::{Disk, locked};
use crate::log::event::{Baseline, Body};
use crate::log::{self, Log, frame};
use crate::model::{Entry, Joint, ObjectId, Offset, RelPath, bytes};
use crate::scan::{baseline, stat_cache};
use crate::store::{Extent, Store};
use crate::{Diff, Doctor, OnConflict, Redo, Session, Undo};

/// A disk with a protected session of one turn, whose call has named a folder outside the root. A
/// link in the workspace leads outside too.
fn recorded() -> Sim {
    static RECORDED: LazyLock<Mutex<Sim>> = LazyLock::new(|| {
        let act = |action| Step::Act(false, action);
        let link = Step::Edit(Edit::Link(Name("n")));
        let write = Step::Edit(Edit::Write(Name("d/a"), 4));
        let steps = [
            Step::Protect,
            link,
            act(Action::BeginTurn),
            act(Action::BeginCall),
            write,
            Step::Edit(Edit::Outside(Some(1))),
            act(Action::EndCall),
        ];
        let rig = Rig::new(Traits::default(), Arc::default()).after(&steps);
        Mutex::new(rig.expect("a history without faults passes").sim.fork())
    });
    locked(&RECORDED).fork()
}

fn store_folder(sim: &Sim) -> PathBuf {
    home(&sim.bystander()).session_folder(Path::new(ROOT), MAIN)
}

fn stored(name: &str) -> Vec<u8> {
    let sim = recorded();
    <dyn Disk>::read(&sim.bystander(), &store_folder(&sim).join(name), u64::MAX)
        .ok()
        .flatten()
        .unwrap_or_default()
}

fn with_stored(name: &str, bytes: &[u8]) -> Sim {
    let sim = recorded();
    <dyn Disk>::overwrite(&sim.bystander(), &store_folder(&sim).join(name), bytes)
        .expect("the disk is sound");
    sim
}

fn write_in_root(disk: &dyn Disk, path: &str, bytes: &[u8]) -> std::io::Result<()> {
    let file = Path::new(ROOT).join(path);
    disk.make_folders(file.parent().unwrap_or(&file))?;
    disk.overwrite(&file, bytes)
}

/// Runs `work` on the session, and then checks what it must never write.
fn confined(sim: &Sim, work: impl FnOnce(Session)) {
    let forbidden = || {
        let mut files = read_all(&sim.bystander(), Path::new(WORK)).expect("the disk is sound");
        let inside = |path: &RelPath| {
            path.names().next() == Some(b"project") && path.names().all(|name| name != b".git")
        };
        let named = RelPath::ROOT.join(b"beyond/n");
        files.retain(|path, _| !inside(path) && !named.covers(path));
        files
    };
    let before = forbidden();
    let process = sim.spawn();
    let _ = open(&process, MAIN).map(work);
    assert_eq!(
        forbidden(),
        before,
        "a write went into a .git, or outside the root where no call had named it"
    );
}

/// The bytes as a command line, as each file that it runs or writes, and as its output.
pub fn shell(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    crate::shell::verdict_of_output(&text);
    crate::shell::without_file_text(&text, crate::shell::Dialect::Bash);
    crate::shell::WrittenInOutput::parse(&text).names(&text, true);
    let sim = recorded();
    let disk = sim.bystander();
    let shell = crate::shell::Shell::new(&disk, std::path::Path::new(ROOT), &|_| None);
    crate::shell::Script::parse(&text).targets(shell.clone());
    let powershell = crate::shell::Script::parse_as(&text, crate::shell::Dialect::PowerShell);
    powershell.targets(shell.clone());
    powershell.foresee(shell.clone(), &|_| None);
    for command in [&text, "python a; make; npm test; patch -i a"] {
        crate::shell::Script::parse(command).foresee(shell.clone(), &|_| Some(text.to_string()));
    }
    confined(&sim, |session| {
        let arguments = crate::Json::of(&serde_json::json!({"command": text})).expect("it is JSON");
        let call = crate::Call::new("fuzzed", "bash")
            .kind(crate::ToolKind::Shell)
            .arguments(arguments);
        let _ = (session.record(call, || ()), session.turns());
    });
    written_files(bytes);
}

/// The bytes as files that turnback looks into: a text to compare and to merge, the settings, and
/// the parts of two databases.
fn written_files(bytes: &[u8]) {
    const FILES: [&str; 8] = [
        "a",
        ".turnback.toml",
        "app.db",
        "app.db-wal",
        "pg/postmaster.pid",
        "pg/PG_VERSION",
        "pg/global/1",
        "pg/base/1",
    ];
    let sim = recorded();
    let write = |path, bytes: &[u8]| {
        write_in_root(&sim.bystander(), path, bytes).expect("the disk is sound");
    };
    confined(&sim, |session| {
        let _ = session.record(crate::Call::new("writes", "bash"), || {
            for path in FILES {
                write(path, bytes);
            }
        });
        write("a", &[bytes, b"\nlater\n"].concat());
        let _ = (
            session.diff(Diff::last_turn()),
            session.diff(Diff::last_turn().binary(true)),
            session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)),
        );
    });
}

/// The bytes as one of git's files, which a call has changed. The first byte says which.
pub fn git(bytes: &[u8]) {
    const FILES: [&str; 17] = [
        "HEAD",
        "index",
        "packed-refs",
        "logs/HEAD",
        "logs/refs/stash",
        "refs/heads/main",
        "config",
        "config.worktree",
        "logs/refs/heads/main",
        "info/sparse-checkout",
        "hooks/pre-commit",
        "MERGE_HEAD",
        "commondir",
        "reftable/tables.list",
        "worktrees/w/HEAD",
        "worktrees/w/gitdir",
        "worktrees/w/locked",
    ];
    let Some((choice, text)) = bytes.split_first() else {
        return;
    };
    if choice & 0x80 != 0 {
        return reftable(text);
    }
    let sim = recorded();
    let disk: &dyn Disk = &sim.bystander();
    let commit = |stamp| Edit::Git(super::git::Git::Commit).apply(disk, Path::new(ROOT), stamp);
    commit(20).expect("the disk is sound");
    let session = open(&sim.spawn(), MAIN).expect("the session opens");
    let _ = session.record(crate::Call::new("fuzzed", "bash"), || {
        let name = FILES[usize::from(*choice) % FILES.len()];
        commit(21)?;
        if name.starts_with("worktrees/") {
            Edit::Git(super::git::Git::AddWorktree).apply(disk, Path::new(ROOT), 22)?;
        }
        write_in_root(disk, &format!("g/.git/{name}"), text)
    });
    let _ = (
        session.turns(),
        session.undo(Undo::last_turn().git(crate::GitChoice::Undo)),
    );
}

/// The bytes as the newest table of refs, which a call has added.
fn reftable(table: &[u8]) {
    let sim = recorded();
    let disk: &dyn Disk = &sim.bystander();
    let git = |command, stamp| Edit::Git(command).apply(disk, Path::new(ROOT), stamp);
    git(super::git::Git::ToReftable, 20).expect("the disk is sound");
    let session = open(&sim.spawn(), MAIN).expect("the session opens");
    let _ = session.record(crate::Call::new("fuzzed", "bash"), || {
        git(super::git::Git::Commit, 21)?;
        let list = Path::new(ROOT)
            .join("g/.git")
            .join(crate::git::reftable::LIST);
        let names = disk.read(&list, u64::MAX)?.unwrap_or_default();
        disk.overwrite(&list.with_file_name("fuzzed.ref"), table)?;
        disk.overwrite(&list, &[&names[..], b"fuzzed.ref\n"].concat())
    });
    let _ = (
        session.turns(),
        session.undo(Undo::last_turn().git(crate::GitChoice::Undo)),
    );
}

/// Uses the session in every way that reads the store. Errors are fine.
fn exercise(sim: &Sim) {
    confined(sim, |session| {
        let _ = (
            session.status(),
            session.surface(),
            session.turns(),
            session.resumable(),
            session.versions("d"),
        );
        let _ = (
            session.diff(Diff::last_turn()),
            session.doctor(Doctor::new()),
        );
        let _ = session.undo(
            Undo::last_turn()
                .on_conflict(OnConflict::Overwrite)
                .keep_jobs(true)
                .force(true),
        );
        let _ = (
            session.redo(Redo::new()),
            session.begin_turn("more"),
            session.doctor(Doctor::new().fix(true)),
        );
    });
}

/// Gives a decoder of requests a session on the simulated disk, which must still open afterwards.
pub fn with_session(work: impl FnOnce(Session)) {
    let sim = recorded();
    confined(&sim, work);
    let report = open(&sim.spawn(), MAIN).and_then(|session| session.doctor(Doctor::new()));
    assert!(
        report
            .as_ref()
            .is_ok_and(|report| report.problems.is_empty()),
        "{report:?}"
    );
}

/// `bytes` as a leftover journal, as the JSON in one, and as the events that are prepared beside it.
pub fn journal(bytes: &[u8]) {
    let joint = Joint {
        id: "joint".into(),
        roots: Vec::new(),
    };
    let events = bytes::add_checksum(prepared::MAGIC, &[b"joint\n", bytes, b"\n"].concat());
    let sim = with_stored(prepared::FILE, &events);
    prepared::read(&sim.bystander(), &store_folder(&sim), &joint).expect("the disk is sound");
    exercise(&with_stored(journal::FILE, bytes));
    exercise(&with_stored(
        journal::FILE,
        &bytes::add_checksum(journal::MAGIC, bytes),
    ));
}

/// `bytes` as the end of a log, as the lines of its last frame, and as the cache of its fold.
pub fn log(bytes: &[u8]) {
    let log = stored(log::FILE);
    let (frame, _) = frame::encode(bytes, Offset(log.len() as u64), Offset::START)
        .expect("any bytes can be compressed");
    for tail in [bytes, &frame] {
        exercise(&with_stored(log::FILE, &[&log, tail].concat()));
    }
    exercise(&with_stored(log::CACHE, bytes));
}

/// `bytes` as a pack, sealed or not, and as a segment of the baseline in one.
pub fn pack(bytes: &[u8]) {
    let sim = with_stored("0.pack", bytes);
    for sealed in [false, true] {
        let extent = Extent {
            pack: 0,
            length: bytes.len() as u64,
            sealed,
        };
        let store = Store::open(
            home(&sim.spawn()).shared_disk(),
            &store_folder(&sim),
            &[extent],
        );
        for id in bytes
            .windows(32)
            .step_by(4)
            .take(64)
            .filter_map(|name| name.try_into().ok().map(ObjectId))
        {
            let object = store.read(&id, 1 << 20).expect("the disk is sound");
            assert!(
                object.is_none_or(|object| ObjectId::of(&object) == id),
                "an object does not match its name"
            );
        }
    }
    exercise(&sim);
    let sim = recorded();
    let disk = home(&sim.spawn()).shared_disk();
    let folder = store_folder(&sim);
    let plant = || {
        let mut log = Log::open(disk.clone(), &folder, crate::disk::Access::Update)?;
        log.catch_up(|_| {})?;
        let mut store = Store::open(disk.clone(), &folder, &log.state().store.packs);
        let tree = store.put(&store.put(bytes)?.0)?;
        store.finish_batch(false)?;
        let planted = Baseline {
            partial: false,
            tree,
            root: Entry::Absent,
            files: 0,
            bytes: 0,
            packs: store.extents(),
        };
        log.stage(Body::Baseline(planted.clone()))?;
        log.write_staged()?;
        baseline::load(&*disk, &store, &planted)
    };
    if plant().expect("the disk is sound").is_some() {
        exercise(&sim);
    }
}

/// `bytes` as a stat cache, as the records of one, and as the store's other hints. Whatever they
/// hold, an edit is still seen.
pub fn stat_cache(bytes: &[u8]) {
    for (name, hint) in [
        (stat_cache::FILE, bytes),
        (
            stat_cache::FILE,
            &[&stored(stat_cache::FILE), bytes].concat(),
        ),
        ("git.cache", &bytes::add_checksum(*b"tbgit\0\0\0", bytes)),
        ("came-from", bytes),
    ] {
        let sim = with_stored(name, hint);
        let session = open(&sim.spawn(), MAIN).expect("a cache is not read on opening");
        assert_eq!(session.first_root(), None);
        let edit = || Edit::Write(Name("a"), 3).apply(&sim.bystander(), Path::new(ROOT), 7);
        match session
            .record(crate::Call::new("edit", "bash"), edit)
            .capture
        {
            Ok(ended) => assert_eq!(ended.changed, ["a"]),
            Err(error) => assert_eq!(error.kind(), crate::ErrorKind::NewerFormat, "{error}"),
        }
    }
}

/// Valid inputs for each decoder, by the name of its fuzz target.
#[cfg(test)]
pub fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let sim = recorded();
    let session = open(&sim.spawn(), MAIN).expect("the session opens");
    let first = session.status().expect("the session opens").event_count;
    let written = session
        .events()
        .expect("the session opens")
        .into_iter()
        .find(|event| event.kind == "workspace/change");
    let written: serde_json::Value = written
        .expect("the turn changed a file")
        .data
        .to()
        .expect("it is JSON");
    let change = &written["changes"][0];
    let step = serde_json::json!({"path": change["path"], "old": change["before"], "new": change["after"]});
    // Were this area to count, rolling it back would make a file outside the root.
    let removal = serde_json::json!({"path": "b", "old": change["before"], "new": "absent"});
    let areas = serde_json::json!([{"base": "/work/outside", "steps": [removal]}]);
    let journal = serde_json::json!({"seq": first, "event": "surface/rewind", "nonce": 1, "steps": [step], "areas": areas});
    session
        .undo(Undo::last_turn())
        .and_then(|_| session.redo(Redo::new()))
        .expect("the disk is sound");
    let call = crate::Call::new("again", "bash").path("/work/beyond/n/a");
    session
        .record(call, || {
            Edit::Outside(Some(2)).apply(&sim.bystander(), Path::new(ROOT), 8)
        })
        .capture
        .expect("the disk is sound");
    let events = session
        .events()
        .expect("the session opens")
        .split_off(first as usize);
    let lines = events
        .iter()
        .map(|event| serde_json::to_string(event).expect("it is JSON") + "\n");
    let log = home(&sim.spawn())
        .peek(&store_folder(&sim))
        .expect("the session opens");
    let store = Store::open(
        home(&sim.spawn()).shared_disk(),
        &store_folder(&sim),
        &log.state().store.packs,
    );
    let read = |id| {
        store
            .read(&id, u64::MAX)
            .ok()
            .flatten()
            .expect("the baseline is there")
    };
    let segments = read(
        log.state()
            .files
            .baseline
            .as_ref()
            .expect("there is a baseline")
            .tree,
    );
    vec![
        ("journal", journal.to_string().into_bytes()),
        ("log", lines.collect::<String>().into_bytes()),
        ("pack", stored("0.pack")),
        (
            "pack",
            read(ObjectId(segments.try_into().expect("there is one segment"))),
        ),
        ("stat_cache", stored(stat_cache::FILE)),
    ]
}
