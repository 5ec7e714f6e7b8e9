//! What an undo leaves, returning that too, and completing the last undo.

use turnback::{Action, ErrorKind, GitChoice, OnConflict, Outcome, Restore, Undo};

use crate::support::{Sandbox, assert_same, done, paths, redo, undo};

fn left(outcome: &Outcome) -> Vec<(&str, Action)> {
    let left = outcome.left.iter();
    left.map(|change| (&*change.path, change.action)).collect()
}

fn sandbox() -> Sandbox {
    Sandbox::repository(
        "seq 9 >long; mkdir lib; echo m >lib/m; echo '*.secret' >>.git/info/exclude; echo 1 >key.secret; git add -A; git commit -qm more",
    )
}

#[test]
fn all_that_still_differs_is_left_or_a_kept_conflict() {
    let sandbox = sandbox();
    let session = sandbox.open();
    sandbox.turn(&session, "echo 1 >clash; echo 1 >kept; echo 10 >>long");
    sandbox.sh("echo 2 >clash; { echo 0; seq 10; } >long; rm -r lib; echo 1 >new.secret");
    let request = Undo::last_turn().keep("kept").on_conflict(OnConflict::Keep);
    let preview = session.undo(request.clone().dry_run(true)).unwrap();
    let mut expected = vec![
        ("kept", Action::Create),
        ("lib", Action::Delete),
        ("lib/m", Action::Delete),
        ("long", Action::Modify),
    ];
    assert_eq!(left(&preview), expected);

    sandbox.sh("echo mine >notes");
    let outcome = done(session.undo(request.plan(preview.plan.unwrap())));
    expected.push(("notes", Action::Create));
    assert_eq!(left(&outcome), expected);
    assert_eq!(paths(&outcome.conflicts), ["clash"]);
}

#[test]
fn one_redo_takes_back_an_undo_and_all_that_completed_it() {
    let steps: [&[&[&str]]; 3] = [
        &[&["."]],
        &[&[], &["."]],
        &[&["lib"], &["long"], &["notes"]],
    ];
    for requests in steps {
        let sandbox = sandbox();
        let session = sandbox.open();
        let good = sandbox.turn(&session, "echo good >good");
        let before = sandbox.listing();
        sandbox.turn(&session, "echo 10 >>long");
        sandbox.sh("{ echo 0; seq 10; } >long; rm -r lib; echo mine >notes");
        let after = sandbox.listing();
        for (index, also) in requests.iter().enumerate() {
            let request = also.iter().fold(Undo::last_turn(), Undo::also);
            let outcome = done(sandbox.open().undo(request));
            assert_eq!(outcome.completes.is_some(), index > 0);
            assert_eq!(outcome.left.is_empty(), index + 1 == requests.len());
        }
        assert_same(&sandbox.listing(), &before);
        assert_eq!(session.status().unwrap().surface, [good]);
        redo(&session);
        assert_same(&sandbox.listing(), &after);
        assert!(session.status().unwrap().active_rewinds.is_empty());
    }
}

#[test]
fn a_path_that_cannot_be_meant_costs_no_turn() {
    let sandbox = sandbox();
    let session = sandbox.open();
    let good = sandbox.turn(&session, "echo good >good");
    sandbox.turn(&session, "echo bad >long");
    let refusal = |path| {
        session
            .undo(Undo::last_turn().also(path))
            .unwrap_err()
            .kind()
    };
    assert_eq!(refusal("lbi"), ErrorKind::InvalidInput);
    assert_eq!(refusal("key.secret"), ErrorKind::NotRecorded);
    undo(&session);
    for path in ["lbi", "lib", "long", "."] {
        assert_eq!(refusal(path), ErrorKind::InvalidInput, "{path}");
    }
    assert_eq!(session.status().unwrap().surface, [good]);
}

#[test]
fn returning_everything_keeps_an_only_copy() {
    for (by_agent, completes) in [(true, false), (true, true), (false, false), (false, true)] {
        let sandbox = sandbox();
        let session = sandbox.open();
        if by_agent {
            sandbox.turn(&session, "cp key.secret moved; rm key.secret");
        } else {
            sandbox.turn(&session, "echo bad >long");
            sandbox.sh("mv key.secret moved");
        }
        if completes {
            undo(&session);
        }
        let outcome = done(session.undo(Undo::last_turn().also(".")));
        assert_eq!(sandbox.read("moved"), "1\n", "{by_agent} {completes}");
        assert!(paths(&outcome.unprotected).contains(&"moved"));
    }
}

#[test]
fn git_completes_an_undo_that_left_it_and_otherwise_takes_the_next_turn() {
    let sandbox = sandbox();
    let session = sandbox.open();
    let state = || sandbox.sh("git rev-parse HEAD; git status --porcelain");
    let start = state();
    sandbox.turn(&session, "echo good >long; git commit -qam good");
    let good = state();
    sandbox.turn(&session, "echo bad >long; git commit -qam bad");
    let bad = state();
    let with_git = || done(session.undo(Undo::last_turn().git(GitChoice::Undo)));

    let first = undo(&session);
    assert_eq!((with_git().completes, state()), (first.seq, good.clone()));
    assert_eq!((with_git().completes, state()), (None, start));
    redo(&session);
    assert_eq!(state(), good);
    redo(&session);
    assert_eq!(state(), bad);
}

#[test]
fn the_next_turn_is_told_once_what_has_stayed() {
    let sandbox = sandbox();
    sandbox.sh("echo node_modules >>.git/info/exclude");
    let session = sandbox.open();
    let script = "echo bad >long; git commit -qam bad; rm key.secret; mkdir -p node_modules/x";
    sandbox.turn(&session, script);
    undo(&session);
    let told = session.begin_turn("next").unwrap().stayed.join("; ");
    for word in ["commit", "key.secret", "node_modules"] {
        assert!(told.contains(word), "{told}");
    }
    assert!(session.begin_turn("next").unwrap().stayed.is_empty());

    sandbox.turn(&session, "echo 1 >long; git commit -qam again");
    undo(&session);
    redo(&session);
    assert!(session.begin_turn("next").unwrap().stayed.is_empty());
}

#[test]
fn the_newest_logged_version_can_be_restored_from_any_session() {
    let sandbox = sandbox();
    let other = sandbox.open_as("other");
    sandbox.turn(&other, "true");
    let session = sandbox.open();
    sandbox.turn(&session, "echo good >long");
    sandbox.sh("echo spoiled >long");
    let newest = other.all_versions("long").unwrap().pop().unwrap();
    assert_eq!(newest.session, session.id());
    done(session.restore(Restore::before(newest.seq).path("long")));
    assert_eq!(sandbox.read("long"), "good\n");
}

#[test]
fn a_cache_that_ignores_itself_is_not_among_what_is_left() {
    let sandbox = sandbox();
    let session = sandbox.open();
    sandbox.turn(&session, "echo bad >long");
    sandbox.sh("mkdir .ruff_cache own; echo '*' | tee own/.gitignore >.ruff_cache/.gitignore");
    assert_eq!(left(&undo(&session)), [("own", Action::Create)]);
}

#[test]
fn packages_that_stay_in_an_ignored_environment_are_told_of() {
    let packages = ".venv/lib/python3.11/site-packages";
    for (made, expected) in [("six", &[packages][..]), ("__pycache__", &[])] {
        let sandbox = sandbox();
        sandbox.sh(&format!(
            "echo .venv >>.git/info/exclude; mkdir -p {packages}; touch .venv/pyvenv.cfg
            echo 'mkdir {packages}/{made}' >../pip"
        ));
        let session = sandbox.open();
        sandbox.turn(&session, "pip() { sh ../pip; }; pip install six");
        assert_eq!(paths(&undo(&session).unprotected), expected);
        let told = session.begin_turn("next").unwrap().stayed;
        assert_eq!(told.len(), expected.len(), "{told:?}");
    }
}
