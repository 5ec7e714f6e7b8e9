//! History across sessions, undone work brought back, and runs of tests.

use turnback::{
    Author, Diff, End, ErrorKind, OutcomeStatus, Page, Redo, Remedy, Revert, Session, Undo,
};

use crate::support::{Sandbox, assert_same, done, paths, shell_call, undo, written};

#[test]
#[cfg_attr(windows, ignore = "it needs Unix links")]
fn an_undone_turn_comes_back_exactly_after_other_prompts() {
    for script in [
        "echo 1 >a; echo 2 >a; rm b; mkdir -p new/empty; ln -s a link; chmod +x src/m",
        "mv src lib; echo file >src",
        "echo KEY=1 >.env; mkdir build; echo x >build/x; rm a",
    ] {
        let sandbox = Sandbox::repository("");
        let session = sandbox.open();
        let seq = sandbox.turn(&session, script);
        let after = sandbox.listing();
        undo(&session);
        let undone = sandbox.listing();
        session.begin_turn("why did you do that?").unwrap();

        let suggested = session.redo(Redo::new()).unwrap().suggestion;
        assert_eq!(suggested.unwrap().seq, seq);
        assert!(done(session.redo(Redo::of(seq))).unprotected.is_empty());
        assert_same(&sandbox.listing(), &after);
        assert_eq!(
            session.redo(Redo::of(seq)).unwrap().status,
            OutcomeStatus::Nothing
        );
        undo(&session);
        assert_same(&sandbox.listing(), &undone);
    }
}

#[test]
fn bringing_back_merges_with_later_work_and_tells_the_model() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let seq = sandbox.turn(&session, "perl -pi -e 's/^2$/first/' src/m; echo first >a");
    assert_eq!(
        session.redo(Redo::of(seq)).unwrap_err().kind(),
        ErrorKind::NoTurn
    );
    undo(&session);
    sandbox.turn(
        &session,
        "perl -pi -e 's/^18$/second/' src/m; echo second >a",
    );

    let refused = session.redo(Redo::of(seq)).unwrap();
    assert_eq!(
        (refused.status, paths(&refused.conflicts)),
        (OutcomeStatus::Conflict, vec!["a"])
    );
    done(session.redo(Redo::of(seq).keep("a")));
    assert_eq!(
        sandbox.sh("grep '[a-z]' src/m; cat a"),
        "first\nsecond\nsecond\n"
    );
    assert!(
        session
            .turns()
            .unwrap()
            .pop()
            .unwrap()
            .text
            .starts_with("Brought back")
    );
    assert_eq!(
        session.versions("src/m").unwrap().pop().unwrap().by,
        Author::Redo
    );
    assert_eq!(session.begin_turn("go on").unwrap().undone, ["src/m"]);
}

#[test]
fn a_database_is_brought_back_whole_or_not_at_all() {
    let database = |text: &str| format!("printf 'SQLite format 3\\0%4080s' {text} >app.db");
    let sandbox = Sandbox::repository(&database("old"));
    let session = sandbox.open();
    let seq = sandbox.turn(
        &session,
        &format!("{}; echo log >app.db-wal", database("new")),
    );
    let after = sandbox.listing();
    undo(&session);
    session.begin_turn("later").unwrap();
    done(session.redo(Redo::of(seq)));
    assert_same(&sandbox.listing(), &after);

    undo(&session);
    sandbox.sh(&database("mine"));
    let refused = session.redo(Redo::of(seq)).unwrap();
    assert_eq!(paths(&refused.conflicts), ["app.db", "app.db-wal"]);
}

#[test]
fn versions_span_the_sessions_and_each_change_is_listed_once() {
    let sandbox = Sandbox::repository("");
    let (one, two) = (sandbox.open_as("one"), sandbox.open_as("two"));
    two.prepare().unwrap();
    sandbox.turn(&one, "echo 1 >a");
    sandbox.turn(&two, "echo 2 >a");
    sandbox.turn(&one, "mkdir empty");
    sandbox.sh("echo mine >a");
    one.prepare().unwrap();
    two.prepare().unwrap();

    let versions = two.all_versions(".").unwrap();
    let listed: Vec<_> = versions
        .iter()
        .map(|version| (&*version.path, version.by, version.prompt.as_deref()))
        .collect();
    let by_agent = |path, prompt| (path, Author::Agent, Some(prompt));
    let wanted = [
        by_agent("a", "echo 1 >a"),
        by_agent("a", "echo 2 >a"),
        by_agent("empty", "mkdir empty"),
        ("a", Author::Person, None),
    ];
    assert_eq!(listed, wanted);
    assert_eq!(
        (&*versions[0].session, versions[2].is_folder),
        ("one", true)
    );
}

#[test]
fn prompts_are_searched_in_every_session() {
    let sandbox = Sandbox::repository("");
    let (one, two) = (sandbox.open_as("one"), sandbox.open_as("two"));
    one.begin_turn("Rework the PARSER").unwrap();
    one.begin_turn("tidy the lexer").unwrap();
    sandbox.turn(&two, "echo parser rework >a");
    let texts = |page| -> Vec<String> {
        let turns = two.turn_page(page).unwrap().turns;
        turns.into_iter().map(|turn| turn.text).collect()
    };
    let found = texts(Page::default().all_sessions(true).search("parser rework"));
    assert_eq!(found, ["Rework the PARSER", "echo parser rework >a"]);
    assert!(texts(Page::default().search("lexer")).is_empty());
    assert_eq!(
        texts(Page::newest(2).all_sessions(true))[0],
        "tidy the lexer"
    );
    let first_prompts = two
        .sessions()
        .unwrap()
        .into_iter()
        .filter_map(|info| info.first_prompt);
    assert_eq!(first_prompts.min().unwrap(), "Rework the PARSER");
}

#[test]
fn a_version_names_its_change_and_the_persons_goes_only_when_meant() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo agent >src/m");
    sandbox.sh("echo mine >a; echo mine >b");
    session.prepare().unwrap();
    let seq_of = |path| session.versions(path).unwrap()[0].seq;
    let (agents, persons) = (seq_of("src/m"), seq_of("a"));
    assert_eq!(session.diff(Diff::of(persons)).unwrap().len(), 2);
    assert_eq!(
        session.revert(Revert::of(persons)).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert_eq!(
        written(&done(session.revert(Revert::of(persons).path("a")))),
        ["a"]
    );
    assert_eq!(
        written(&done(session.revert(Revert::of(agents)))),
        ["src/m"]
    );
}

#[test]
fn what_another_session_put_back_is_told_once() {
    let sandbox = Sandbox::repository("");
    let (old, live) = (sandbox.open_as("old"), sandbox.open_as("live"));
    let seq = sandbox.turn(&old, "echo broken >a");
    sandbox.turn(&live, "true");
    done(old.revert(Revert::of(seq)));
    sandbox.sh("tick");
    let begun = live.begin_turn("next").unwrap();
    assert_eq!(
        (begun.undone, begun.undone_elsewhere),
        (vec!["a".into()], vec!["a".into()])
    );
    assert!(live.begin_turn("again").unwrap().undone.is_empty());
}

#[test]
fn diff_and_undo_look_past_turns_that_changed_nothing() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "printf 'caf\\xe9\\n' >a");
    let last = sandbox.turn(&session, "echo 2 >b");
    for _ in 0..30 {
        session.begin_turn("a question").unwrap();
    }
    assert_eq!(session.diff(Diff::last_turn()).unwrap()[0].path, "b");
    assert!(
        session.diff(Diff::last_turn().path("a")).unwrap()[0]
            .patch
            .contains("+caf\0e9")
    );
    assert_eq!(undo(&session).suggestion.unwrap().seq, last);
    assert!(done(session.undo(Undo::turn(last))).suggestion.is_none());
}

fn run_tests(session: &Session, command: &str, output: &str) -> u64 {
    let seq = session.begin_call(shell_call(command)).unwrap().seq;
    session.end_call(End::new("call").output(output)).unwrap();
    seq
}

#[test]
fn going_back_to_green_never_passes_a_run_whose_result_is_unknown() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("start").unwrap();
    let passed = run_tests(&session, "pytest", "");
    sandbox.turn(&session, "echo good >a");
    let unknown = run_tests(&session, "pytest | head -3", "1 passed in 0.1s");
    sandbox.turn(&session, "echo bad >b");
    run_tests(&session, "pytest | tail", "1 failed in 0.1s");

    let error = session.revert(Revert::to_green()).unwrap_err();
    assert_eq!(
        error.remedy(),
        Some(Remedy::RevertAfter {
            unknown,
            passed: Some(passed)
        })
    );
    assert_eq!(
        written(&done(session.revert(Revert::after(unknown)))),
        ["b"]
    );

    run_tests(&session, "pytest | tail", "1 passed in 0.1s");
    run_tests(&session, "pytest | head", "");
    sandbox.turn(&session, "rm src/m");
    assert_eq!(
        written(&done(session.revert(Revert::to_green()))),
        ["src/m"]
    );
}

#[test]
fn a_turn_that_builds_on_an_undone_one_names_it() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = sandbox.turn(&session, "echo 1 >new");
    let second = sandbox.turn(&session, "echo 2 >>new");
    let third = sandbox.turn(&session, "echo 3 >other");
    done(session.undo(turnback::Undo::turn(first)));
    let refused = session.redo(Redo::of(second)).unwrap();
    assert!(refused.warnings[0].starts_with(&format!("turn {first} ")));

    done(session.redo(Redo::of(third)));
    let suggested = session.redo(Redo::new()).unwrap().suggestion.unwrap();
    assert_eq!(suggested.seq, second);
}
