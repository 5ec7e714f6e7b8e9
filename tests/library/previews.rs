//! A preview's token serves for the choices made after it, and covers only what it showed.

use turnback::{ErrorKind, GitChoice, OnConflict, OutcomeStatus, Session, Undo};

use crate::support::{Sandbox, assert_same, done};

/// The agent has committed on a new branch, and then the person has run `script`.
fn after_a_commit_and(script: &str) -> (Sandbox, Session) {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let commit = "git switch -qc topic; echo agent >a; git commit -qam agent";
    sandbox.turn(&session, commit);
    sandbox.sh(script);
    (sandbox, session)
}

fn token_of(session: &Session, undo: Undo) -> String {
    session.undo(undo.dry_run(true)).unwrap().plan.unwrap()
}

#[test]
fn one_preview_serves_for_a_git_choice_with_any_conflict_choice() {
    let conflict_choices = [OnConflict::Keep, OnConflict::Markers, OnConflict::Overwrite];
    for git in [GitChoice::Keep, GitChoice::Undo] {
        for on_conflict in conflict_choices {
            for previewed in [Undo::last_turn(), Undo::last_turn().git(git)] {
                let (sandbox, session) = after_a_commit_and("echo mine >a");
                let undo = Undo::last_turn().git(git).on_conflict(on_conflict);
                done(session.undo(undo.plan(token_of(&session, previewed))));
                let has_branch = sandbox.sh("git branch").contains("topic");
                assert_eq!(has_branch, git == GitChoice::Keep);
                let has_mine = sandbox.read("a").contains("mine");
                assert_eq!(has_mine, on_conflict != OnConflict::Overwrite);
            }
        }
    }
}

#[test]
fn a_conflict_that_the_git_choice_brings_up_is_not_overwritten_unseen() {
    let (sandbox, session) = after_a_commit_and("echo mine >a; git commit -qam mine");
    let before = sandbox.listing();
    let early = token_of(&session, Undo::last_turn());
    let with_git = || Undo::last_turn().git(GitChoice::Undo);
    let overwriting = || with_git().on_conflict(OnConflict::Overwrite);

    let error = session.undo(overwriting().plan(&early)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Stale);
    assert!(error.to_string().contains("a conflict in .git"), "{error}");
    let asked = session.undo(with_git().plan(&early)).unwrap();
    assert_eq!(asked.status, OutcomeStatus::Conflict);
    assert_same(&sandbox.listing(), &before);
    assert_eq!(sandbox.sh("git log -1 --format=%s"), "mine\n");

    done(session.undo(overwriting().plan(token_of(&session, with_git()))));
    assert!(!sandbox.sh("git branch").contains("topic"));
}

#[test]
fn a_choice_that_the_preview_has_made_cannot_be_changed() {
    let (_sandbox, session) = after_a_commit_and("echo mine >a");
    let choosing = |git, on_conflict| Undo::last_turn().git(git).on_conflict(on_conflict);
    let token = token_of(&session, choosing(GitChoice::Keep, OnConflict::Keep));
    for other in [
        choosing(GitChoice::Undo, OnConflict::Keep),
        choosing(GitChoice::Keep, OnConflict::Overwrite),
    ] {
        let error = session.undo(other.plan(&token)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Stale);
    }
}
