//! Repositories that keep their refs in tables, checked against the real git.

use turnback::{GitChoice, NoticeKind, PathNoteKind, Undo};

use crate::git::{STATE, conflict, has_notice, round_trip, with_git};
use crate::support::{Sandbox, done, redo, undo};

const REFTABLE: &str = "--ref-format=reftable -b main";
const TOPIC: &str =
    "git switch -qc topic; echo topic >a; commit; git switch -q -; echo main >a; commit\n";
/// What `STATE` leaves out: peeled tags, the stash's times, and the refs of an operation.
const DETAILS: &str = "git show-ref -d; git stash list --date=iso --format='%gd %gn %ge'
    git for-each-ref --include-root-refs | grep -v ORIG_HEAD";

fn repository(setup: &str) -> Sandbox {
    Sandbox::repository_with(REFTABLE, setup)
}

#[test]
fn each_kind_of_work_is_named_and_goes_back() {
    let stashes = "export TZ=XXX+3:30; for n in 1 2 3; do echo $n >b; git stash -q; done; git tag -am old old";
    for (hash, script, words) in [
        (
            "sha1",
            "echo 2 >a; commit; git pack-refs; echo 3 >a; commit",
            "made 2 commits on main",
        ),
        (
            "sha256",
            "git commit -q --amend -m other; git tag -d old",
            "amended a commit on main, deleted the tag old",
        ),
        ("sha256", "git stash drop -q stash@{1}", "dropped 1 stash"),
        (
            "sha1",
            "git stash clear; git branch -qD topic",
            "deleted the branch topic, dropped 3 stashes",
        ),
        (
            "sha1",
            "git cherry-pick topic || true",
            "left a cherry-pick in progress",
        ),
        (
            "sha1",
            "git bisect start HEAD HEAD~",
            "left a bisection in progress",
        ),
    ] {
        let options = format!("{REFTABLE} --object-format={hash}");
        let sandbox = Sandbox::repository_with(&options, &format!("{TOPIC}{stashes}"));
        let state = format!("{STATE}\n{DETAILS}");
        let before = sandbox.sh(&state);
        let session = round_trip(&sandbox, script, &state);
        assert_eq!(session.turns().unwrap()[0].git[0].did.join(", "), words);

        // Git merges the new tables with its own, and builds on them.
        done(session.undo(with_git()));
        let reflogs = sandbox.sh("git reflog --all");
        sandbox.sh("git pack-refs; test $(wc -l <.git/reftable/tables.list) = 1");
        assert_eq!(sandbox.sh(&state), before);
        assert_eq!(sandbox.sh("git reflog --all"), reflogs);
        sandbox.sh("echo more >b; commit; git fsck --no-dangling --no-progress");
    }
}

#[test]
fn tables_with_many_blocks_and_indexes_are_read_whole() {
    // Blocks this small give each index several levels.
    let sandbox = repository(
        "git config reftable.blockSize 256
        seq -f 'create refs/heads/b%g HEAD' 120 | git update-ref --stdin -m made
        seq -f 'create refs/tags/t%g HEAD' 700 | git update-ref --stdin
        for n in 1 2 3 4; do echo $n >b; git stash -q; done; git pack-refs; git config --unset reftable.blockSize",
    );
    let script = "git for-each-ref --format='delete %(refname)' 'refs/heads/b*' refs/tags | git update-ref --stdin
        git stash clear";
    let state = format!("{STATE}\n{DETAILS}");
    let before = sandbox.sh(&state);
    let session = sandbox.open();
    sandbox.turn(&session, script);
    done(session.undo(with_git()));
    assert_eq!(sandbox.sh(&state), before);
    sandbox.sh("git pack-refs");
    assert_eq!(sandbox.sh(&state), before);
}

#[test]
fn a_commit_or_a_fetch_does_not_stop_a_plain_undo_and_a_push_is_noticed() {
    let sandbox = repository(
        "git init -q --bare ../up; git remote add origin ../up; git config reftable.blockSize 256
        seq -f 'create refs/heads/b%g HEAD' 200 | git update-ref --stdin -m made",
    );
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "echo 2 >a; commit; git push -q origin main; git fetch -q; git pack-refs",
    );
    assert!(undo(&session).warnings[0].ends_with("made 1 commit on main"));
    redo(&session);
    assert!(has_notice(
        &done(session.undo(with_git())),
        NoticeKind::OnRemote
    ));
}

#[test]
fn a_switch_stops_an_undo_in_a_linked_worktree_too() {
    let linked = Sandbox::empty();
    linked.sh(&format!(
        "(cd ../outside; init {REFTABLE}; echo a >a; commit; git worktree add -q ../project)"
    ));
    for sandbox in [repository(""), linked] {
        sandbox.sh("git branch other; git branch third");
        let session = round_trip(&sandbox, "git switch -q other; echo 2 >a; commit", STATE);
        let (kind, reason) = conflict(&session, Undo::last_turn());
        assert!(
            kind == PathNoteKind::Git && reason.contains("to other"),
            "{reason}"
        );
        sandbox.sh("git switch -q third");
        let (_, reason) = conflict(&session, Undo::last_turn());
        assert!(reason.contains("switched from other to third"), "{reason}");
    }
}

#[test]
fn an_added_worktree_goes_and_returns_unless_it_has_been_worked_in() {
    let sandbox = repository("");
    let script =
        "git worktree add -q ../outside/w; git -C ../outside/w commit -q --allow-empty -m 1";
    let session = round_trip(&sandbox, script, STATE);
    sandbox.sh("tick; git -C ../outside/w switch -q --detach");
    assert_eq!(conflict(&session, with_git()).0, PathNoteKind::ChangedSince);
}

#[test]
fn nothing_is_written_while_git_holds_the_list() {
    let sandbox = repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a; commit");
    sandbox.sh("touch .git/reftable/tables.list.lock");
    assert_eq!(conflict(&session, with_git()).0, PathNoteKind::InUse);
}

#[test]
fn an_unknown_format_or_a_damaged_table_stops_every_undo_until_git_is_kept() {
    for (setup, words) in [
        (
            "git config extensions.refStorage reftable:///refs",
            "extensions.refStorage = reftable:///refs",
        ),
        (
            "git config extensions.future yes",
            "extensions.future = yes",
        ),
        ("git config core.repositoryFormatVersion 2", "Version = 2"),
        (
            "for table in .git/reftable/*.ref; do echo >>$table; done",
            "damaged",
        ),
    ] {
        let sandbox = repository(setup);
        let session = sandbox.open();
        sandbox.turn(&session, "echo 2 >a");
        for request in [Undo::last_turn(), with_git()] {
            let outcome = session.undo(request).unwrap();
            assert!(outcome.conflicts[0].reason.contains(words), "{outcome:?}");
            assert_eq!(outcome.choices.unwrap().git, [GitChoice::Keep]);
        }
        let outcome = done(session.undo(Undo::last_turn().git(GitChoice::Keep)));
        assert!(outcome.warnings[0].contains(words));
        assert_eq!(sandbox.read("a"), "a\n");
        redo(&session);
    }
}
