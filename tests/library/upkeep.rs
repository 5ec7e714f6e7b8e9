//! What sessions cost on disk, and removing them.

use std::fs;
use std::time::{Duration, SystemTime};

use turnback::{Collected, Doctor, ErrorKind, Gc, SessionInfo};

use crate::support::{Sandbox, undo};

fn info(sandbox: &Sandbox, id: &str) -> SessionInfo {
    sandbox
        .home()
        .sessions()
        .unwrap()
        .into_iter()
        .find(|session| session.session == id)
        .unwrap()
}

fn removed(collected: turnback::Result<Collected>) -> Vec<String> {
    collected
        .unwrap()
        .removed
        .into_iter()
        .map(|session| session.session)
        .collect()
}

#[test]
fn sessions_share_their_snapshot_and_outlive_each_other() {
    let sandbox = Sandbox::repository("noise 1000000 >noise");
    let first = sandbox.open_as("first");
    let second = sandbox.open_as("second");
    let before = sandbox.listing();
    first.prepare().unwrap();
    sandbox.turn(&second, "rm noise");
    assert!(
        info(&sandbox, "second").bytes > 1_000_000 && info(&sandbox, "second").own_bytes < 10_000
    );
    assert_eq!(
        sandbox
            .home()
            .remove(&info(&sandbox, "first"))
            .unwrap_err()
            .kind(),
        ErrorKind::Busy
    );
    drop(first);
    sandbox.home().remove(&info(&sandbox, "first")).unwrap();
    undo(&sandbox.open_as("second"));
    assert_eq!(sandbox.listing(), before);
}

#[test]
fn a_next_session_knows_the_index_whatever_became_of_the_last_ones_record() {
    let damage = "for pack in ../home/sessions/*/*/1.pack; do noise 9000 >$pack; done";
    for meanwhile in ["true", "echo staged >a; git add a", damage] {
        let sandbox = Sandbox::repository("");
        sandbox.turn(&sandbox.open_as("first"), "true");
        sandbox.sh(meanwhile);
        let staged = sandbox.sh("git ls-files --stage");
        let session = sandbox.open();
        session.begin_turn("look").unwrap();
        sandbox.home().remove(&info(&sandbox, "first")).unwrap();
        sandbox.turn(&session, "git rm -qf --cached a");
        let undo = turnback::Undo::last_turn().git(turnback::GitChoice::Undo);
        crate::support::done(session.undo(undo));
        assert_eq!(sandbox.sh("git ls-files --stage"), staged, "{meanwhile}");
    }
}

#[test]
fn a_small_edit_to_a_large_file_stores_about_the_edit() {
    let sandbox = Sandbox::repository("noise 8000000 >large; git add large");
    let session = sandbox.open();
    session.prepare().unwrap();
    let before = info(&sandbox, "chat").bytes;
    sandbox.turn(
        &session,
        "(echo inserted; cat large) >../outside/large; cat ../outside/large >large",
    );
    assert!(info(&sandbox, "chat").bytes - before < 600_000);
}

#[test]
fn gc_takes_the_oldest_idle_sessions_first_and_never_one_in_use() {
    let sandbox = Sandbox::repository("");
    let mut in_use = Vec::new();
    for (id, days) in [("live", 50), ("old", 40), ("middling", 20), ("recent", 2)] {
        let session = sandbox.open_as(id);
        sandbox.turn(&session, "noise 100000 >n; ");
        sandbox.call(&session, "rm n");
        in_use.push((session, days));
    }
    for (session, days) in &in_use {
        let log = fs::File::open(session.store().join("log.zst")).unwrap();
        log.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400))
            .unwrap();
    }
    in_use.truncate(1);
    let home = sandbox.home();
    assert_eq!(removed(home.gc(Gc::new().dry_run(true))), ["old"]);
    assert_eq!(
        removed(home.gc(Gc::new().max_store_bytes(250_000))),
        ["old", "middling"]
    );
    let last = home.gc(Gc::new().max_store_bytes(1)).unwrap();
    assert_eq!((last.removed.len(), last.warnings.len()), (1, 1));
    assert_eq!(home.sessions().unwrap()[0].session, "live");
}

#[test]
fn a_session_past_the_budget_is_warned_of() {
    let sandbox =
        Sandbox::repository("mkdir ../home; echo 'max_store_bytes = 10' >../home/config.toml");
    assert!(sandbox.open().begin_turn("work").unwrap().warnings[0].contains("max_store_bytes"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix modes")]
fn the_store_is_for_its_owner_alone() {
    let sandbox = Sandbox::repository("");
    sandbox.turn(&sandbox.open(), "rm a");
    let modes = crate::support::listing(&sandbox.top)
        .into_iter()
        .filter(|(path, _)| path.starts_with("home"));
    let modes = modes
        .map(|(_, (kind, _))| kind)
        .collect::<std::collections::BTreeSet<_>>();
    assert_eq!(Vec::from_iter(modes), ["file 600", "folder 700"]);
}

fn store_holds(sandbox: &Sandbox, bytes: &[u8]) -> bool {
    let stored = crate::support::listing(&sandbox.top.join("home"));
    let holds = |text: &[u8]| text.windows(bytes.len()).any(|window| window == bytes);
    // Noise is stored as it is, unless it shares a bundle with enough that does compress.
    let unpacked = |from: &[u8]| {
        let length = zstd::zstd_safe::find_frame_compressed_size(from).ok()?;
        zstd::decode_all(&from[..length]).ok()
    };
    stored.values().any(|(_, file)| {
        let starts = (0..file.len()).filter(|&at| file[at..].starts_with(b"\x28\xb5\x2f\xfd"));
        holds(file)
            || starts
                .filter_map(|at| unpacked(&file[at..]))
                .any(|frame| holds(&frame))
    })
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn a_removed_session_takes_its_files_out_of_the_packs_that_it_lent() {
    // So many files are stored in bundles, and the long ones in chunks.
    let sandbox =
        Sandbox::repository("mkdir many; for n in $(seq 1200); do echo $n >many/$n; done");
    let noise = |seed: &[u8], length| {
        let mut bytes = vec![0; length];
        blake3::Hasher::new()
            .update(seed)
            .finalize_xof()
            .fill(&mut bytes);
        bytes
    };
    let secrets = [noise(b"short", 4096), noise(b"long", 600_000)];
    for (name, bytes) in ["many/z", "long"].iter().zip(&secrets) {
        std::fs::write(sandbox.root.join(name), bytes).unwrap();
    }
    std::fs::write(sandbox.root.join("kept"), noise(b"kept", 600_000)).unwrap();
    let holds_secrets = || {
        secrets
            .each_ref()
            .map(|secret| store_holds(&sandbox, &secret[2000..2064]))
    };
    sandbox.open_as("lender").prepare().unwrap();
    sandbox.sh("rm many/z long");
    let before = sandbox.listing();
    let session = sandbox.open();
    sandbox.turn(&session, "rm -r many kept");
    assert_eq!(holds_secrets(), [true, true]);

    let sessions = sandbox.home().sessions().unwrap();
    let lender = sessions.iter().find(|info| info.session == "lender");
    sandbox.home().remove(lender.unwrap()).unwrap();
    assert_eq!(holds_secrets(), [false, false]);
    crate::support::undo(&session);
    crate::support::assert_same(&sandbox.listing(), &before);

    // The purged pack is still lent, and nobody relies on what it has lost.
    sandbox.open_as("next").prepare().unwrap();
    let sessions = sandbox.home().sessions().unwrap();
    assert!(
        sessions
            .iter()
            .all(|info| info.bytes - info.own_bytes > 600_000)
    );
    std::fs::write(sandbox.root.join("long"), &secrets[1]).unwrap();
    sandbox.turn(&session, "rm long");
    crate::support::undo(&sandbox.open());
    assert_eq!(sandbox.listing()["long"].1, secrets[1]);
}

/// A repository with a shared file and one of its own, and the worktree `../w` on another branch.
/// The session `lender` has recorded the first. Also returns some bytes of its own file.
fn lender_and_worktree() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::repository(
        "mkdir d e; noise 1000000 >d/shared; echo e >e/e; commit; git worktree add -q ../w
         (cd ../w; echo other >other; commit); noise 5000 >own; commit",
    );
    sandbox.open_as("lender").prepare().unwrap();
    let own = fs::read(sandbox.root.join("own")).unwrap();
    (sandbox, own[2000..2064].to_vec())
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn worktrees_share_a_snapshot_and_outlive_each_other() {
    for by_gc in [false, true] {
        let (mut sandbox, own) = lender_and_worktree();
        let home = sandbox.home();
        let alone = home.gc(Gc::new()).unwrap().kept_bytes;
        sandbox.root = sandbox.top.join("w");
        let before = sandbox.listing();
        let session = sandbox.open();
        sandbox.turn(&session, "rm d/shared other");
        assert!(home.gc(Gc::new()).unwrap().kept_bytes < alone + alone / 10);
        assert!(store_holds(&sandbox, &own));

        if by_gc {
            assert_eq!(removed(home.gc(Gc::new().max_store_bytes(0))), ["lender"]);
        } else {
            home.remove(&info(&sandbox, "lender")).unwrap();
        }
        assert!(!store_holds(&sandbox, &own));
        undo(&session);
        crate::support::assert_same(&sandbox.listing(), &before);

        // A session lends even after its worktree is gone.
        sandbox.root = sandbox.top.join("project");
        sandbox.sh("git worktree remove --force ../w");
        sandbox.open_as("next").prepare().unwrap();
        assert!(info(&sandbox, "next").own_bytes < alone / 10);
    }
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn a_turn_that_enters_a_worktree_shares_the_snapshot() {
    for in_steps in [false, true] {
        let (sandbox, own) = lender_and_worktree();
        sandbox.sh("rm own");
        let shared = sandbox.top.join("w/d/shared");
        let before = fs::read(&shared).unwrap();
        let options = sandbox.options().snapshot_in_steps(in_steps);
        let session = options.open(&sandbox.root, "chat").unwrap();
        session.begin_turn("edit there").unwrap();
        let call = turnback::Call::new("c", "edit").path(shared.to_str().unwrap());
        session.begin_call(call).unwrap();
        fs::write(&shared, "edited").unwrap();
        session.end_call("c").unwrap();
        let home = sandbox.home();
        assert_eq!(home.sessions().unwrap().len(), 3);
        assert!(home.gc(Gc::new()).unwrap().kept_bytes < 1_100_000);

        home.remove(&info(&sandbox, "lender")).unwrap();
        assert!(!store_holds(&sandbox, &own));
        undo(&session);
        assert_eq!(fs::read(&shared).unwrap(), before);
    }
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn a_removal_spares_what_a_running_call_has_saved() {
    let (mut sandbox, _) = lender_and_worktree();
    let before = fs::read(sandbox.root.join("own")).unwrap();
    let copy = sandbox.top.join("outside/copy");
    fs::write(&copy, &before).unwrap();
    sandbox.root = sandbox.top.join("w");
    let options = sandbox.options().protect(true);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("remove the copy").unwrap();

    // The copy's bytes are in the lender's pack already, so the call stores none.
    let recorded = session.record(turnback::Call::edit(&copy), || {
        fs::remove_file(&copy).unwrap();
        sandbox.home().remove(&info(&sandbox, "lender"))
    });
    recorded.capture.unwrap();
    undo(&session);
    assert_eq!(fs::read(&copy).unwrap(), before);
    let error = recorded.value.unwrap_err();
    assert!(error.to_string().contains("may still be in"), "{error}");
}

#[test]
fn a_removal_names_a_damaged_session_that_still_holds_its_files() {
    for by_gc in [false, true] {
        let (mut sandbox, _) = lender_and_worktree();
        sandbox.root = sandbox.top.join("w");
        let session = sandbox.open();
        session.prepare().unwrap();
        let store = session.store();
        fs::write(store.join("log.zst"), [7; 4096]).unwrap();
        let home = sandbox.home();
        let told = if by_gc {
            let collected = home.gc(Gc::new().max_store_bytes(0)).unwrap();
            collected.warnings.join("\n")
        } else {
            let error = home.remove(&info(&sandbox, "lender")).unwrap_err();
            error.to_string()
        };
        let name = store.file_name().unwrap().to_str().unwrap();
        assert!(told.contains(name), "{told}");
        // The daily collection tries again.
        let notes = fs::read_dir(sandbox.top.join("home/workspaces")).unwrap();
        let mut notes = notes.map(|note| note.unwrap().path());
        assert!(notes.any(|note| note.extension().is_some_and(|end| end == "purge")));
    }
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn a_repair_keeps_no_copy_of_another_sessions_files() {
    let (mut sandbox, own) = lender_and_worktree();
    sandbox.root = sandbox.top.join("w");
    let session = sandbox.open();
    sandbox.turn(&session, "echo one >other");
    let log = session.store().join("log.zst");
    let damage_at = usize::try_from(fs::metadata(&log).unwrap().len()).unwrap() + 20;
    sandbox.turn(&session, "echo two >other");
    sandbox.turn(&session, "echo three >other");
    drop(session);
    let mut bytes = fs::read(&log).unwrap();
    bytes[damage_at] ^= 0xff;
    fs::write(&log, bytes).unwrap();
    let session = sandbox.open();
    session.doctor(Doctor::new().fix(true)).unwrap();
    let mut files = fs::read_dir(session.store()).unwrap().flatten();
    assert!(files.any(|file| file.file_name().to_string_lossy().starts_with("backup-")));

    sandbox.home().remove(&info(&sandbox, "lender")).unwrap();
    assert!(!store_holds(&sandbox, &own));
}

#[test]
fn a_home_in_a_worktree_is_not_staged() {
    for setup in ["", "mkdir store; echo other >store/.gitignore; commit"] {
        let sandbox = Sandbox::repository(setup);
        let home = turnback::Home::at(sandbox.root.join("store"));
        let session = turnback::Options::new()
            .home(home)
            .open(&sandbox.root, "chat");
        sandbox.turn(&session.unwrap(), "true");
        let staged = sandbox.sh("git add -A; git diff --cached --name-only");
        assert!(
            !staged.contains("sessions") && (staged.is_empty() || !setup.is_empty()),
            "{staged}"
        );
    }
}

#[test]
fn the_ignore_file_of_an_earlier_release_gains_the_new_names() {
    let sandbox = Sandbox::repository("");
    sandbox.sh(
        "mkdir -p store/conversations; echo chat >store/conversations/one
         printf '/.gitignore\\n/sessions/\\n/workspaces/\\n' >store/.gitignore",
    );
    let home = turnback::Home::at(sandbox.root.join("store"));
    let options = turnback::Options::new().home(home);
    sandbox.turn(&options.open(&sandbox.root, "chat").unwrap(), "true");
    assert_eq!(sandbox.sh("git status --short"), "");
}

#[test]
fn history_follows_a_renamed_root() {
    let mut sandbox = Sandbox::repository("");
    let before = sandbox.listing();
    let stale = sandbox.open();
    sandbox.turn(&stale, "rm a");
    sandbox.sh("mv ../project ../renamed");
    sandbox.root = sandbox.top.join("renamed");

    let session = sandbox
        .options()
        .open_latest(sandbox.root.join("src"))
        .unwrap();
    assert_eq!((session.id(), session.root()), ("chat", &*sandbox.root));
    let listed = sandbox.home().sessions().unwrap();
    assert_eq!(
        listed.iter().map(|info| &*info.root).collect::<Vec<_>>(),
        [sandbox.root.to_str().unwrap()]
    );
    let told = stale.begin_turn("lost").unwrap().notices;
    assert_eq!(told[0].kind, turnback::NoticeKind::RootMissing);
    crate::support::undo(&session);
    crate::support::assert_same(&sandbox.listing(), &before);
}
