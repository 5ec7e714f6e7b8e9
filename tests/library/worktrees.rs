//! A turn that adds a worktree and enters it, as Claude Code does.
#![cfg(unix)]

use turnback::{Diff, End, GitChoice, Job, OutcomeStatus, Page, Session, Undo};

use crate::support::{Sandbox, assert_same, done, redo, shell_call, written};

/// One worktree that the session records, and one that is a workspace of its own.
const PLACES: [&str; 2] = ["trees/feat", "build/feat"];
/// No system gives out such a pid.
const ENDED: &str = "claude session feat (pid 2000000000 start 1)";

fn enter_and_work(sandbox: &Sandbox, place: &str, lock: &str) -> Session {
    let session = sandbox.open();
    let add = format!("git worktree add -q {place}; git worktree lock --reason '{lock}' {place}");
    sandbox.turn(&session, &add);
    sandbox.call(
        &session,
        &format!("cd {place}; echo 2 >a; git commit -qam 2"),
    );
    session
}

#[test]
fn a_worktree_stays_while_the_agent_is_in_it_and_the_work_there_goes_back() {
    let lock = format!("claude session feat (pid {} start 1)", std::process::id());
    for place in PLACES {
        let sandbox = Sandbox::repository("");
        let session = enter_and_work(&sandbox, place, &lock);
        let file = format!("{place}/a");
        let turn = session.turn_page(Page::default()).unwrap().turns.remove(0);
        assert_eq!((turn.files.len(), turn.folders.len()), (1, 0), "{turn:?}");
        let did = turn.git.iter().flat_map(|work| &work.did);
        let commits: Vec<_> = did.filter(|words| words.contains("commit on")).collect();
        assert_eq!(commits, ["made 1 commit on feat"], "{turn:?}");
        let files = session.diff(Diff::last_turn()).unwrap();
        assert_eq!((files.len(), &files[0].path), (1, &file));

        let state = || sandbox.sh(&format!("cd {place}; cat a b; git rev-list --count feat"));
        for (undo, commits) in [
            (Undo::last_turn(), 2),
            (Undo::last_turn().git(GitChoice::Keep), 2),
            (Undo::last_turn().git(GitChoice::Undo), 1),
        ] {
            let outcome = done(session.undo(undo));
            assert_eq!(written(&outcome), [&file]);
            assert_eq!(state(), format!("a\nb\n{commits}\n"));
            let mut notices = outcome.notices.iter();
            assert!(notices.any(|notice| notice.message.contains("still in it")));
            assert!(outcome.left.is_empty(), "{outcome:?}");
            redo(&session);
            assert_eq!(state(), "2\nb\n2\n");
        }
    }
}

#[test]
fn a_lock_keeps_a_worktree_unless_its_process_has_ended() {
    for place in PLACES {
        let sandbox = Sandbox::repository("");
        let before = sandbox.listing();
        let session = enter_and_work(&sandbox, place, "on a memory stick");
        let with_git = || session.undo(Undo::last_turn().git(GitChoice::Undo));
        assert_eq!(with_git().unwrap().status, OutcomeStatus::Conflict);
        sandbox.sh(&format!("echo '{ENDED}' >.git/worktrees/feat/locked"));
        done(with_git());
        assert_same(&sandbox.listing(), &before);
    }
}

#[test]
fn what_the_agent_writes_in_its_worktree_between_calls_is_not_the_persons_work() {
    for place in PLACES {
        let sandbox = Sandbox::repository("");
        let session = enter_and_work(&sandbox, place, ENDED);
        let job = format!("cd {place}; echo 1 >new");
        session.begin_call(shell_call(&job).detached(true)).unwrap();
        session
            .end_call(End::new("call").job(Job::hosted("job")))
            .unwrap();
        sandbox.sh(&format!("tick; {job}"));
        session.end_job("job").unwrap();
        sandbox.sh(&format!(
            "tick; cd {place}; mkdir .ruff_cache; echo 1 >.ruff_cache/a"
        ));
        let preview = || {
            let undo = Undo::last_turn().git(GitChoice::Undo).dry_run(true);
            session.undo(undo).unwrap().conflicts
        };
        assert_eq!(preview(), []);
        sandbox.sh(&format!("tick; echo mine >{place}/b"));
        assert!(preview()[0].reason.contains("worked in since"));
    }
}
