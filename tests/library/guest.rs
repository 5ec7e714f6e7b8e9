//! The library leaves its host's locks alone, holds few descriptors, and works after a fork.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FlockOperation, fcntl_lock};
use turnback::{Call, OnConflict, PathNoteKind, Undo};

use crate::support::{Sandbox, assert_same, paths, redo, undo};

/// Whether this process has a POSIX lock on the file, by the kernel's account of the descriptor.
fn is_locked(file: &File) -> bool {
    let number = std::os::fd::AsRawFd::as_raw_fd(file);
    let account = fs::read_to_string(format!("/proc/self/fdinfo/{number}"));
    account.unwrap().contains("POSIX")
}

#[test]
fn no_operation_releases_a_lock_on_any_file() {
    let sandbox = Sandbox::repository(
        "echo 'rm a' >clean.sh; echo x >>.gitignore; echo 1 >x; echo 1 >one; ln one two
        head -c 900000 /dev/zero >long; printf 'SQLite format 3\\0' >data; echo 1 >data-wal
        touch .turnback.toml; mkdir -p ../home; touch ../home/config.toml",
    );
    // The lock on `one` is that on `two` as well.
    let names = sandbox.sh("find . ../home -type f ! -name a ! -name two");
    let lock = |name| {
        let file = File::open(sandbox.root.join(name)).unwrap();
        fcntl_lock(&file, FlockOperation::LockShared).unwrap();
        (name, file)
    };
    let files: Vec<_> = names.lines().map(lock).collect();
    let check = |step: &str| {
        for (name, file) in &files {
            assert!(is_locked(file), "{step} has released {name}");
        }
    };

    let session = sandbox.open();
    sandbox.turn(&session, "sh clean.sh");
    check("a turn");
    undo(&session);
    redo(&session);
    check("undo or redo");
    sandbox.turn(&session, "echo 2 | tee -a one long data-wal; rm x");
    check("a turn that changes locked files");
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert!(paths(&outcome.conflicts).contains(&"one"), "{outcome:?}");
    drop(session);
    check("a blocked undo");
}

#[test]
fn a_lock_that_is_taken_during_a_scan_is_kept() {
    let sandbox = Sandbox::repository("echo 1 >data");
    let session = sandbox.open();
    let path = sandbox.root.join("data");
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let file = File::options().write(true).open(&path).unwrap();
                fcntl_lock(&file, FlockOperation::LockExclusive).unwrap();
                file.set_len(2).unwrap();
                assert!(is_locked(&file));
            }
        });
        let turns = (0..20).try_for_each(|_| session.begin_turn("look").map(drop));
        is_done.store(true, Relaxed);
        turns.unwrap();
    });
}

#[test]
fn a_file_that_the_host_writes_or_has_locked_is_in_use() {
    for writes in [true, false] {
        let sandbox = Sandbox::repository("echo 1 >notes");
        let session = sandbox.open();
        sandbox.turn(&session, "echo 2 >notes");
        let path = sandbox.root.join("notes");
        let file = File::options().read(true).write(writes).open(path).unwrap();
        if !writes {
            fcntl_lock(&file, FlockOperation::LockShared).unwrap();
        }
        let request = Undo::last_turn().on_conflict(OnConflict::Overwrite);
        let conflicts = session.undo(request).unwrap().conflicts;
        assert_eq!(paths(&conflicts), ["notes"]);
        assert_eq!(conflicts[0].kind, PathNoteKind::InUse);
        assert_eq!(file.metadata().unwrap().nlink(), 1);
    }
}

/// Runs `work` in a forked child, and returns whether it passed. A child that hangs is ended.
#[expect(unsafe_code, reason = "these are system calls")]
fn passes_in_a_child(work: impl FnOnce()) -> bool {
    // SAFETY: The child never returns to the test harness, and the status outlives the wait.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(300);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = 0;
        libc::waitpid(child, &raw mut status, 0) == child && status == 0
    }
}

/// Runs a test again as the only one of its process, unless it is that already. Other tests' files
/// would be counted, and a forked child would keep them open.
fn alone(name: &str, test: fn()) {
    if std::env::var_os("TURNBACK_TEST_ALONE").is_some() {
        return test();
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("guest::{name}"), "--nocapture"])
        .env("TURNBACK_TEST_ALONE", "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(said.contains("ok. 1 passed"), "{said}");
}

#[test]
fn descriptors_grow_in_step_with_sessions() {
    alone("descriptors_grow_in_step_with_sessions", || {
        let sandbox = Sandbox::repository("echo 1 >notes");
        let mut sessions = Vec::new();
        let mut counts = Vec::new();
        for number in 0..50 {
            let session = sandbox.open_as(&format!("chat-{number}"));
            session.begin_turn("write").unwrap();
            let name = format!("file-{number}");
            let write = || fs::write(sandbox.root.join(&name), &name).unwrap();
            let recorded = session.record(Call::new("call", "write"), write);
            recorded.capture.unwrap();
            session.end_turn().unwrap();
            sessions.push(session);
            counts.push(fs::read_dir("/proc/self/fd").unwrap().count());
        }
        println!("{counts:?}");
        assert!(counts[49] < 500);
        assert!(counts[49] - counts[25] <= counts[25] - counts[1] + 8);
    });
}

#[test]
fn a_forked_child_can_open_a_session() {
    alone("a_forked_child_can_open_a_session", || {
        let sandbox = Sandbox::repository("for n in $(seq 300); do echo $n >file-$n; done");
        let mut inherited = Some(sandbox.open());
        let before = sandbox.listing();
        sandbox.turn(inherited.as_ref().unwrap(), "rm a");
        let holders = || sandbox.sh("find ../home -name 'holder-*'");
        let parents_holders = holders();

        assert!(passes_in_a_child(|| {
            let refusal = inherited.take().unwrap().begin_turn("go").unwrap_err();
            assert!(refusal.to_string().contains("fork"));
            for id in ["chat", "another"] {
                let session = sandbox.open_as(id);
                sandbox.turn(&session, "rm file-*");
                undo(&session);
            }
        }));
        assert_eq!(holders(), parents_holders);
        undo(&inherited.unwrap());
        assert_same(&sandbox.listing(), &before);
    });
}
