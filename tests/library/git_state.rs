//! Git's settings and reflogs, what only git holds, and repositories of less usual kinds.

use turnback::{OnConflict, PathNoteKind, Undo};

use crate::git::{GIT_BYTES, STATE, conflict, repository, round_trip, with_git};
use crate::support::{Sandbox, done, redo, shell_call, undo};

const REMOTE: &str = "git clone -q --bare . ../up; git remote add origin ../up; git fetch -q
    git branch -qu origin/main; git branch -q --track topic origin/main";
const SECRET: &str = "made-up-4-this-test";

#[test]
fn settings_go_back_and_a_plain_undo_names_them() {
    for (script, words) in [
        ("git config core.hooksPath .husky", "set core.hooksPath"),
        (
            "git remote set-url origin ../b",
            "changed the remote origin",
        ),
        ("git remote add fork ../b", "added the remote fork"),
        ("git remote remove origin", "removed the remote origin"),
        ("git branch --unset-upstream", "the upstream of main"),
    ] {
        let sandbox = repository(REMOTE);
        let session = round_trip(&sandbox, script, "git config --list | sort");
        let bytes = sandbox.sh(GIT_BYTES);
        let warnings = undo(&session).warnings;
        assert!(warnings[0].contains(words), "{warnings:?}");
        assert_eq!(sandbox.sh(GIT_BYTES), bytes);
    }
}

#[test]
fn a_sparse_checkout_goes_back_and_stops_a_plain_undo() {
    for (setup, script) in [
        ("", "git sparse-checkout set src"),
        ("git sparse-checkout set src", "git sparse-checkout add lib"),
        (
            "git sparse-checkout set --sparse-index src",
            "git sparse-checkout disable",
        ),
    ] {
        let sandbox = repository(&format!("mkdir lib; echo l >lib/l; commit\n{setup}"));
        let session = round_trip(&sandbox, script, STATE);
        assert!(
            conflict(&session, Undo::last_turn())
                .1
                .contains("sparse checkout")
        );
    }
}

#[test]
fn a_branch_returns_with_its_upstream_and_its_reflog() {
    let state = "git config --list | sort; git branch -vv; git reflog --date=raw --branches | sort";
    for script in ["git branch -m main trunk", "git branch -qD topic"] {
        for format in ["", "--ref-format=reftable"] {
            let setup = format!("git branch -M main; {REMOTE}");
            round_trip(&Sandbox::repository_with(format, &setup), script, state);
        }
    }
}

#[test]
fn the_persons_settings_comments_and_line_ends_stay() {
    let sandbox = repository(r"echo '# Mine' >>.git/config; perl -pi -e 's/\n/\r\n/' .git/config");
    let session = sandbox.open();
    let before = sandbox.sh("cat .git/config");
    sandbox.turn(
        &session,
        "git remote add fork ../b; git config core.hooksPath x",
    );
    sandbox.sh(r"printf '[alias]\r\n  st=status ; short' >>.git/config; touch .git/config.lock");
    assert_eq!(conflict(&session, with_git()).0, PathNoteKind::InUse);
    sandbox.sh("rm .git/config.lock");
    done(session.undo(with_git()));
    assert_eq!(
        sandbox.sh("cat .git/config"),
        before + "[alias]\r\n  st=status ; short"
    );

    redo(&session);
    sandbox.sh("git config core.hooksPath mine");
    assert_eq!(conflict(&session, with_git()).0, PathNoteKind::ChangedSince);
}

#[test]
fn the_persons_own_worktree_settings_stay_in_force() {
    let sandbox = repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "git sparse-checkout set src");
    sandbox.sh("git config --worktree pull.ff only");
    done(session.undo(with_git()));
    assert_eq!(
        sandbox.sh("git config pull.ff; git config core.sparseCheckout || true"),
        "only\n"
    );
}

#[test]
fn a_hook_or_what_may_be_a_secret_is_named_and_never_stored() {
    let url = "https://me:$S@example.com/";
    for (setup, script, words) in [
        (
            "",
            &*format!("git remote add o {url}"),
            "added the remote o",
        ),
        (
            "",
            &format!("git config url.{url}.insteadOf x"),
            ".insteadOf",
        ),
        ("", "git config http.extraHeader $S", "set http.extraHeader"),
        (
            "git config my.own $S",
            "git config my.own 2",
            "changed my.own",
        ),
        (
            "",
            "echo $S >.git/hooks/pre-push",
            "added .git/hooks/pre-push",
        ),
        (
            &format!("git remote add o {url}"),
            "git config pull.ff only",
            "set pull.ff",
        ),
    ] {
        let with_secret = |script| format!("S=$(cat ../secret)\n{script}");
        let sandbox = repository(&format!("echo {SECRET} >../secret\n{}", with_secret(setup)));
        let session = sandbox.open();
        sandbox.turn(
            &session,
            &format!("echo 2 >a; commit; {}", with_secret(script)),
        );
        let config = sandbox.sh("cat .git/config");
        let warnings = done(session.undo(with_git())).warnings;
        assert!(warnings.concat().contains(words), "{warnings:?}");
        assert_eq!(sandbox.sh("cat .git/config"), config);
        assert_eq!(sandbox.sh("git rev-list --count HEAD"), "1\n");
        assert_eq!(
            sandbox.sh(&format!("grep -rl {SECRET} ../home || true")),
            ""
        );
    }
}

#[test]
fn nothing_that_holds_the_only_copy_of_a_file_is_dropped() {
    let on_a_branch = "git switch -qc side; git add -f";
    for (calls, path) in [
        (&["git stash -qa"][..], ".env"),
        (
            &[&format!(
                "{on_a_branch} data/x; git commit -qm x; git switch -q main"
            )],
            "data/x",
        ),
        (&["mv big moved; commit; git rm -q moved; commit"], "moved"),
        (&["git add -f .env; rm .env"], ".env"),
    ] {
        let sandbox = repository(
            "echo data/ >>.gitignore; commit; mkdir data; echo 1 | tee data/x data/y
             noise 3000000 >big; echo KEY=1 >.env; tick",
        );
        let session = sandbox.open();
        let sums = "find . -name .git -prune -o -type f -exec cksum {} + | cut -d' ' -f1 | sort";
        let before = sandbox.sh(sums);
        sandbox.turn(&session, calls[0]);
        calls[1..]
            .iter()
            .for_each(|call| drop(sandbox.call(&session, call)));

        let (kind, reason) = conflict(&session, with_git().on_conflict(OnConflict::Overwrite));
        assert!(
            kind == PathNoteKind::GitBlocked && reason.contains(path),
            "{reason}"
        );
        sandbox.sh(&format!("tick; {}", reason.split('`').nth(1).unwrap()));
        done(session.undo(with_git()));
        assert_eq!(sandbox.sh(sums), before, "{calls:?}");
    }
}

#[test]
fn a_large_file_that_only_git_has_is_given_back() {
    for (script, after_plain_undo) in [
        ("git stash -qu", false),
        ("git stash -qu", true),
        ("git add big; rm big", false),
        ("git switch -qc side; commit; git switch -q main", false),
    ] {
        let sandbox = repository("noise 3000000 >big; echo mine >a; tick");
        let session = sandbox.open();
        let state = "cksum big a; git stash list; git branch; git status --short";
        let before = sandbox.sh(state);
        sandbox.turn(&session, script);
        if after_plain_undo {
            undo(&session);
        }
        let outcome = done(session.undo(with_git()));
        assert!(outcome.unprotected.is_empty(), "{outcome:?}");
        assert_eq!(sandbox.sh(state), before, "{script}");
        redo(&session);
        done(session.undo(with_git()));
        assert_eq!(sandbox.sh(state), before, "{script}");
    }
}

#[test]
fn a_file_that_is_still_there_or_is_the_agents_own_stops_nothing() {
    for script in [
        "git add -f .env; commit",
        "noise 2500000 >own; git stash -qu -- own",
        "git stash -qa -- node_modules",
    ] {
        let sandbox = repository(
            "echo node_modules/ >>.gitignore; commit; mkdir node_modules; echo 1 >node_modules/x
             noise 3000000 >big; echo KEY=1 >.env; tick",
        );
        let session = sandbox.open();
        sandbox.turn(&session, script);
        done(session.undo(with_git()));
        assert_eq!(
            sandbox.sh("cat .env; git stash list; test -f big"),
            "KEY=1\n"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn a_worktree_that_holds_the_only_copy_of_a_file_stays() {
    for script in ["mv .env ../tree/env", "cp .env ../tree; rm .env"] {
        let sandbox = repository("echo KEY=1 >.env; tick");
        let session = sandbox.open();
        sandbox.turn(&session, &format!("git worktree add -q ../tree; {script}"));
        assert!(conflict(&session, with_git()).1.contains("only copy"));
    }
}

#[test]
fn a_partial_clone_needs_no_file_that_git_can_fetch() {
    let sandbox = Sandbox::empty();
    sandbox.sh("(cd ../outside; init; mkdir d; echo a >a; echo far >d/x; commit; git config uploadpack.allowFilter true)
        git clone -q --filter=blob:none --sparse file://$PWD/../outside .");
    round_trip(
        &sandbox,
        "git rm -q --sparse --cached d/x",
        "git ls-files -sv",
    );
}

#[test]
fn a_removed_submodule_returns() {
    for script in ["git rm -q lib/inner", "git submodule -q deinit lib/inner"] {
        let sandbox =
            repository("git clone -q . ../up; git submodule -q add ../up lib/inner; commit");
        let state = format!("{STATE}\ngit submodule status; cat lib/inner/.git 2>&1 || true");
        let session = sandbox.open();
        let before = sandbox.sh(&state);
        sandbox.turn(&session, script);
        for _ in 0..2 {
            done(session.undo(with_git()));
            assert_eq!(sandbox.sh(&state), before, "{script}");
            redo(&session);
            assert_eq!(sandbox.sh("find lib -type f"), "");
        }
    }
}

#[test]
fn the_persons_commit_before_the_agent_staged_is_no_conflict() {
    let sandbox = repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a");
    sandbox.sh("echo mine >b; git commit -qm mine b; tick");
    sandbox.call(&session, "git add a");
    done(session.undo(with_git()));
    assert_eq!(
        sandbox.sh("git status --short; git log -1 --format=%s"),
        "mine\n"
    );
}

#[test]
fn a_git_folder_with_a_new_birth_time_is_the_same_repository() {
    let sandbox = repository("tick");
    let session = sandbox.open();
    let before = sandbox.sh(STATE);
    // An overlay does the like when it copies a folder up.
    let copy_up = "mkdir ../new; mv .git/* ../new; rmdir .git; mv ../new .git";
    session.begin_turn("work").unwrap();
    let work = || sandbox.sh(&format!("{copy_up}; echo 2 >a; commit"));
    session
        .record(shell_call("echo 2 >a; git commit -a"), work)
        .capture
        .unwrap();
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh(STATE), before);
}
