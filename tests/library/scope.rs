//! What is recorded, and what is said of the rest.

use std::collections::BTreeSet;
use std::fs;

use turnback::{Call, ErrorKind, Session};

use crate::support::{Sandbox, assert_same, paths, undo, written};

/// The files that `session` has recorded. It deletes them to find out.
pub fn recorded(sandbox: &Sandbox, session: &Session) -> BTreeSet<String> {
    session.begin_turn("delete everything").unwrap();
    sandbox
        .call(
            session,
            "find . -name .git -prune -o ! -type d -exec rm {} +",
        )
        .changed
        .into_iter()
        .collect()
}

/// Only the index says that these two are to be recorded.
const TRACKED_ONLY: &str = "mkdir -p build keep; echo build >.gitignore; echo 1 >build/k; head -c 2200000 /dev/zero >keep/large; git add -f .";

macro_rules! shapes {
    ($($name:ident: $before:expr, $after:expr;)*) => {$(
        #[test]
        fn $name() {
            let sandbox = Sandbox::empty();
            sandbox.sh(&format!("{}; {TRACKED_ONLY}; {}; echo 1 >build/loose", $before, $after));
            let wanted = [".gitignore", "build/k", "keep/large"].map(String::from);
            assert_eq!(recorded(&sandbox, &sandbox.open()), BTreeSet::from(wanted));
        }
    )*};
}

shapes! {
    no_commit_yet: "init", "true";
    sha256: "init --object-format=sha256", "commit";
    reftable: "init --ref-format=reftable", "commit";
    split_index: "init; git config core.splitIndex true", "commit; git update-index --split-index";
    index_version_4_without_a_checksum: "init; git config index.version 4; git config index.skipHash true", "commit";
    sparse_index: "init; mkdir gone; echo 1 >gone/f", "commit; git sparse-checkout set --sparse-index build keep";
    linked_worktree: "(cd ../outside; init; git commit -q --allow-empty -m 1; git worktree add -q ../project)", "commit";
}

#[test]
fn a_submodule_has_its_own_index_and_rules() {
    let sandbox = Sandbox::repository(&format!(
        "(cd ../outside; init; {TRACKED_ONLY}; commit); git submodule -q add ../outside sub"
    ));
    sandbox.sh("echo 1 >sub/.env; echo 1 >sub/build/loose");
    let inside = recorded(&sandbox, &sandbox.open())
        .into_iter()
        .filter(|path| path.starts_with("sub/"));
    assert_eq!(
        inside.collect::<Vec<_>>(),
        [
            "sub/.env",
            "sub/.gitignore",
            "sub/build/k",
            "sub/keep/large"
        ]
    );
}

#[test]
fn outside_git_the_default_list_and_ignore_files_apply() {
    let sandbox = Sandbox::empty();
    sandbox.sh("mkdir node_modules; touch node_modules/x a b.log; echo '*.log' >.gitignore");
    assert_eq!(
        Vec::from_iter(recorded(&sandbox, &sandbox.open())),
        [".gitignore", "a"]
    );
}

#[test]
fn what_is_not_recorded_is_left_and_listed() {
    let sandbox = Sandbox::repository("echo 1 >.env; head -c 2097153 /dev/zero >large");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "echo 2 >.env; echo shrunk >large; mkdir build; echo 1 >build/out; rm a",
    );
    let outcome = undo(&session);
    assert_eq!(
        (written(&outcome), paths(&outcome.unprotected)),
        (vec!["a"], vec![".env", "build", "large"])
    );
    assert_eq!(
        [".env", "large", "build/out"].map(|path| sandbox.read(path)),
        ["2\n", "shrunk\n", "1\n"]
    );
}

#[test]
fn coming_into_scope_is_not_being_created() {
    let sandbox = Sandbox::repository("echo 1 >.env; mkdir -p build/in; echo 2 >build/in/x");
    sandbox.round_trip(true, "rm .gitignore");
}

#[test]
fn settings_widen_and_narrow_the_scope() {
    let sandbox =
        Sandbox::repository("echo 1 >.env; mkdir build; touch build/x.cfg build/y; seq 99 >long");
    let settings = "\u{feff}# ours\r\ninclude = [\".env\"]\r\nexclude = [\"src/\"]\r\nmax_untracked_bytes = 200\r\n";
    fs::write(sandbox.root.join(".turnback.toml"), settings).unwrap();
    let session = sandbox
        .options()
        .include("build/*.cfg")
        .open(&sandbox.root, "chat")
        .unwrap();
    assert_eq!(
        Vec::from_iter(recorded(&sandbox, &session)),
        [
            ".env",
            ".gitignore",
            ".turnback.toml",
            "a",
            "b",
            "build/x.cfg"
        ]
    );
}

#[test]
fn a_typo_in_the_settings_is_named_and_recording_goes_on() {
    // The rest of a file counts as long as it can be read.
    for (line, named, changed) in [
        ("inclde = []", "inclde", &["a"][..]),
        ("[later]\nkey = 2026-01-01", "later", &["a"]),
        ("keep_days = 1", "your own settings file", &["a"]),
        ("max_untracked_bytes = '5MB'", "5MB", &["a"]),
        ("include = [", "line 2", &["a", "b"]),
    ] {
        let sandbox = Sandbox::repository("");
        fs::write(
            sandbox.root.join(".turnback.toml"),
            format!("exclude = ['b']\n{line}"),
        )
        .unwrap();
        let session = sandbox.open();
        let error = session.check_settings().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Settings && error.to_string().contains(named),
            "{error}"
        );
        assert!(session.begin_turn("work").unwrap().warnings[0].contains(".turnback.toml"));
        assert_eq!(sandbox.call(&session, "rm a b").changed, changed, "{line}");
    }
}

#[test]
fn a_declared_path_that_is_not_recorded_is_unprotected() {
    let sandbox = Sandbox::repository("echo 1 >.env");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    for (path, protected) in [("a", true), (".env", false), ("../outside/x", false)] {
        let begun = session
            .begin_call(Call::new(path, "edit").path(path))
            .unwrap();
        assert_eq!(
            (begun.protected, begun.warnings.is_empty()),
            (protected, protected),
            "{path}"
        );
    }
}

#[test]
fn a_store_inside_the_workspace_is_not_recorded() {
    let sandbox = Sandbox::repository("");
    let session = turnback::Options::new()
        .home(turnback::Home::at(sandbox.root.join("store")))
        .open(&sandbox.root, "chat")
        .unwrap();
    sandbox.turn(&session, "rm a");
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_watching_session_follows_what_raises_few_events() {
    let sandbox = Sandbox::repository("mkdir build; echo 1 >build/k; ln a ../outside/a");
    let session = sandbox.open();
    sandbox.turn(&session, "mv src lib; git add -f build/k");
    for (script, changed) in [
        ("echo 2 >lib/m", "lib/m"),
        ("echo 2 >build/k", "build/k"),
        ("echo 2 >../outside/a", "a"),
    ] {
        assert_eq!(sandbox.call(&session, script).changed, [changed]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix modes")]
fn every_kind_of_change_is_seen_in_folders_that_had_long_been_quiet() {
    let sandbox = Sandbox::repository(
        "for d in 1 2 3 4 5 6 7 8 9; do mkdir -p q/$d/in; echo 1 >q/$d/f; echo 1 >q/$d/in/f; echo 1 >q/$d/.env; done
         echo '# none' >q/7/.gitignore; touch -t 200101010000 q/1/f; sleep 2.1",
    );
    let session = sandbox
        .options()
        .watch(false)
        .open(&sandbox.root, "chat")
        .unwrap();
    (0..3).for_each(|_| session.prepare().unwrap());
    sandbox.sh("echo '!.env' >q/7/.gitignore");
    session.begin_turn("work").unwrap();
    let before = sandbox.listing();
    let ended = sandbox.call(
        &session,
        "cd q; echo 2 >1/f; touch -t 200101010000 1/f; chmod 600 2/f; echo 1 >3/new; rm 4/f; echo 2 >5/in/f
         chmod 700 6/in; echo 2 >7/.env; echo 2 >8/.env; mv 9/f 9/swap; mv 9/in/f 9/f; echo 2 >>9/f; rm 9/swap",
    );
    assert_eq!(
        ended.changed,
        [
            "q/1/f", "q/2/f", "q/3/new", "q/4/f", "q/5/in/f", "q/7/.env", "q/9/f", "q/9/in/f"
        ]
    );
    assert_eq!(paths(&ended.unprotected), ["q/8/.env"]);
    undo(&session);
    sandbox.sh("echo 1 >q/8/.env");
    assert_same(&sandbox.listing(), &before);
}

#[test]
fn a_file_that_one_call_takes_out_of_scope_and_the_next_deletes_comes_back() {
    for first in ["echo note >>.gitignore", "head -c 2200000 /dev/zero >>note"] {
        let sandbox = Sandbox::repository("echo mine >note");
        let session = sandbox.open();
        let before = sandbox.listing();
        sandbox.turn(&session, first);
        sandbox.call(&session, "rm note");
        undo(&session);
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn a_worktree_in_an_ignored_folder_is_protected() {
    let sandbox = Sandbox::repository("git worktree add -q build/feature");
    let inner = sandbox.root.join("build/feature");
    for (id, root) in [(Session::DEFAULT_ID, &inner), ("chat", &sandbox.root)] {
        sandbox.open_as(id).prepare().unwrap();
        let session = sandbox.options().open(inner.join("src"), id).unwrap();
        session.begin_turn("work").unwrap();
        let begun = session.begin_call(Call::new("1", "bash")).unwrap();
        assert_eq!(
            (session.root(), begun.protected, begun.failure),
            (&**root, true, None)
        );
        sandbox.sh("rm build/feature/a");
        session.end_call("1").unwrap();
        undo(&session);
        assert_eq!(sandbox.read("build/feature/a"), "a\n");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn reading_ahead_opens_only_what_is_captured() {
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    // Each is alone in its folder, because the first file of a folder is opened whether or not it
    // is in memory.
    let sandbox = Sandbox::repository(
        "mkdir 1 2 3 4; echo 1 >1/.env; mkfifo 2/pipe; head -c 2097153 /dev/zero >3/large; echo 1 >4/kept",
    );
    let opens = inotify::init(CreateFlags::NONBLOCK).unwrap();
    for folder in ["1", "2", "3", "4"] {
        inotify::add_watch(&opens, sandbox.root.join(folder), WatchFlags::OPEN).unwrap();
    }
    sandbox.open().begin_turn("look").unwrap();

    let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
    let mut events = inotify::Reader::new(&opens, &mut buffer);
    let mut opened = BTreeSet::new();
    while let Ok(event) = events.next() {
        let file = event
            .file_name()
            .filter(|_| !event.events().contains(ReadFlags::ISDIR));
        opened.extend(file.map(|name| name.to_string_lossy().into_owned()));
    }
    assert_eq!(opened, ["kept".to_owned()].into());
}

#[test]
#[cfg_attr(windows, ignore = "Wine composes names")]
fn a_tracked_file_with_a_decomposed_name_is_recorded() {
    let sandbox = Sandbox::repository(
        "git config core.precomposeUnicode true; mkdir build; echo 1 >build/caf\u{e9}; git add -f build
        mv build/caf\u{e9} build/other; mv build/other build/cafe\u{301}",
    );
    sandbox.round_trip(false, "rm build/cafe\u{301}");
}

#[test]
fn a_file_managers_file_is_no_conflict_and_keeps_no_folder() {
    for (ignored, watch) in [("", false), (".DS_Store", true)] {
        let sandbox = Sandbox::repository(&format!(
            "echo {ignored} >>.gitignore; printf '\\0\\1' >.DS_Store"
        ));
        let session = sandbox
            .options()
            .watch(watch)
            .open(&sandbox.root, "chat")
            .unwrap();
        sandbox.turn(
            &session,
            "mkdir -p new/in mine; touch new/in/x; printf '\\0\\2' | tee .DS_Store >new/.DS_Store",
        );
        sandbox
            .sh("printf '\\0\\3' | tee {.,new,new/in,mine}/.DS_Store >new/Thumbs.db; touch mine/x");
        let (before, outcome) = (sandbox.listing(), undo(&session));
        let mut kinds = outcome.unprotected.iter().map(|note| note.kind);
        assert!(kinds.all(|kind| kind == turnback::PathNoteKind::Regenerable));
        assert!(
            !format!("{:?}", outcome.left).contains("DS_Store"),
            "{outcome:?}"
        );
        assert!(!sandbox.root.join("new").exists());
        assert_eq!(
            [".DS_Store", "mine/.DS_Store"].map(|path| sandbox.read(path)),
            ["\0\x03"; 2]
        );
        crate::support::redo(&session);
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn a_tracked_file_of_a_file_manager_is_a_file_like_any_other() {
    let sandbox = Sandbox::repository("echo 1 >.DS_Store; commit");
    sandbox.round_trip(false, "echo 2 >.DS_Store");
}

#[test]
fn byte_code_goes_with_a_folder_that_the_turn_made() {
    let compile =
        "for d in new new/in src; do mkdir $d/__pycache__; echo 1 >$d/__pycache__/x.pyc; done";
    let environment = "mkdir new/bin; touch new/pyvenv.cfg";
    for (agent, person) in [
        (compile.into(), "true"),
        ("true".into(), compile),
        (format!("mv a new/a; {compile}"), "true"),
        (format!("{environment}; {compile}"), "true"),
    ] {
        let sandbox = Sandbox::repository("echo __pycache__/ >>.gitignore; commit");
        let session = sandbox.open();
        sandbox.turn(
            &session,
            &format!("mkdir -p new/in; echo 1 >new/in/x.py; {agent}"),
        );
        sandbox.sh(person);
        let after = sandbox.listing();
        for _ in 0..2 {
            let outcome = undo(&session);
            assert!(!sandbox.root.join("new").exists(), "{agent}: {outcome:?}");
            assert_eq!(sandbox.read("src/__pycache__/x.pyc"), "1\n");
            assert_eq!(outcome.left, [], "{agent}");
            crate::support::redo(&session);
            assert_same(&sandbox.listing(), &after);
        }
        undo(&session);
        assert_eq!(session.begin_turn("next").unwrap().stayed, [""; 0]);
    }
}

#[test]
fn any_other_file_among_byte_code_keeps_its_folder() {
    let sandbox = Sandbox::repository("echo __pycache__/ >>.gitignore; commit");
    let session = sandbox.open();
    sandbox.turn(&session, "mkdir -p new/__pycache__; echo 1 >new/x.py");
    sandbox.sh("echo mine | tee new/__pycache__/x.pyc >new/__pycache__/notes");
    assert_eq!(undo(&session).left[0].path, "new");
    assert_eq!(sandbox.sh("cat new/__pycache__/*"), "mine\nmine\n");
}
