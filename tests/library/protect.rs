//! Protection: ignored and large files, targets outside the root, and git's own files.

use turnback::{
    Call, NoticeKind, OnConflict, Options, OutcomeStatus, PathNoteKind, Redo, Revert, Session,
    Undo, Worth,
};

use crate::git::{STATE, with_git};
use crate::support::{Sandbox, assert_same, done, listing, paths, redo, shell_call, undo};

const DATA: &str =
    "echo data/ >>.gitignore; commit; mkdir -p data/raw; echo 1 >data/raw/x; echo KEY=1 >.env
    noise 3000000 | tee data/model >photo.png";
const OUTSIDE: &str =
    "cd ../outside; mkdir d e; seq 20 >rc; echo 1 >d/x.o; echo 2 >d/y; ln -s rc link; chmod 600 rc";

fn open_with(sandbox: &Sandbox, options: impl FnOnce(Options) -> Options) -> Session {
    options(sandbox.options().protect(true))
        .open(&sandbox.root, "chat")
        .unwrap()
}

fn open(sandbox: &Sandbox) -> Session {
    open_with(sandbox, |options| options)
}

/// Undo gives back exactly what was there, in the workspace and beside it, and redo what was left.
#[track_caller]
fn round_trip(sandbox: &Sandbox, session: &Session, scripts: &[&str]) {
    let look = || (sandbox.listing(), listing(&sandbox.top.join("outside")));
    let before = look();
    session.begin_turn("work").unwrap();
    for script in scripts {
        sandbox.call(session, script);
    }
    let after = look();
    assert!(before != after, "{scripts:?} change nothing");
    for _ in 0..2 {
        assert_eq!(undo(session).unprotected, [], "{scripts:?}");
        assert_same(&look().0, &before.0);
        assert_same(&look().1, &before.1);
        redo(session);
        assert!(look() == after, "{scripts:?}");
    }
}

fn stored_bytes(sandbox: &Sandbox) -> u64 {
    sandbox
        .sh("cat ../home/sessions/*/*/*.pack | wc -c")
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn ignored_and_large_files_come_back_whatever_destroyed_them() {
    for watch in [false, true] {
        for scripts in [
            &["git clean -qfdx"][..],
            &["eval 'echo 2 >data/raw/x; : >data/model; rm photo.png'"],
            &[
                "eval 'rm -r data .env'",
                "eval 'mkdir data; echo new >data/model; echo new >.env'",
            ],
            &["mv data/raw data/cooked; mv .env data/env"],
        ] {
            let sandbox = Sandbox::repository(DATA);
            round_trip(
                &sandbox,
                &open_with(&sandbox, |options| options.watch(watch)),
                scripts,
            );
        }
    }
}

#[test]
fn new_ignored_files_stay_and_what_tools_make_is_not_stored() {
    let sandbox = Sandbox::repository(
        "printf 'node_modules\\nout\\nenv\\n*.log\\n*.dat\\n' >>.gitignore; mkdir node_modules out env; touch out/CACHEDIR.TAG env/pyvenv.cfg
        for file in node_modules/x out/x env/x run.log; do noise 500000 >$file; done",
    );
    let session = open(&sandbox);
    sandbox.turn(
        &session,
        "rm -r node_modules out env; cp a new.dat; echo 1 >.env; echo 2 >a",
    );
    assert!(stored_bytes(&sandbox) < 100_000);
    let outcome = undo(&session);
    assert_eq!(sandbox.sh("cat a new.dat .env"), "a\na\n1\n");
    assert!(paths(&outcome.unprotected).contains(&"new.dat"));
}

#[test]
fn a_cache_that_goes_on_changing_blocks_nothing_but_other_files_merge_or_conflict() {
    let sandbox =
        Sandbox::repository("echo '*.json' >>.gitignore; echo 1 >cache.json; seq 20 >.env");
    let session = open(&sandbox);
    sandbox.turn(
        &session,
        "eval 'echo 2 >cache.json; perl -pi -e s/^1$/agent/ .env'",
    );
    sandbox.sh("echo 3 >cache.json; echo mine >>.env");
    undo(&session);
    assert_eq!(
        sandbox.sh("cat cache.json; head -1 .env; tail -1 .env"),
        "3\n1\nmine\n"
    );
    redo(&session);
    sandbox.sh("echo mine >.env");
    assert_eq!(
        paths(&session.undo(Undo::last_turn()).unwrap().conflicts),
        [".env"]
    );
}

#[test]
fn past_the_budget_only_targets_are_saved_and_past_the_cap_they_are_named() {
    let small = |options: Options| {
        options
            .protect_budget_bytes(1 << 20)
            .protect_cap_bytes(4 << 20)
    };
    let sandbox = Sandbox::repository(DATA);
    let session = open_with(&sandbox, small);
    let coverage = session.coverage().unwrap();
    assert_eq!((coverage.files, coverage.uncovered_files), (2, 2));
    sandbox.turn(&session, "find . -name '*.pyc' -delete; git clean -qfd src");
    assert!(stored_bytes(&sandbox) < 100_000);
    round_trip(&sandbox, &session, &["rm -r data"]);

    let sandbox = Sandbox::repository(DATA);
    let session = open_with(&sandbox, small);
    session.begin_turn("work").unwrap();
    let begun = session.begin_call(shell_call("git clean -fdx")).unwrap();
    assert!(!begun.protected && begun.notices[0].kind == NoticeKind::NotSaved);
    assert!(begun.warnings[0].ends_with("photo.png"));
}

#[test]
fn one_call_cannot_add_much_more_than_the_budget() {
    let sandbox = Sandbox::repository("echo data/ >>.gitignore");
    let session = open_with(&sandbox, |options| options.protect_budget_bytes(1 << 20));
    sandbox.turn(
        &session,
        "mkdir data; for n in $(seq 50); do eval 'noise 200000 >data/$n'; done",
    );
    sandbox.turn(&session, "true");
    assert!((1_000_000..2_200_000).contains(&stored_bytes(&sandbox)));
}

#[test]
fn it_begins_in_mid_turn_and_ends_with_the_next_turn() {
    let sandbox = Sandbox::repository(DATA);
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    assert!(stored_bytes(&sandbox) < 100_000);
    assert_eq!(session.coverage().unwrap().valuable[0].kind, Worth::Secret);
    sandbox.sh("echo 'protect = true' >../home/config.toml");
    sandbox.call(&session, "rm ../home/config.toml");
    sandbox.call(&session, "eval 'rm .env'");
    undo(&session);
    assert_eq!(sandbox.read(".env"), "KEY=1\n");
    sandbox.turn(&session, "rm .env");
    assert_eq!(paths(&undo(&session).unprotected), [".env"]);
}

#[test]
fn what_powershell_removes_outside_the_root_comes_back() {
    let sandbox = Sandbox::repository("echo notes >../n.txt");
    let session = open(&sandbox);
    session.begin_turn("work").unwrap();
    let arguments = r#"{"command": "Remove-Item -Force ..\\n.txt"}"#.parse().unwrap();
    let call = turnback::Call::new("call", "PowerShell").arguments(arguments);
    let recorded = session.record(call.agent(0), || sandbox.sh("rm ../n.txt"));
    recorded.capture.unwrap();
    undo(&session);
    assert_eq!(sandbox.read("../n.txt"), "notes\n");
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix links")]
fn targets_outside_the_root_come_back() {
    for scripts in [
        &["perl -pi -e s/1/x/ ../outside/rc"][..],
        &["cd ../outside && rm -r d e link"],
        &["echo x >../outside/link; rm ../outside/d/*.o"],
        &["rm ../outside/rc", "echo new >../outside/rc"],
        &["find ../outside -name '*.o' -delete"],
        &["mv ../outside/d/y a"],
    ] {
        let sandbox = Sandbox::repository(OUTSIDE);
        round_trip(&sandbox, &open(&sandbox), scripts);
    }
}

#[test]
#[cfg_attr(windows, ignore = "it expects Unix paths")]
fn outside_the_root_undo_merges_asks_and_writes_only_what_was_named() {
    let sandbox = Sandbox::repository(OUTSIDE);
    let session = open(&sandbox);
    let rc = sandbox.top.join("outside/rc");
    let turn = session.begin_turn("work").unwrap().seq;
    let edit = || sandbox.sh("cd ../outside; perl -pi -e s/^1$/agent/ rc; echo unnamed >d/y");
    assert_eq!(
        session
            .record(Call::new("edit", "edit").path(&rc), edit)
            .capture
            .unwrap()
            .warnings,
        [""; 0]
    );
    sandbox.call(&session, "echo new >../outside/new");
    sandbox.sh("echo mine >>../outside/rc");
    let outcome = done(session.revert(Revert::of(turn)));
    assert_eq!(
        (outcome.files.len(), &*outcome.outside[0].path),
        (0, rc.to_str().unwrap())
    );
    assert_eq!(
        sandbox.sh("cd ../outside; head -1 rc; tail -1 rc; cat d/y new"),
        "1\nmine\nunnamed\nnew\n"
    );
    undo(&session);

    sandbox.sh("echo mine >../outside/rc");
    assert_eq!(
        session.undo(Undo::last_turn()).unwrap().status,
        OutcomeStatus::Conflict
    );
    assert_eq!(
        session
            .undo(Undo::last_turn().keep(&rc).dry_run(true))
            .unwrap()
            .conflicts,
        []
    );
    done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
    redo(&session);
    assert_eq!(sandbox.read("../outside/rc"), "mine\n");
}

#[test]
fn a_database_outside_the_root_goes_back_whole() {
    let sandbox = Sandbox::repository(r"cd ../outside; printf 'SQLite format 3\0%496s' 1 >app.db");
    let session = open(&sandbox);
    round_trip(
        &sandbox,
        &session,
        &["truncate -s 256 ../outside/app.db; eval 'echo rows >../outside/app.db-wal'"],
    );
    sandbox.sh("echo more >>../outside/app.db-wal");
    assert_eq!(
        session.undo(Undo::last_turn()).unwrap().conflicts[0].kind,
        PathNoteKind::ChangedSince
    );
}

#[test]
fn other_repositories_and_single_files_among_dependencies_come_back_if_they_are_named() {
    let setup = "printf 'vendor\\nnode_modules\\n' >>.gitignore; commit; mkdir -p node_modules/x; echo 1 >node_modules/x/i.js
        git clone -q . vendor/lib; git clone -q . ../outside/other";
    for (script, check) in [
        (
            "rm -rf vendor",
            "git -C vendor/lib fsck; git -C vendor/lib status --short",
        ),
        (
            "rm -rf ../outside/other",
            "git -C ../outside/other fsck; git -C ../outside/other status --short",
        ),
        (
            "echo 2 >node_modules/x/i.js",
            "grep -v 1 node_modules/x/i.js || true",
        ),
    ] {
        let sandbox = Sandbox::repository(setup);
        let session = open(&sandbox);
        sandbox.turn(&session, script);
        for _ in 0..2 {
            undo(&session);
            assert_eq!(
                sandbox.sh(&format!("export GIT_OPTIONAL_LOCKS=0; {check}")),
                ""
            );
            redo(&session);
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn a_removed_repository_comes_back_with_its_history() {
    let setup = "git gc -q; git branch side; echo 2 >a; commit; echo 3 >a; git stash -q; echo staged >b; git add b
        git config my.key value; git clone -q . inner; git clone -q . ../up; git submodule -q add ../up module; git worktree add -q ../outside/tree";
    let state = format!(
        "git config my.key; ls ../outside/tree; for top in . inner module; do (cd $top\n{STATE}); done"
    );
    for scripts in [
        &["rm -rf .git"][..],
        &[
            "echo 4 >a; git commit -qm more a; git branch -qD side",
            "rm -rf .git",
        ],
        &["rm -rf .git; git init -q; git add a; git commit -qm anew"],
        &["rm -rf inner module"],
        &[": >.git/config; rm -rf .git"],
        &["rm -rf .git/objects/*; echo '[a]' >.git/config"],
        &["rm -rf ./* .git .gitignore .gitmodules"],
        &["git worktree remove ../outside/tree"],
        &["git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now"],
    ] {
        let sandbox = Sandbox::repository(setup);
        let session = open(&sandbox);
        let before = (sandbox.sh(&state), sandbox.listing());
        session.begin_turn("work").unwrap();
        for script in scripts {
            sandbox.call(&session, script);
        }
        for _ in 0..2 {
            assert_eq!(
                done(session.undo(with_git())).unprotected,
                [],
                "{scripts:?}"
            );
            assert_eq!(sandbox.sh(&state), before.0, "{scripts:?}");
            assert_same(&sandbox.listing(), &before.1);
            redo(&session);
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn names_like_those_of_gits_drafts_come_back_with_a_removed_repository() {
    let sandbox = Sandbox::repository(
        "git branch tmp_work; git branch tmp_copy; git branch objects/tmp_x; git tag tmp_tag
        git worktree add -q ../outside/tmp_tree; echo true >.git/hooks/tmp_helper",
    );
    let state = format!("cat .git/hooks/tmp_helper; git reflog tmp_work\n{STATE}");
    let session = open(&sandbox);
    let before = sandbox.sh(&state);
    sandbox.turn(&session, "rm -rf .git");
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh(&state), before);
}

#[test]
fn a_removed_root_comes_back_with_its_history() {
    let sandbox = Sandbox::repository(DATA);
    let session = open(&sandbox);
    let before = (sandbox.sh(STATE), sandbox.listing());
    sandbox.turn(&session, "rm -rf \"$PWD\"");
    done(session.undo(with_git()));
    assert!((sandbox.sh(STATE), sandbox.listing()) == before);
}

#[test]
fn a_plain_undo_leaves_a_removed_repository_and_later_work_in_its_place_is_a_conflict() {
    let sandbox = Sandbox::repository("");
    let session = open(&sandbox);
    sandbox.turn(&session, "rm -rf .git");
    assert_eq!(undo(&session).notices[0].kind, NoticeKind::GitStays);
    assert!(!sandbox.root.join(".git").exists());
    redo(&session);
    sandbox.sh("tick; init; commit");
    assert_eq!(
        session.undo(with_git()).unwrap().conflicts[0].kind,
        PathNoteKind::ChangedSince
    );
}

#[test]
fn work_in_a_repository_that_came_back_stops_a_redo_and_outlives_a_forced_one() {
    for work in [
        "echo mine >m; commit; git gc -q",
        "echo mine >m; git add m",
        "git config my.key value",
    ] {
        let sandbox = Sandbox::repository("");
        let session = open(&sandbox);
        sandbox.turn(&session, "rm -rf .git");
        done(session.undo(with_git()));
        let state = format!("cat .git/config; {STATE}");
        let before = sandbox.sh(&format!("tick; {work}; {state}"));
        let refused = session.redo(Redo::new()).unwrap();
        assert_eq!(refused.status, OutcomeStatus::Conflict, "{work}");
        for _ in 0..2 {
            done(session.redo(Redo::new().on_conflict(OnConflict::Overwrite)));
            done(session.undo(with_git()));
            assert_eq!(sandbox.sh(&state), before, "{work}");
        }
    }
}

#[test]
fn gits_settings_come_back_only_along_with_git() {
    let sandbox = Sandbox::repository("git config my.key value");
    let session = open(&sandbox);
    sandbox.turn(&session, "perl -ni -e 'print unless /key/' .git/config");
    assert_eq!(undo(&session).notices[0].kind, NoticeKind::GitStays);
    assert_eq!(sandbox.sh("git config my.key || true"), "");
    redo(&session);
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh("git config my.key"), "value\n");
}

#[test]
fn what_a_command_outside_the_root_does_not_write_is_not_taken_back() {
    let sandbox = Sandbox::repository(&format!("mkdir data; touch data/x; {OUTSIDE}"));
    let session = open(&sandbox);
    session.begin_turn("work").unwrap();
    let script = "cp -r data/. ../outside; find ../outside -iname '*.O' -delete";
    session.begin_call(shell_call(script)).unwrap();
    sandbox.sh(&format!("{script}; echo mine >../outside/rc"));
    session.end_call("call").unwrap();
    undo(&session);
    assert_eq!(
        sandbox.sh("cat ../outside/rc ../outside/d/x.o"),
        "mine\n1\n"
    );
}
