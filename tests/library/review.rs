//! Diffs, revert, restore, checkpoints and resuming.

use turnback::{
    Action, Author, Call, CheckpointKind, Diff, End, ErrorKind, Json, Restore, Revert, Session,
};

use crate::support::{Sandbox, assert_same, done, redo, undo, written};

fn shell(sandbox: &Sandbox, session: &Session, command: &str, end: fn(End) -> End, effect: &str) {
    let arguments = Json::of(&serde_json::json!({"command": command})).unwrap();
    session
        .begin_call(Call::new("shell", "bash").arguments(arguments))
        .unwrap();
    sandbox.sh(effect);
    session.end_call(end(End::new("shell"))).unwrap();
}

fn checkpoints(session: &Session) -> Vec<(CheckpointKind, String)> {
    let calls = session
        .turns()
        .unwrap()
        .into_iter()
        .flat_map(|turn| turn.calls);
    calls
        .filter_map(|call| call.checkpoint)
        .map(|checkpoint| (checkpoint.kind, checkpoint.summary))
        .collect()
}

#[test]
#[cfg_attr(windows, ignore = "it needs Unix links")]
fn git_applies_each_diff_forwards_and_backwards() {
    for script in [
        "perl -pi -e 's/^(2|18)$/edited/' src/m; echo new >src/n; rm b",
        "printf 'no end' >a; printf 'x\\r\\ny\\r\\n' >b; : >empty; printf 'a\\rb\\n' >mac",
        "chmod 755 a; mv b c; chmod 755 src/m; echo 21 >>src/m",
        "noise 3000 >a; head -c 10 /dev/zero >zeros; printf 'caf\\xe9\\n' >b; rm blob",
        "ln -s a link; rm b; ln -s src b; rm pointer; echo file >pointer",
        "rm a; mkdir a; echo 1 >a/in; rm -r src; echo 2 >src",
        r#"echo 1 >'with space'; echo 2 >'quo"te'; echo 3 >$'new\nline'; echo 4 >é; mv a 'a b'; echo '-- x' >b"#,
    ] {
        let sandbox = Sandbox::repository("head -c 99 /dev/zero >blob; ln -s a pointer");
        let session = sandbox.open();
        let before = sandbox.listing();
        sandbox.turn(&session, script);
        let after = sandbox.listing();
        let files = session.diff(Diff::last_turn().binary(true)).unwrap();
        std::fs::write(
            sandbox.top.join("patch"),
            files.into_iter().map(|file| file.patch).collect::<String>(),
        )
        .unwrap();
        undo(&session);
        sandbox.sh("git apply --whitespace=nowarn ../patch");
        assert_same(&sandbox.listing(), &after);
        if !script.contains("pointer") {
            sandbox.sh("git apply --whitespace=nowarn --reverse ../patch");
            assert_same(&sandbox.listing(), &before);
        }
    }
}

#[test]
fn a_diff_covers_a_call_a_turn_or_a_range_and_only_the_agents_work() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = sandbox.turn(&session, "seq 3 >>a");
    sandbox.call(&session, "mv b c");
    sandbox.sh("echo mine >mine");
    let last = sandbox.turn(&session, "echo 4 >>a; rm src/m");
    let stat = |diff: Diff| {
        let files = session.diff(diff.stat(true)).unwrap().into_iter();
        files
            .map(|file| {
                format!(
                    "{:?} {} +{} -{}",
                    file.action, file.path, file.added, file.removed
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(stat(Diff::of(first)), ["Modify a +3 -0", "Rename c +0 -0"]);
    assert_eq!(
        stat(Diff::of(session.turns().unwrap()[0].calls[0].seq)),
        ["Modify a +3 -0"]
    );
    assert_eq!(
        stat(Diff::of(first).through(last).path("a").path("src")),
        ["Modify a +4 -0", "Delete src/m +0 -20"]
    );
}

#[test]
fn revert_takes_back_one_thing_in_a_turn_of_its_own() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let first = sandbox.turn(&session, "perl -pi -e 's/^2$/early/' src/m; rm a");
    sandbox.turn(&session, "echo late >>src/m");
    let after = sandbox.listing();
    assert_eq!(
        session
            .revert(Revert::of(first).path("b"))
            .unwrap_err()
            .kind(),
        ErrorKind::NotRecorded
    );
    assert_eq!(
        written(&done(session.revert(Revert::of(first).path("src")))),
        ["src/m"]
    );
    assert_eq!(sandbox.read("src/m"), sandbox.sh("seq 20; echo late"));
    let turns = session.turns().unwrap();
    assert_eq!(
        (turns.len(), &turns[2].text),
        (3, &format!("Reverted the changes of turn {first}: src/m"))
    );
    undo(&session);
    assert_same(&sandbox.listing(), &after);
}

#[test]
fn every_version_of_a_file_can_be_read_and_restored() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "echo agent >a");
    sandbox.sh("echo mine >a");
    sandbox.turn(&session, "rm a");
    let versions = session.versions("a").unwrap();
    assert_eq!(
        versions.iter().map(|one| one.action).collect::<Vec<_>>(),
        [Action::Modify, Action::Modify, Action::Delete]
    );
    for (version, text) in versions.iter().zip(["a\n", "agent\n", "mine\n"]) {
        let mut read = Vec::new();
        session.read_before("a", version.seq, &mut read).unwrap();
        done(session.restore(Restore::before(version.seq).path("a")));
        assert_eq!((&read[..], &*sandbox.read("a")), (text.as_bytes(), text));
    }
    assert_eq!(
        session
            .restore(Restore::before(1).path("never"))
            .unwrap_err()
            .kind(),
        ErrorKind::NotRecorded
    );
}

#[test]
fn each_version_names_who_made_it() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let turn = sandbox.turn(&session, "echo agent >a");
    undo(&session);
    redo(&session);
    done(session.revert(Revert::of(turn)));
    sandbox.sh("echo mine >a");
    done(session.restore(Restore::before(turn).path("a")));
    let authors = session
        .versions("a")
        .unwrap()
        .iter()
        .map(|version| version.by)
        .collect::<Vec<_>>();
    assert_eq!(
        authors,
        [
            Author::Agent,
            Author::Undo,
            Author::Redo,
            Author::Revert,
            Author::Person,
            Author::Restore
        ]
    );
}

#[test]
fn to_green_returns_to_the_last_real_pass_in_mid_turn() {
    let sandbox = Sandbox::repository("");
    let session = sandbox
        .options()
        .test_command("make check")
        .open(&sandbox.root, "chat")
        .unwrap();
    sandbox.turn(&session, "echo good >a");
    assert_eq!(
        session.revert(Revert::to_green()).unwrap_err().kind(),
        ErrorKind::NotRecorded
    );
    shell(&sandbox, &session, "make check -j2", |end| end, "");
    shell(
        &sandbox,
        &session,
        "pytest || true",
        |end| end,
        "echo bad >a",
    );
    shell(&sandbox, &session, "cargo test", |end| end.failed(true), "");
    shell(
        &sandbox,
        &session,
        "cargo test",
        |end| end.status_unknown(true),
        "",
    );
    sandbox.sh("echo mine >b");
    assert_eq!(
        checkpoints(&session),
        [(CheckpointKind::TestPass, "make check -j2".into())]
    );
    // The last run may have passed, so the person must choose.
    let refusal = session.revert(Revert::to_green()).unwrap_err();
    let Some(turnback::Remedy::RevertAfter {
        passed: Some(pass), ..
    }) = refusal.remedy()
    else {
        panic!("{refusal}");
    };
    done(session.revert(Revert::after(pass)));
    assert_eq!(
        (&*sandbox.read("a"), &*sandbox.read("b")),
        ("good\n", "mine\n")
    );
}

#[test]
fn two_edits_in_a_row_are_a_burst() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    session.begin_turn("edit").unwrap();
    let arguments = Json::of(&serde_json::json!({"file_path": "x".repeat(999)})).unwrap();
    for (tool, bursts) in [("edit", 0), ("read", 0), ("write", 0), ("Edit", 1)] {
        session
            .guard(Call::new("1", tool).arguments(arguments.clone()))
            .end()
            .unwrap();
        assert_eq!(checkpoints(&session).len(), bursts);
    }
    let (kind, summary) = &checkpoints(&session)[0];
    assert_eq!(
        (*kind, summary.chars().count()),
        (CheckpointKind::EditBurst, 200)
    );
}

#[test]
fn an_unfinished_session_is_offered_until_it_is_finished() {
    let sandbox = Sandbox::repository("");
    let crashed = sandbox.open();
    let fresh = sandbox.open_as("fresh");
    crashed.begin_turn("é".repeat(900)).unwrap();
    assert!(fresh.resumable().unwrap().is_empty());
    for number in 0..60 {
        shell(
            &sandbox,
            &crashed,
            &format!("npm test {number} {}", "é".repeat(300)),
            |end| end,
            "",
        );
    }
    let [offered] = &fresh.resumable().unwrap()[..] else {
        panic!("one session should be offered")
    };
    assert_eq!((&*offered.session, offered.checkpoints.len()), ("chat", 3));
    assert!(
        offered.summary.chars().count() <= 500 && offered.summary.contains("npm test 59"),
        "{}",
        offered.summary
    );
    crashed.finish().unwrap();
    assert!(fresh.resumable().unwrap().is_empty());
}

#[test]
fn a_diff_shows_as_much_context_as_is_asked_for() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "perl -pi -e 's/^10$/agent/' src/m");
    for (lines, expected) in [(0, 0), (5, 10), (u32::MAX, 19)] {
        let files = session.diff(Diff::last_turn().context(lines)).unwrap();
        let unchanged = files[0].patch.lines().filter(|line| line.starts_with(' '));
        assert_eq!(unchanged.count(), expected, "{lines}");
    }
}

#[test]
fn utf16_with_a_byte_order_mark_is_shown_as_text() {
    // The file before and after, for `printf`, and the lines that show the change.
    let rows = [
        (
            r"\377\376a\0\n\0",
            r"\377\376\351\0\n\0",
            Some("-\u{feff}a\n+\u{feff}é\n"),
        ),
        (
            r"\376\377\0a\0\n",
            r"\376\377\0b\0\n",
            Some("-\u{feff}a\n+\u{feff}b\n"),
        ),
        (r"a\n", r"\377\376a\0\n\0", Some("-a\n+\u{feff}a\n")),
        (r"\377\376a\0", r"\376\377\0a", None),
        (r"\377\376a\0", r"\377\376\0\0a\0\0\0", None),
        (r"\377\376a\0", r"\377\376a\0\0", None),
    ];
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    for (before, after, lines) in rows {
        sandbox.sh(&format!("printf '{before}' >a"));
        sandbox.turn(&session, &format!("printf '{after}' >a"));
        let files = session.diff(Diff::last_turn()).unwrap();
        let shown = files[0].patch.split_once(" @@\n").map(|(_, lines)| lines);
        assert_eq!(shown, lines, "{after}");
        assert!(session.diff(Diff::last_turn().binary(true)).unwrap()[0].binary);
    }
}
