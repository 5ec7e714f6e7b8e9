//! Undo and git, checked against the real program.

use turnback::{
    GitChoice, NoticeKind, OnConflict, Outcome, OutcomeStatus, PathNoteKind, Redo, Revert, Session,
    Undo,
};

use crate::support::{Sandbox, assert_same, done, paths, redo, shell_call, undo};

const TOPIC: &str = "git switch -qc topic; echo topic >a; echo t >t; commit; git switch -q -; echo main >b; commit\n";
const CLASH: &str = "echo clash >a; commit\n";

/// All that a person can see of the repository in the current folder, but for the reflogs and what
/// `git status` quotes from them.
pub const STATE: &str = r"export GIT_OPTIONAL_LOCKS=0
    git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref refs/heads refs/tags refs/notes refs/replace
    git stash list --format='%H %gs'; git ls-files -sv; git worktree list --porcelain
    git config --list | sort; cat $(git rev-parse --git-path info/sparse-checkout) 2>/dev/null || true
    git status | sed 's/^HEAD detached.*/detached/'
    git fsck --no-dangling --no-progress 2>&1 | grep -v '^notice' || true";
pub const GIT_BYTES: &str = "find .git -type f -exec cksum {} + | sort";

pub fn with_git() -> Undo {
    Undo::last_turn().git(GitChoice::Undo)
}

pub fn repository(setup: &str) -> Sandbox {
    Sandbox::repository(&format!("git branch -M main\n{setup}"))
}

#[track_caller]
pub fn conflict(session: &Session, undo: Undo) -> (PathNoteKind, String) {
    let outcome = session.undo(undo).unwrap();
    assert_eq!(outcome.status, OutcomeStatus::Conflict, "{outcome:?}");
    let note = outcome.conflicts.iter().find(|note| note.in_git).unwrap();
    assert_eq!(note.path, ".git");
    assert!(outcome.choices.unwrap().git.contains(&GitChoice::Keep));
    (note.kind, note.reason.clone())
}

pub fn has_notice(outcome: &Outcome, kind: NoticeKind) -> bool {
    outcome.notices.iter().any(|notice| notice.kind == kind)
}

/// `state` prints what must come back.
#[track_caller]
pub fn round_trip(sandbox: &Sandbox, script: &str, state: &str) -> Session {
    let session = sandbox.open();
    let before = (sandbox.sh(state), sandbox.listing());
    sandbox.turn(&session, script);
    let after = (sandbox.sh(state), sandbox.listing());
    assert_ne!(before.0, after.0, "{script}");
    for _ in 0..2 {
        done(session.undo(with_git()));
        assert_eq!(sandbox.sh(state), before.0, "{script}");
        assert_same(&sandbox.listing(), &before.1);
        redo(&sandbox.open());
        assert_eq!(sandbox.sh(state), after.0, "{script}");
        assert_same(&sandbox.listing(), &after.1);
    }
    session
}

#[test]
fn additions_are_named_and_stay_unless_git_is_undone_too() {
    for (script, words) in [
        (
            "echo 2 >a; commit; echo 3 >a; commit",
            "made 2 commits on main",
        ),
        (
            "git switch -qc work; echo 2 >a; commit",
            "switched from main to the new branch work, made 1 commit on work",
        ),
        (
            "git tag -am one v1; git branch a/b",
            "made the branch a/b, made the tag v1",
        ),
        ("echo 2 >a; git stash -q", "made 1 stash"),
        (
            "git mv a c; echo n >n; git add -N n",
            "changed what is staged for 3 files",
        ),
        ("git cherry-pick topic", "made 1 commit on main"),
        (
            "git notes add -m seen",
            "changed the notes in refs/notes/commits",
        ),
    ] {
        let sandbox = repository(TOPIC);
        round_trip(&sandbox, script, STATE);
        let session = sandbox.open();
        assert_eq!(session.turns().unwrap()[0].git[0].did.join(", "), words);
        let bytes = sandbox.sh(GIT_BYTES);
        let outcome = undo(&session);
        assert!(has_notice(&outcome, NoticeKind::GitStays) && outcome.warnings[0].ends_with(words));
        assert_eq!(sandbox.sh(GIT_BYTES), bytes);
    }
}

#[test]
fn anything_else_stops_a_plain_undo() {
    let stashes = "echo 1 >a; git stash -q; echo 2 >a; git stash -q; git gc -q";
    let upstream = "git clone -q . ../up; (cd ../up; echo theirs >a; commit)";
    for (setup, script, words) in [
        ("", "git switch -q topic", "switched from main to topic"),
        (
            "",
            "git switch -qc copy topic",
            "switched from main to copy",
        ),
        ("", "git merge -q topic", "merged into main"),
        (CLASH, "git merge topic || true", "left a merge in progress"),
        (
            CLASH,
            "git rebase topic || true",
            "left a rebase in progress",
        ),
        (
            CLASH,
            "git cherry-pick topic || true",
            "left a cherry-pick in progress",
        ),
        (
            "echo x >a; commit; git merge topic || true",
            "echo y >a; commit",
            "ended a merge that was in progress",
        ),
        (
            "",
            "git merge -q --squash topic",
            "left a squashed merge in progress",
        ),
        (
            "",
            "git branch -m main trunk",
            "renamed the branch main to trunk;",
        ),
        (
            "git config core.logAllRefUpdates false; rm -r .git/logs",
            "git switch -qc copy topic",
            "switched from main to copy",
        ),
        ("", "git rebase -q topic", "rebased main"),
        (
            "",
            "git commit -q --amend -m other",
            "amended a commit on main",
        ),
        ("echo mine >>a", "git reset -q --hard HEAD~", "reset main"),
        (
            "git gc -q",
            "git branch -qD topic",
            "deleted the branch topic",
        ),
        (
            "",
            "git branch -m topic topic/x; git gc -q",
            "renamed the branch topic to topic/x",
        ),
        (
            "git tag -am one v1; git gc -q",
            "git tag -d v1",
            "deleted the tag v1",
        ),
        (stashes, "git stash drop -q 'stash@{1}'", "dropped 1 stash"),
        (stashes, "git stash clear", "dropped 2 stashes"),
        (upstream, "git pull -q ../up main", "pulled into main"),
        (
            "",
            "git bisect start HEAD HEAD~ || true",
            "left a bisection in progress",
        ),
    ] {
        let sandbox = repository(&format!("{TOPIC}{setup}"));
        let session = round_trip(&sandbox, script, STATE);
        let bytes = sandbox.sh(GIT_BYTES);
        for choice in [OnConflict::Fail, OnConflict::Keep, OnConflict::Overwrite] {
            let (kind, reason) = conflict(&session, Undo::last_turn().on_conflict(choice));
            assert!(
                kind == PathNoteKind::Git && reason.contains(words),
                "{script}: {reason}"
            );
        }
        done(session.undo(Undo::last_turn().git(GitChoice::Keep)));
        assert_eq!(sandbox.sh(GIT_BYTES), bytes);
    }
}

#[test]
fn every_layout_of_a_repository_goes_back() {
    let work =
        "echo n >n; git add n; git commit -qm more; git switch -qc new; echo 2 >n; git add n";
    for setup in [
        "init",
        "init --object-format=sha256; echo a >a; commit; git gc -q",
        "init; git config index.version 4; git config index.skipHash true; echo a >a; commit",
        "init; git config core.splitIndex true; echo a >a; commit",
        "init; mkdir d e; echo a | tee d/a e/a; commit; git sparse-checkout set --sparse-index d",
        "init --separate-git-dir ../outside/data; echo a >a; commit",
        "(cd ../outside; init; echo a >a; commit; git worktree add -q ../project)",
    ] {
        let sandbox = Sandbox::empty();
        sandbox.sh(setup);
        round_trip(&sandbox, work, STATE);
    }
    for setup in [
        "git clone -q . inner",
        "git worktree add -q inner",
        "git clone -q . ../up; git submodule -q add ../up inner; commit",
    ] {
        let state = format!("{STATE}\ncd inner\n{STATE}");
        round_trip(
            &repository(setup),
            &format!("git tag v1; (cd inner; {work})"),
            &state,
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn an_added_worktree_goes_whole_or_stays_whole() {
    for place in ["../outside/new/tree", "build/tree", "trees/one"] {
        let sandbox = repository("tick");
        let script =
            format!("git worktree add -q {place}; cd {place}; echo 2 >a; commit; echo 1 >.env");
        let state = format!("{STATE}\nls -A . ../outside; cat {place}/.env 2>&1 || true");
        let session = round_trip(&sandbox, &script, &state);
        let whole = sandbox.sh(&state);
        done(session.undo(Undo::last_turn().git(GitChoice::Keep)));
        assert_eq!(sandbox.sh(&format!("cd {place}; git status --short")), "");
        redo(&session);
        assert_eq!(sandbox.sh(&state), whole);
        sandbox.sh(&format!("tick; echo mine >{place}/b"));
        assert!(conflict(&session, with_git()).1.contains("worked in since"));
    }
}

#[test]
fn the_persons_later_work_stays_or_is_a_conflict() {
    let sandbox = repository("git branch release");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; commit");
    sandbox.sh("git tag mine; echo mine >b; git add b");
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh("git tag; git status --short"), "mine\nM  b\n");
    redo(&session);

    sandbox.sh("commit; git switch -q release");
    for undo in [Undo::last_turn(), with_git()] {
        assert!(
            conflict(&session, undo)
                .1
                .contains("switched from main to release")
        );
    }
    sandbox.sh("git switch -q main");
    assert_eq!(conflict(&session, with_git()).0, PathNoteKind::ChangedSince);
    done(session.undo(with_git().on_conflict(OnConflict::Overwrite)));
    assert_eq!(
        sandbox.sh("git fsck --unreachable --no-progress; git rev-list --count main"),
        "1\n"
    );
}

#[test]
fn a_switch_that_stays_at_its_commit_stops_only_an_undo_of_work_in_git() {
    let no_reflog = "git config core.logAllRefUpdates false; rm -r .git/logs";
    for (setup, work, switch, stops) in [
        ("", "", "git switch -qc mine", false),
        ("", "", "git switch -qc mine; commit", false),
        ("git branch same", "", "git switch -q same", false),
        ("", "git tag v1", "git switch -qc mine", true),
        (TOPIC, "", "git switch -qc mine topic", true),
        (
            &format!("{TOPIC}{no_reflog}"),
            "",
            "git switch -q topic",
            true,
        ),
        ("", "", "commit; git switch -q --orphan mine", true),
    ] {
        let sandbox = repository(setup);
        let session = sandbox.open();
        sandbox.turn(&session, &format!("echo 2 >src/m; {work}"));
        sandbox.sh(switch);
        if stops {
            let (_, reason) = conflict(&session, Undo::last_turn());
            assert!(
                reason.contains("has since been switched"),
                "{switch}: {reason}"
            );
        } else {
            undo(&session);
            sandbox.sh("git switch -qc again");
            redo(&session);
        }
    }
}

#[test]
fn an_undo_says_when_the_persons_commit_holds_what_it_takes_back() {
    for (between, afterwards, held) in [
        ("", "commit", Some("changes to 2 files")),
        ("", "git commit -qm mine b", Some("change to b")),
        (
            "",
            "git add a b; git commit -qm mine b",
            Some("change to b"),
        ),
        ("", "git add a", None),
        ("echo mine >b; git commit -qm mine b", "", None),
    ] {
        let sandbox = repository("");
        let session = sandbox.open();
        let first = sandbox.turn(&session, "echo 2 >a");
        sandbox.sh(between);
        sandbox.turn(&session, "echo 2 >b");
        sandbox.sh(afterwards);
        let notices = done(session.undo(Undo::turn(first))).notices;
        let told = notices
            .iter()
            .find_map(|it| it.message.split_once("still holds the "));
        assert_eq!(told.map(|(_, what)| what), held, "{between}{afterwards}");
    }
}

#[test]
fn no_commit_becomes_unreachable() {
    let sandbox = repository("");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "echo 2 >a; git stash -q; git branch side $(git commit-tree -m side HEAD^{tree})",
    );
    let state = sandbox.sh(STATE);
    done(session.undo(with_git()));
    sandbox.sh("git gc -q --prune=now");
    redo(&session);
    assert_eq!(sandbox.sh(STATE), state);
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn what_cannot_be_written_is_refused_and_nothing_changes() {
    let prune = "git branch -qD topic; git reflog expire --expire=now --all; git gc -q --prune=now";
    for (script, afterwards, kind, words) in [
        (
            prune,
            "",
            PathNoteKind::GitBlocked,
            "no longer has the object",
        ),
        ("rm -rf .git", "", PathNoteKind::GitBlocked, "gone"),
        (
            "rm -rf .git; init; commit",
            "",
            PathNoteKind::GitBlocked,
            "gone",
        ),
        (
            "commit",
            "touch .git/index.lock",
            PathNoteKind::InUse,
            "index.lock",
        ),
        (
            "commit",
            "touch .git/refs/heads/main.lock",
            PathNoteKind::InUse,
            "main.lock",
        ),
        (
            "git branch new",
            "git worktree add -q ../tree new",
            PathNoteKind::GitBlocked,
            "another worktree",
        ),
        (
            "commit",
            "git merge topic || true",
            PathNoteKind::GitBlocked,
            "a merge has been begun",
        ),
    ] {
        let sandbox = repository(TOPIC);
        let session = sandbox.open();
        sandbox.turn(&session, &format!("echo 2 >a; {script}"));
        sandbox.sh(afterwards);
        let everything = || sandbox.sh("find . -type f -exec cksum {} + | sort");
        let before = everything();
        let (found, reason) = conflict(&session, with_git().on_conflict(OnConflict::Overwrite));
        assert!(
            found == kind && reason.contains(words),
            "{script}: {reason}"
        );
        assert_eq!(everything(), before);
    }
}

#[test]
fn a_commit_that_is_on_a_remote_is_named() {
    for (push, is_named) in [("git push -q origin main", true), ("", false)] {
        let sandbox =
            repository("git clone -q --bare . ../up; git remote add origin ../up; git fetch -q");
        let session = sandbox.open();
        sandbox.turn(&session, &format!("echo 2 >a; commit; {push}"));
        let remote = || sandbox.sh("git rev-parse origin/main; git -C ../up rev-parse main");
        let before = remote();
        assert_eq!(
            has_notice(&done(session.undo(with_git())), NoticeKind::OnRemote),
            is_named
        );
        assert_eq!(remote(), before);
    }
}

#[test]
fn a_refreshed_index_is_no_change_and_staging_a_file_stores_little() {
    let sandbox = repository("mkdir d; cd d; for n in $(seq 5000); do echo $n >$n; done; commit");
    let session = sandbox.open();
    sandbox.turn(&session, "touch a; git status; git pack-refs --all");
    assert!(session.turns().unwrap()[0].git.is_empty());
    let stored = || {
        sandbox
            .sh("cat ../home/sessions/*/*/*.pack | wc -c")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let before = stored();
    sandbox.turn(&session, "echo 2 >a; git add a");
    assert!(stored() - before < 30_000);
}

#[test]
fn git_during_a_call_that_cannot_have_run_it_is_the_persons() {
    let sandbox = repository("git worktree add -q ../tree");
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    let edit = shell_call("").path("a");
    session
        .record(edit, || sandbox.sh("echo 2 >a; git tag mine"))
        .capture
        .unwrap();
    let in_another_worktree = || sandbox.sh("cd ../tree; echo 2 >b; commit");
    let recorded = session.record(shell_call("git add a"), in_another_worktree);
    recorded.capture.unwrap();
    let state = || sandbox.sh("git for-each-ref");
    let before = state();
    assert!(done(session.undo(with_git())).git.is_empty());
    assert_eq!(state(), before);
}

#[test]
fn a_revert_takes_git_back_and_can_be_undone_in_turn() {
    let sandbox = repository(TOPIC);
    let session = sandbox.open();
    let first = sandbox.turn(&session, "git branch -qD topic");
    sandbox.turn(&session, "echo 2 >a; commit");
    let state = sandbox.sh(STATE);
    assert_eq!(
        paths(&session.revert(Revert::of(first)).unwrap().conflicts),
        [".git"]
    );
    done(session.revert(Revert::of(first).git(GitChoice::Undo)));
    assert_eq!(sandbox.sh("git show topic:t :a"), "t\n2\n");
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh(STATE), state);
}

#[test]
fn only_the_persons_own_settings_make_a_choice_the_default() {
    let sandbox = repository(&format!("{TOPIC}echo 'git = \"undo\"' >.turnback.toml"));
    let session = sandbox.open();
    sandbox.turn(&session, "git switch -q topic");
    assert_eq!(conflict(&session, Undo::last_turn()).0, PathNoteKind::Git);
    sandbox.sh("mv .turnback.toml ../home/config.toml");
    undo(&session);
    assert_eq!(sandbox.sh("git branch --show-current"), "main\n");
    assert!(
        session
            .begin_turn("next")
            .unwrap()
            .undone
            .contains(&".git".into())
    );
}

#[test]
fn what_the_person_has_built_on_is_not_taken_from_under_it() {
    for (script, afterwards, stops_plain_undo) in [
        (
            "git merge topic || true; echo both >a; git add a",
            "git commit -qm merged",
            true,
        ),
        (
            "git rebase topic || true; echo both >a; git add a",
            "GIT_EDITOR=true git rebase --continue",
            true,
        ),
        ("echo n >n; git add n", "git commit -qm mine", false),
    ] {
        let sandbox = repository(&format!("{TOPIC}{CLASH}"));
        let session = sandbox.open();
        sandbox.turn(&session, script);
        sandbox.sh(afterwards);
        conflict(&session, with_git());
        let plain = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(
            plain.status == OutcomeStatus::Conflict,
            stops_plain_undo,
            "{script}"
        );
    }
}

#[test]
fn work_in_a_worktree_between_two_turns_is_the_persons() {
    for work in [
        "echo mine >../tree/mine",
        "mv ../old ../tree/",
        "git -C ../tree commit -q --allow-empty -m mine",
    ] {
        let sandbox = repository("echo 1 >../old");
        let session = sandbox.open();
        let first = sandbox.turn(&session, "git worktree add -q --detach ../tree");
        sandbox.sh(&format!("tick; {work}; tick"));
        sandbox.turn(&session, "echo 2 >a");
        assert!(
            conflict(&session, Undo::turn(first).git(GitChoice::Undo))
                .1
                .contains("worked in since")
        );
    }
}

#[test]
fn a_redo_stops_on_another_branch_and_where_objects_are_gone() {
    for (script, afterwards) in [
        ("echo 2 >a", "git switch -q --orphan other"),
        (
            "git worktree add -q ../tree; echo s >../tree/s; git -C ../tree add s",
            "git gc -q --prune=now",
        ),
    ] {
        let sandbox = repository("");
        let session = sandbox.open();
        sandbox.turn(&session, script);
        done(session.undo(with_git()));
        sandbox.sh(afterwards);
        assert_eq!(
            session.redo(Redo::new()).unwrap().conflicts[0].kind,
            PathNoteKind::GitBlocked
        );
    }
}

#[test]
fn a_root_that_is_a_subfolder_takes_back_only_what_stays_inside() {
    for (script, status) in [
        ("echo 2 >src/m; commit", OutcomeStatus::Done),
        ("git cherry-pick topic", OutcomeStatus::Conflict),
    ] {
        let sandbox = repository(TOPIC);
        let root = sandbox.root.join("src");
        let session = sandbox.options().root(&root).open(&root, "chat").unwrap();
        sandbox.turn(&session, script);
        assert_eq!(session.undo(with_git()).unwrap().status, status);
        assert_eq!(sandbox.sh("git status --short"), "");
    }
}

#[test]
fn undoing_git_is_offered_only_if_it_would_not_be_refused() {
    for (afterwards, offered) in [
        ("true", &[GitChoice::Keep, GitChoice::Undo][..]),
        ("git branch topic/x", &[GitChoice::Keep]),
    ] {
        let sandbox = repository(TOPIC);
        let session = sandbox.open();
        sandbox.turn(&session, "git branch -qD topic");
        sandbox.sh(afterwards);
        let outcome = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(outcome.choices.unwrap().git, offered, "{afterwards}");
        let says_why = outcome.conflicts[0]
            .reason
            .ends_with("topic/x is in the way of topic");
        assert_eq!(says_why, offered == [GitChoice::Keep]);
        let choice = *offered.last().unwrap();
        assert_eq!(
            done(session.undo(Undo::last_turn().git(choice))).choices,
            None
        );
    }
}
