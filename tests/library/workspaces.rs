//! Turns that span several workspaces.

use std::path::PathBuf;

use turnback::{
    Call, End, ErrorKind, GitChoice, Job, NoticeKind, OnConflict, Outcome, OutcomeStatus, Prompt,
    Redo, Remedy, Revert, Session, Undo, path_to_text,
};

use crate::support::{
    Listing, Sandbox, assert_same, done, listing, paths, redo, shell_call, undo, written,
};

const SECOND: &str = "(cd ../outside; init; echo s >s; echo t >t; mkdir d; echo u >d/u; commit)";
const IN_BOTH: &str = "echo 2 >a; cd ../outside; echo 2 >s; rm t";

/// The workspace and the folder beside it.
fn both(sandbox: &Sandbox) -> Listing {
    let beside = listing(&second(sandbox)).into_iter();
    let beside = beside.map(|(path, state)| (format!("../outside/{path}"), state));
    sandbox.listing().into_iter().chain(beside).collect()
}

fn second(sandbox: &Sandbox) -> PathBuf {
    sandbox.top.join("outside")
}

fn in_second(sandbox: &Sandbox, path: &str) -> String {
    format!("{}/{path}", path_to_text(second(sandbox)))
}

/// The linked session in the second repository.
fn open_second(sandbox: &Sandbox) -> Session {
    let session = sandbox.options().open_latest(second(sandbox)).unwrap();
    assert!(session.is_linked());
    session
}

/// A session that somebody has opened in the second repository, under the first one's id.
fn open_namesake(sandbox: &Sandbox) -> Session {
    sandbox.options().open(second(sandbox), "chat").unwrap()
}

fn leaves_a_workspace(outcome: &Outcome) -> bool {
    let mut kinds = outcome.notices.iter().map(|notice| notice.kind);
    kinds.any(|kind| kind == NoticeKind::OtherWorktree)
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn one_undo_and_one_redo_cover_every_workspace() {
    let places = [
        (SECOND, "../outside"),
        ("git worktree add -q ../outside/tree", "../outside/tree"),
        ("git worktree add -q build/tree", "build/tree"),
        ("git worktree add -q recorded", "recorded"),
    ];
    for ((setup, place), protect) in places
        .into_iter()
        .flat_map(|row| [(row, false), (row, true)])
    {
        let sandbox =
            Sandbox::repository(&format!("{setup}; echo 1 >{place}/x; echo 1 >{place}/y"));
        let open = || {
            sandbox
                .options()
                .protect(protect)
                .open(&sandbox.root, "chat")
        };
        let session = open().unwrap();
        let before = both(&sandbox);
        let first = session.begin_turn("edit").unwrap().seq;
        let edit = Call::new("1", "write").path(format!("{place}/x"));
        let guard = session.guard(edit);
        assert!(guard.begun().unwrap().protected, "{:?}", guard.begun());
        sandbox.sh(&format!("echo 2 >{place}/x"));
        assert_eq!(guard.end().unwrap().changed.len(), 1);
        sandbox.turn(&session, &format!("echo 2 >a; cd {place}; rm y; mkdir new"));
        let after = both(&sandbox);

        let outcome = done(session.undo(Undo::turn(first)));
        assert_same(&both(&sandbox), &before);
        assert_eq!((outcome.turns.len(), outcome.files.len()), (2, 3));
        assert_eq!(paths(&outcome.unprotected), [""; 0], "{place} {protect}");
        assert!(
            outcome.notices.is_empty() && outcome.left.is_empty(),
            "{outcome:?}"
        );
        redo(&open().unwrap());
        assert_same(&both(&sandbox), &after);
    }
}

#[test]
fn a_conflict_in_one_workspace_changes_none() {
    for edited in ["a", "../outside/s"] {
        let sandbox = Sandbox::repository(SECOND);
        let session = sandbox.open();
        sandbox.turn(&session, IN_BOTH);
        sandbox.sh(&format!("echo mine >{edited}"));
        let before = both(&sandbox);
        let outcome = session.undo(Undo::last_turn()).unwrap();
        assert_eq!(
            (outcome.status, outcome.conflicts.len()),
            (OutcomeStatus::Conflict, 1)
        );
        assert!(
            outcome
                .choices
                .unwrap()
                .on_conflict
                .contains(&OnConflict::Keep)
        );
        assert_same(&both(&sandbox), &before);

        done(session.undo(Undo::last_turn().keep(&outcome.conflicts[0].path)));
        assert_eq!(
            sandbox.sh(&format!("cat {edited} ../outside/t")),
            "mine\nt\n"
        );
        sandbox.sh("echo mine >../outside/t");
        let before = both(&sandbox);
        assert_eq!(
            session.redo(Redo::new()).unwrap().status,
            OutcomeStatus::Conflict
        );
        assert_same(&both(&sandbox), &before);
    }
}

#[test]
fn a_preview_and_its_token_cover_every_workspace() {
    let sandbox = Sandbox::repository(SECOND);
    let session = sandbox.open();
    sandbox.turn(&session, IN_BOTH);
    let preview = || session.undo(Undo::last_turn().dry_run(true)).unwrap();
    let outdated = preview();
    let (s, t) = (in_second(&sandbox, "s"), in_second(&sandbox, "t"));
    assert_eq!(written(&outdated), ["a", &s, &t]);

    sandbox.sh("echo mine >../outside/s");
    let with_token = |preview: Outcome| {
        let undo = Undo::last_turn().on_conflict(OnConflict::Overwrite);
        session.undo(undo.plan(preview.plan.unwrap()))
    };
    assert_eq!(with_token(outdated).unwrap_err().kind(), ErrorKind::Stale);
    done(with_token(preview()));
    assert_eq!(sandbox.sh("cat a ../outside/s"), "a\ns\n");
}

#[test]
fn what_is_left_elsewhere_is_named_and_can_be_returned_and_the_model_is_told() {
    for also in ["../outside", "../outside/d/u"] {
        let sandbox = Sandbox::repository(SECOND);
        let session = sandbox.open();
        let before = both(&sandbox);
        sandbox.turn(&session, IN_BOTH);
        sandbox.sh("echo mine >../outside/d/u");
        let after = both(&sandbox);
        let left = undo(&session).left;
        assert_eq!(
            (left.len(), &left[0].path),
            (1, &in_second(&sandbox, "d/u"))
        );
        assert!(
            done(session.undo(Undo::last_turn().also(also)))
                .completes
                .is_some()
        );
        assert_same(&both(&sandbox), &before);
        redo(&session);
        assert_same(&both(&sandbox), &after);

        done(session.undo(Undo::last_turn().keep("../outside/t")));
        let begun = session.begin_turn("next").unwrap();
        assert!(
            begun.undone.contains(&in_second(&sandbox, "s")),
            "{begun:?}"
        );
        assert_eq!(
            begun.stayed,
            [format!("the change to {}", in_second(&sandbox, "t"))]
        );
    }
}

#[test]
fn an_undo_in_the_other_workspace_covers_the_turn_but_takes_no_further_one() {
    let sandbox = Sandbox::repository(SECOND);
    let (session, before) = (sandbox.open(), both(&sandbox));
    sandbox.turn(&session, IN_BOTH);
    let there = open_second(&sandbox);
    let a = format!("{}/a", path_to_text(&sandbox.root));
    assert_eq!(written(&undo(&there)), ["s", "t", &a]);
    assert_same(&both(&sandbox), &before);
    redo(&there);

    sandbox.turn(&session, "echo 2 >b");
    let outcome = undo(&there);
    assert!(leaves_a_workspace(&outcome));
    assert_eq!(sandbox.sh("cat a b ../outside/s"), "2\n2\ns\n");
    undo(&session);
    assert!(!leaves_a_workspace(&undo(&session)));
    assert_same(&both(&sandbox), &before);
}

#[test]
fn a_workspace_that_cannot_follow_stays_and_is_named() {
    let spoil: [fn(&Sandbox); 3] = [
        |sandbox| drop(sandbox.sh("rm -rf ../outside/{.git,*}")),
        |sandbox| std::fs::remove_dir_all(open_second(sandbox).store()).unwrap(),
        |sandbox| _ = sandbox.turn(&open_second(sandbox), "echo 3 >../outside/d/u"),
    ];
    for spoil in spoil {
        let sandbox = Sandbox::repository(SECOND);
        sandbox.turn(&sandbox.open(), IN_BOTH);
        spoil(&sandbox);
        let there = listing(&second(&sandbox));
        let outcome = undo(&sandbox.open());
        assert!(leaves_a_workspace(&outcome) && written(&outcome) == ["a"]);
        assert_same(&listing(&second(&sandbox)), &there);
    }
}

#[test]
fn a_call_begins_in_its_own_workspace_before_it_waits_for_another() {
    let sandbox = Sandbox::repository(SECOND);
    sandbox.turn(&sandbox.open(), IN_BOTH);
    let [here, there] = [sandbox.open(), open_second(&sandbox)].map(|session| {
        let mut events = session.events().unwrap().into_iter();
        let begin = events.find(|event| event.kind == "call/begin").unwrap();
        let data: serde_json::Value = begin.data.to().unwrap();
        data["began"].as_i64().unwrap()
    });
    assert!(here <= there, "{here} {there}");
}

#[test]
fn a_workspace_that_cannot_be_recorded_does_not_keep_the_first_from_it() {
    let sandbox = Sandbox::repository(SECOND);
    let namesake = open_namesake(&sandbox);
    let store = namesake.store().parent().unwrap();
    std::fs::create_dir_all(store.parent().unwrap()).unwrap();
    std::fs::write(store, "no folder").unwrap();
    let session = sandbox.open();
    session.begin_turn("work").unwrap();
    let begun = session.begin_call(shell_call(IN_BOTH)).unwrap();
    let mut kinds = begun.notices.iter().map(|notice| notice.kind);
    assert!(!begun.protected && kinds.any(|kind| kind == NoticeKind::NotSaved));
    sandbox.sh(IN_BOTH);
    session.end_call(End::new("call")).unwrap();
    assert_eq!(written(&undo(&session)), ["a"]);
}

#[test]
fn a_session_of_the_same_id_keeps_its_own_calls() {
    for own_call in ["call", "another"] {
        let sandbox = Sandbox::repository(SECOND);
        let (session, there) = (sandbox.open(), open_namesake(&sandbox));
        there.begin_turn("its own").unwrap();
        let edit = || Call::new(own_call, "write").path("d/u");
        let guard = there.guard(edit());
        sandbox.turn(&session, IN_BOTH);
        session.end_turn().unwrap();
        assert_eq!(there.status().unwrap().open_calls, [own_call]);
        guard.end().unwrap();
        let write = || sandbox.sh("echo own >../outside/d/u");
        there.record(edit(), write).capture.unwrap();
        assert_eq!(there.outline().unwrap().len(), 1);
        undo(&session);
        assert_eq!(sandbox.sh("cat a ../outside/{s,d/u}"), "a\ns\nown\n");
        assert_eq!(written(&undo(&there)), ["d/u"]);
    }
}

#[test]
fn a_repository_in_an_excluded_or_ignored_folder_is_not_recorded() {
    for (glob, place) in [
        ("secret", "secret"),
        ("data/", "data/deep/one"),
        ("other", "build"),
        ("other", "build/vendor/one"),
    ] {
        let setup = format!("mkdir -p {place}; (cd {place}; init; echo s >s; commit)");
        let sandbox = Sandbox::repository(&setup);
        let options = sandbox.options().exclude(glob);
        let session = options.open(&sandbox.root, "chat").unwrap();
        sandbox.turn(&session, &format!("cd {place}; echo 2 >s"));
        let edit = Call::new("1", "write").path(format!("{place}/s"));
        assert!(!session.begin_call(edit).unwrap().protected);
        assert_eq!(sandbox.home().sessions().unwrap().len(), 1, "{place}");
    }
}

#[test]
fn a_revert_names_the_workspace_that_it_leaves() {
    let sandbox = Sandbox::repository(SECOND);
    let session = sandbox.open();
    let turn = sandbox.turn(&session, IN_BOTH);
    assert!(leaves_a_workspace(&done(session.revert(Revert::of(turn)))));
}

#[test]
fn a_call_that_never_ends_is_closed_everywhere() {
    let sandbox = Sandbox::repository(SECOND);
    let session = sandbox.open();
    let first = session.begin_turn("work").unwrap().seq;
    session.begin_call(shell_call(IN_BOTH)).unwrap();
    sandbox.sh(IN_BOTH);
    session.begin_turn("next").unwrap();
    sandbox.sh("echo mine >../outside/d/u");
    done(session.undo(Undo::turn(first).on_conflict(OnConflict::Overwrite)));
    assert_eq!(sandbox.sh("cd ../outside; cat s t d/u"), "s\nt\nmine\n");
}

#[test]
fn a_call_left_open_elsewhere_does_not_keep_the_next_from_being_recorded() {
    let sandbox = Sandbox::repository(SECOND);
    let session = sandbox.open();
    let first = sandbox.turn(&session, "echo 1 >b");
    session.begin_call(shell_call(IN_BOTH)).unwrap();
    done(session.revert(Revert::of(first)));
    sandbox.call(&session, IN_BOTH);
    undo(&session);
    assert_eq!(sandbox.sh("cat a ../outside/{s,t}"), "a\ns\nt\n");
}

#[test]
fn a_hosts_job_in_another_workspace_is_its_turns_until_the_host_tells_of_its_end() {
    let sandbox = Sandbox::repository(SECOND);
    let options = sandbox.options().watch(false);
    let session = options.open(&sandbox.root, "chat").unwrap();
    session.begin_turn("work").unwrap();
    session
        .begin_call(shell_call("cd ../outside; rm s t"))
        .unwrap();
    session
        .end_call(End::new("call").job(Job::hosted("j")))
        .unwrap();
    session.end_turn().unwrap();
    sandbox.sh("tick; rm ../outside/s");
    let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
    assert_eq!(preview.jobs, [Job::hosted("j")]);

    session
        .begin_turn(Prompt::notification("done").ended_job("j"))
        .unwrap();
    sandbox.sh("tick; rm ../outside/t");
    assert!(undo(&session).jobs.is_empty());
    assert_eq!(sandbox.sh("ls ../outside"), "d\ns\n");
}

#[test]
fn only_a_repository_that_may_be_written_is_recorded() {
    for (setup, script) in [
        ("", "cd ../outside; touch x"),
        (SECOND, "cd ../outside && cat s"),
        (SECOND, "cp ../outside/s a"),
    ] {
        let sandbox = Sandbox::repository(setup);
        sandbox.turn(&sandbox.open(), script);
        assert_eq!(sandbox.home().sessions().unwrap().len(), 1, "{script}");
    }
}

#[test]
fn one_declared_edit_does_not_store_the_rest_of_a_repository() {
    let large = "(cd ../outside; mkdir big; for n in 1 2 3; do noise 900000 >big/$n; done; commit)";
    let sandbox = Sandbox::repository(&format!("{SECOND}; {large}"));
    let session = sandbox.open();
    session.begin_turn("edit").unwrap();
    let edit = Call::new("1", "write").path("../outside/d/u");
    let write = || sandbox.sh("echo 2 >../outside/d/u");
    session.record(edit, write).capture.unwrap();
    session.end_turn().unwrap();
    assert!(undo(&session).left.is_empty());
    assert_eq!(sandbox.read("../outside/d/u"), "u\n");
    let stored = listing(open_second(&sandbox).store());
    assert!(stored.values().map(|(_, bytes)| bytes.len()).sum::<usize>() < 500_000);
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn a_worktree_that_the_turn_added_gets_its_files_back_or_goes_whole() {
    for place in ["../outside/tree", "build/tree", "trees/one"] {
        let sandbox = Sandbox::repository("tick");
        let (session, before) = (sandbox.open(), both(&sandbox));
        sandbox.turn(&session, &format!("git worktree add -q {place}"));
        let added = both(&sandbox);
        sandbox.call(&session, &format!("cd {place}; rm src/m; echo 2 >a"));
        let after = both(&sandbox);
        let with = |choice| session.undo(Undo::last_turn().git(choice));
        for _ in 0..2 {
            done(with(GitChoice::Undo));
            assert_same(&both(&sandbox), &before);
            assert!(!leaves_a_workspace(&redo(&session)));
            assert_same(&both(&sandbox), &after);

            done(with(GitChoice::Keep));
            let refusal = with(GitChoice::Undo).unwrap_err().to_string();
            assert!(refusal.contains("redo first"), "{place}: {refusal}");
            assert_same(&both(&sandbox), &added);
            assert!(!leaves_a_workspace(&redo(&session)));
            assert_same(&both(&sandbox), &after);
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "a worktree must name Windows paths")]
fn what_worktrees_share_in_git_is_taken_back_once() {
    let sandbox = Sandbox::repository("git worktree add -q ../outside/tree; tick");
    let state = || sandbox.sh("git show-ref; cd ../outside/tree; git status -sb; cat a");
    let (session, before) = (sandbox.open(), state());
    let work = "cd ../outside/tree; echo 2 >a; git commit -qam 2; git tag v1; git branch more";
    sandbox.turn(&session, work);
    let after = state();
    for _ in 0..2 {
        done(session.undo(Undo::last_turn().git(GitChoice::Undo)));
        assert_eq!(state(), before);
        redo(&session);
        assert_eq!(state(), after);
    }
}

#[test]
fn undos_and_redos_from_both_ends_do_not_deadlock() {
    let sandbox = Sandbox::repository(SECOND);
    sandbox.turn(&sandbox.open(), IN_BOTH);
    let after = both(&sandbox);
    std::thread::scope(|scope| {
        for session in [sandbox.open(), open_second(&sandbox)] {
            scope.spawn(move || {
                for _ in 0..10 {
                    session.undo(Undo::last_turn()).unwrap();
                    session.redo(Redo::new()).unwrap();
                }
            });
        }
    });
    assert_same(&both(&sandbox), &after);
}

#[test]
fn a_command_does_not_wait_for_a_snapshot_of_a_huge_repository() {
    let huge = "mkdir ../outside/big; cd ../outside/big; noise 2000000 >0; perl -e 'link 0, $_ for 1..600'";
    for edits_first in [false, true] {
        let sandbox = Sandbox::repository(&format!("{SECOND}; {huge}"));
        let session = sandbox.open();
        session.begin_turn("work").unwrap();
        if edits_first {
            let edit = Call::new("1", "write").path("../outside/d/u");
            let write = || sandbox.sh("echo 2 >../outside/d/u");
            session.record(edit, write).capture.unwrap();
        }
        for script in [IN_BOTH, "cd ../outside; rm s"] {
            let begun = session.begin_call(shell_call(script)).unwrap();
            assert!(!begun.protected && begun.failure.is_none());
            assert!(begun.warnings[0].contains("1 GiB"), "{begun:?}");
            sandbox.sh(script);
            session.end_call(End::new("call")).unwrap();
        }
        let outcome = undo(&session);
        assert_eq!(sandbox.sh("cat a ../outside/d/u"), "a\nu\n");
        let removed = in_second(&sandbox, "s");
        let is_removed = |path| std::path::Path::new(path) == std::path::Path::new(&removed);
        assert!(
            paths(&outcome.unprotected).into_iter().any(is_removed),
            "{outcome:?}"
        );
        let stored = listing(sandbox.home().path());
        assert!(stored.values().map(|(_, bytes)| bytes.len()).sum::<usize>() < 500_000);
    }
}

#[test]
fn an_error_in_another_workspace_names_it_and_keeping_it_undoes_the_rest() {
    // A folder stands where a file of the store should be.
    for spoiled in ["lock", "log.zst", "journal"] {
        let sandbox = Sandbox::repository(SECOND);
        sandbox.turn(&sandbox.open(), IN_BOTH);
        let file = open_second(&sandbox).store().join(spoiled);
        let _ = std::fs::remove_file(&file);
        std::fs::create_dir(file).unwrap();
        let (session, before) = (sandbox.open(), both(&sandbox));
        let error = session.undo(Undo::last_turn()).unwrap_err();
        assert_eq!(error.remedy(), Some(Remedy::KeepWorkspace), "{spoiled}");
        assert_same(&both(&sandbox), &before);

        let outcome = done(session.undo(Undo::last_turn().keep(error.path().unwrap())));
        assert!(leaves_a_workspace(&outcome) && written(&outcome) == ["a"]);
        redo(&session);
        assert_same(&both(&sandbox), &before);
    }
}

#[test]
fn a_failed_capture_elsewhere_is_a_warning_and_no_failure_of_the_call() {
    let sandbox = Sandbox::repository(SECOND);
    sandbox.turn(&sandbox.open(), IN_BOTH);
    sandbox.sh("echo mine >../outside/new");
    let store = open_second(&sandbox).store().to_owned();
    for path in listing(&store).keys().filter(|path| path.contains("pack")) {
        if std::fs::remove_file(store.join(path)).is_ok() {
            std::fs::create_dir(store.join(path)).unwrap();
        }
    }
    let begun = sandbox.open().begin_call(shell_call(IN_BOTH)).unwrap();
    let mut kinds = begun.notices.iter().map(|notice| notice.kind);
    assert!(
        kinds.any(|kind| kind == NoticeKind::CaptureFailed),
        "{begun:?}"
    );
    assert!(!begun.protected && begun.failure.is_none());
}

#[test]
fn also_returns_only_what_lies_at_its_path() {
    let sandbox = Sandbox::repository(SECOND);
    let session = sandbox.open();
    sandbox.turn(&session, IN_BOTH);
    sandbox.sh("echo mine >b; echo mine >../outside/d/u");
    done(session.undo(Undo::last_turn().also(".")));
    assert_eq!(sandbox.sh("cat b ../outside/{s,d/u}"), "b\ns\nmine\n");
    let refusal = session.undo(Undo::last_turn().also(".")).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
}

#[test]
fn also_does_not_empty_a_repository_of_the_persons() {
    for (making, place, also) in [
        ("mkdir n; cd n", "n", "."),
        ("mkdir -p n/deep; cd n/deep", "n/deep", "n"),
        ("cd made", "made", "made"),
        ("cd ../outside; mkdir n; cd n", "../outside/n", "../outside"),
        ("cd ../outside; mv .git ../old", "../outside", "../outside"),
    ] {
        let sandbox = Sandbox::repository(SECOND);
        let session = sandbox.open();
        sandbox.turn(&session, &format!("mkdir made; {IN_BOTH}"));
        sandbox.sh(&format!(
            "{making}; init; echo mine >x; commit; echo more >>x"
        ));
        let outcome = done(session.undo(Undo::last_turn().also(also).git(GitChoice::Keep)));
        assert_eq!(sandbox.read(&format!("{place}/x")), "mine\nmore\n");
        let mut notes = outcome.unprotected.iter();
        assert!(
            notes.any(|note| note.reason.contains("of yours")),
            "{outcome:?}"
        );
    }
}

#[test]
fn also_says_why_a_folder_of_unrecorded_files_stays() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo 2 >a");
    sandbox.sh("mkdir -p n/deep; echo 1 >n/deep/.env; echo 1 >n/x");
    undo(&session);
    let outcome = done(session.undo(Undo::last_turn().also("n")));
    assert_eq!(written(&outcome), ["n/x"]);
    assert_eq!(paths(&outcome.unprotected), ["n/deep/.env"]);
}

#[test]
fn also_returns_a_repository_that_the_agent_made() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "mkdir n; cd n; init; echo 1 >x");
    sandbox.sh("echo mine >n/y");
    done(session.undo(Undo::last_turn().also(".").git(GitChoice::Keep)));
    assert_eq!(sandbox.sh("ls n"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_renamed_workspace_keeps_its_linked_sessions() {
    let sandbox = Sandbox::repository(SECOND);
    sandbox.turn(&sandbox.open(), IN_BOTH);
    let open_as = |name: &str| {
        let root = sandbox.top.join(name);
        sandbox.options().open(root, "chat").unwrap()
    };
    let in_both = |outcome: Outcome, wanted: &str| {
        assert!(!leaves_a_workspace(&outcome), "{outcome:?}");
        assert_eq!(outcome.files.len(), 3);
        let found = std::fs::read_to_string(second(&sandbox).join("s"));
        assert_eq!(found.unwrap(), wanted);
    };
    std::fs::rename(&sandbox.root, sandbox.top.join("renamed")).unwrap();
    in_both(undo(&open_as("renamed")), "s\n");
    in_both(redo(&open_second(&sandbox)), "2\n");
    in_both(undo(&open_as("renamed")), "s\n");
    std::fs::rename(sandbox.top.join("renamed"), sandbox.top.join("again")).unwrap();
    in_both(redo(&open_as("again")), "2\n");
}
