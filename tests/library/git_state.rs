//! Git's settings and reflogs, what only git holds, and repositories of less usual kinds.

use turnback::{GitChoice, OnConflict, PathNoteKind, Redo, Undo};

use crate::git::{GIT_BYTES, STATE, conflict, repository, round_trip, with_git};
use crate::support::{Sandbox, done, paths, redo, shell_call, undo, written};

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
        assert!(!has_leaked(&sandbox), "{script}");
    }
}

/// Whether any file of turnback's has the secret.
fn has_leaked(sandbox: &Sandbox) -> bool {
    !sandbox
        .sh(&format!("grep -rl {SECRET} ../home || true"))
        .is_empty()
}

#[test]
fn settings_go_back_beside_a_secret_that_is_never_stored() {
    for setting in ["remote.o.url https://me:$S@example.com/", "my.own $S"] {
        let sandbox = repository(&format!("S={SECRET}; git config {setting}"));
        let script = "git sparse-checkout set src; git config pull.ff only";
        round_trip(&sandbox, script, STATE);
        assert!(!has_leaked(&sandbox), "{setting}");
    }
}

#[test]
fn a_secret_that_the_person_has_set_since_is_not_overwritten() {
    let sandbox = repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "git remote add o ../b");
    let url = format!("https://me:{SECRET}@example.com/");
    sandbox.sh(&format!("git remote set-url o {url}"));
    let outcome = done(session.undo(with_git().on_conflict(OnConflict::Overwrite)));
    assert!(outcome.warnings.concat().contains("added the remote o"));
    assert_eq!(sandbox.sh("git remote get-url o").trim(), url);
}

#[test]
fn a_replace_ref_goes_back() {
    let setup = "echo 2 >a; commit; echo 3 >a; commit; git replace HEAD~1 HEAD~2";
    for script in [
        "git replace --graft HEAD",
        "git replace -d $(git replace -l)",
    ] {
        round_trip(&repository(setup), script, STATE);
    }
}

#[test]
fn a_reflog_is_read_again_only_when_its_branch_moves() {
    let sandbox = repository(
        "git branch idle; git branch moved; git branch no-log; rm .git/logs/refs/heads/no-log",
    );
    let session = sandbox.open();
    let logs = "git reflog --date=raw idle; git reflog --date=raw moved";
    sandbox.turn(&session, "echo 2 >a; commit; git branch -f moved");
    let before = sandbox.sh(logs);
    // Git never does this, so the mark shows whether the file is read.
    sandbox.turn(
        &session,
        "perl -pi -e 's/Created/Marked/' .git/logs/refs/heads/idle; echo 3 >a; commit",
    );
    sandbox.turn(&session, "git branch -qD idle moved");
    done(session.undo(with_git()));
    let after = sandbox.sh(logs);
    assert!(before.lines().all(|entry| after.contains(entry)), "{after}");
}

#[test]
fn an_ignored_file_that_only_git_has_is_given_back_and_never_stored() {
    for script in [
        "git stash -qa",
        "git switch -qc side; git add -f data/x; git commit -qm x; git switch -q main",
        "git add -f .env; rm .env",
    ] {
        let sandbox = repository(&format!(
            "echo data/ >>.gitignore; commit; mkdir -p data/d new; echo 1 | tee data/x data/d/y new/z
             chmod +x data/x; echo {SECRET} | tee .env new/.env; tick"
        ));
        let session = sandbox.open();
        let state =
            "cksum .env new/.env new/z data/x data/d/y; git stash list; git branch; git status -s";
        let before = sandbox.sh(state);
        sandbox.turn(&session, script);
        // A redo that stages the file again makes it a tracked one, and those are recorded.
        let mut is_tracked = false;
        for _ in 0..2 {
            done(session.undo(with_git()));
            assert_eq!(sandbox.sh(state), before, "{script}");
            assert!(is_tracked || !has_leaked(&sandbox), "{script}");
            redo(&session);
            is_tracked = !sandbox.sh("git ls-files .env").is_empty();
        }
        if cfg!(unix) && script.contains("stash") {
            let modes = sandbox.sh("ls -l .env data/x | cut -c1-10");
            assert_eq!(modes, "-rw-------\n-rwx------\n");
        }
    }
}

#[test]
fn an_ignored_file_that_the_person_has_put_back_is_not_stored() {
    let sandbox = repository("echo KEY=1 >.env; tick");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; rm .env");
    sandbox.sh(&format!("echo {SECRET} >.env"));
    undo(&session);
    assert_eq!(sandbox.sh("cat .env").trim(), SECRET);
    assert!(!has_leaked(&sandbox));
}

#[test]
fn an_only_copy_that_cannot_be_given_back_stops_the_undo() {
    for (script, path) in [
        ("echo MORE=1 >>.env; git stash -qa -- .env", ".env"),
        ("git stash -qa -- data", "data/x"),
        ("mv big moved; commit; git rm -q moved; commit", "moved"),
    ] {
        let sandbox = repository(
            "echo data/ >>.gitignore; echo 'data/* filter=any' >.gitattributes; commit
             mkdir data; echo 1 >data/x; noise 3000000 >big; echo KEY=1 >.env; tick",
        );
        let session = sandbox.open();
        sandbox.turn(&session, script);
        let (kind, reason) = conflict(&session, with_git().on_conflict(OnConflict::Overwrite));
        assert!(
            kind == PathNoteKind::GitBlocked && reason.contains(path),
            "{reason}"
        );
        sandbox.sh(&format!("tick; {}", reason.split('`').nth(1).unwrap()));
        let sums = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
        let saved = sandbox.sh(&format!("test -f {path}; {sums}"));
        done(session.undo(with_git()));
        assert_eq!(sandbox.sh(sums), saved, "{script}");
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
            let note = &undo(&session).unprotected[0];
            assert!(note.reason.contains("git has its only copy"), "{note:?}");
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
        let paths = "find . -name .git -prune -o -print | sort; ls -A lib/inner 2>&1 || true";
        let session = sandbox.open();
        let before = sandbox.sh(&state);
        sandbox.turn(&session, script);
        let after = sandbox.sh(paths);
        for _ in 0..2 {
            done(session.undo(with_git()));
            assert_eq!(sandbox.sh(&state), before, "{script}");
            redo(&session);
            assert_eq!(sandbox.sh(paths), after, "{script}");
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

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn bringing_back_a_turn_or_a_call_names_git_and_makes_no_heap_of_a_worktree() {
    for is_call in [false, true] {
        let sandbox = repository("");
        let session = sandbox.open();
        let turn = sandbox.turn(&session, "git worktree add -q tree; echo changed >a");
        let call = session.turns().unwrap()[0].calls[0].seq;
        done(session.undo(with_git()));
        let outcome = done(session.redo(Redo::of(if is_call { call } else { turn })));
        assert_eq!(written(&outcome), ["a"]);
        assert!(!sandbox.root.join("tree").exists());
        let warnings = outcome.warnings.concat();
        assert!(warnings.contains("added the worktree"), "{warnings}");
    }
}

#[test]
fn a_moved_submodule_works_wherever_it_is_put() {
    for script in [
        "git mv lib/inner lib/other",
        "git mv lib/inner other",
        "mv lib/inner lib/other",
        "mv lib/inner other",
    ] {
        let sandbox =
            repository("git clone -q . ../up; git submodule -q add ../up lib/inner; commit");
        let links = "cat lib/inner/.git .git/modules/lib/inner/config; git -C lib/inner status -s";
        let state = format!("{STATE}\n{links}");
        let session = sandbox.open();
        let before = sandbox.sh(&state);
        sandbox.turn(&session, script);
        for _ in 0..2 {
            let outcome = done(session.undo(with_git()));
            assert_eq!(outcome.unprotected, [], "{script}");
            assert_eq!(sandbox.sh(&state), before, "{script}");
            assert_eq!(redo(&session).unprotected, [], "{script}");
            let moved = script.rsplit(' ').next().unwrap();
            assert_eq!(sandbox.sh(&format!("git -C {moved} status -s")), "");
        }
    }
}

#[test]
fn a_submodule_stays_where_git_moved_it_unless_git_is_undone() {
    let sandbox = repository("git clone -q . ../up; git submodule -q add ../up inner; commit");
    let session = sandbox.open();
    sandbox.turn(&session, "git mv inner other");
    let bytes = sandbox.sh(GIT_BYTES);
    let choices = session.undo(Undo::last_turn()).unwrap().choices.unwrap();
    assert_eq!(choices.git, [GitChoice::Keep, GitChoice::Undo]);
    let kept = done(session.undo(Undo::last_turn().git(GitChoice::Keep)));
    assert_eq!(paths(&kept.unprotected), ["inner", "other"]);
    assert_eq!(sandbox.sh(GIT_BYTES), bytes);
    assert_eq!(sandbox.sh("git -C other status -s"), "");
}

#[test]
fn a_stash_is_not_dropped_while_what_it_took_away_stays_away() {
    let keep = || with_git().on_conflict(OnConflict::Keep);
    for (after, request, path) in [
        ("true", with_git().keep("draft"), "draft"),
        ("true", with_git().keep("a"), "a"),
        ("echo other >a", keep(), "a"),
        ("echo other >draft", keep(), "draft"),
    ] {
        let sandbox = repository("echo unfinished >a; echo idea >draft");
        let session = sandbox.open();
        sandbox.turn(&session, "git stash -qu");
        // What a redo has taken away again counts too.
        done(session.undo(with_git()));
        redo(&session);
        sandbox.sh(after);
        let (kind, reason) = conflict(&session, request.clone());
        assert_eq!(kind, PathNoteKind::GitBlocked);
        assert!(
            reason.contains(&format!("only copy of {path};")),
            "{reason}"
        );

        sandbox.sh(&format!("tick; {}", reason.split('`').nth(1).unwrap()));
        done(session.undo(request));
        assert_eq!(sandbox.sh("git stash list"), "");
    }
}

#[test]
fn a_kept_file_stops_nothing_if_its_work_is_on_disk_or_was_given_up() {
    for (script, after) in [
        ("echo more >>a; commit", "true"),
        ("git stash -q; git stash pop -q; commit", "echo later >>a"),
        ("commit", "git checkout -q HEAD~ -- a; git reset -q"),
    ] {
        let sandbox = repository("echo unfinished >a");
        let session = sandbox.open();
        sandbox.turn(&session, script);
        sandbox.sh(after);
        done(session.undo(with_git().keep("a")));
    }
}
