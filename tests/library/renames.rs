//! A rename is undone by a rename: dates, and whatever is not recorded, go along.

use std::time::SystemTime;

use turnback::{GitChoice, OnConflict, OutcomeStatus, PathNoteKind, Redo, Revert, Undo};

use crate::support::{Sandbox, assert_same, done, paths, redo, undo, written};

const THINGS: &str = "echo secret >.env; mkdir -p in build/sub src/build; seq 400000 >in/big
    echo 1 >build/sub/x; echo 2 >src/build/y; seq 9 >src/long; echo /in/raw >>.gitignore
    mkdir db; echo 1 | tee db/CURRENT db/MANIFEST-1 >db/03.log; echo '*.log' >>.gitignore
    echo 3 >in/raw; echo 4 >in/note; touch -t 201903010000 a b src/m in/big .env; tick";

fn dates(sandbox: &Sandbox) -> Vec<SystemTime> {
    let date = |path| sandbox.root.join(path).metadata().unwrap().modified();
    let paths = ["a", "src/m", "in/big", ".env"];
    paths.map(|path| date(path).unwrap()).into()
}

#[test]
fn what_was_renamed_is_renamed_back_and_again_by_a_redo() {
    for calls in [
        "mkdir sorted; mv in/big sorted/a.mov",
        "mv in/big in/raw in/note .; rmdir in",
        "mv .env env.bak",
        "mv .env b",
        "mv build off",
        "mv src build/../lib; echo 10 >>lib/long; echo new >lib/new",
        "mv in out",
        "mv db other",
        "mv src lib; mkdir src",
        "mv src lib;;mkdir src; echo other >src/m",
        "mv src one;;echo 10 >>one/long;;mv one two;;mv two/m m",
        "mv a src/a; mv src in/src;;mv in out",
        "mv a t; mv in/big a; mv t in/big",
        "mv a t; mv t A",
    ] {
        let sandbox = Sandbox::repository(THINGS);
        let session = sandbox.open();
        let (before, dated) = (sandbox.listing(), dates(&sandbox));
        sandbox.turn(&session, "true");
        for call in calls.split(";;") {
            sandbox.call(&session, call);
        }
        let after = sandbox.listing();
        println!("{calls}");
        for _ in 0..2 {
            let preview = session.undo(Undo::last_turn().dry_run(true)).unwrap();
            let outcome = undo(&session);
            assert_same(&sandbox.listing(), &before);
            assert_eq!(dates(&sandbox), dated);
            assert_eq!(preview.files, outcome.files);
            assert_eq!((outcome.unprotected, outcome.left), (vec![], vec![]));
            redo(&session);
            assert_same(&sandbox.listing(), &after);
        }
    }
}

#[test]
fn revert_also_and_bringing_back_rename_too() {
    let sandbox = Sandbox::repository(THINGS);
    let session = sandbox.open();
    let before = sandbox.listing();
    let turn = sandbox.turn(&session, "mv in/big clip; mv src lib");
    let after = sandbox.listing();
    assert_eq!(session.turns().unwrap()[0].unprotected, []);

    let outcome = done(session.revert(Revert::of(turn)));
    assert!(written(&outcome).contains(&"in/big"));
    assert_same(&sandbox.listing(), &before);
    undo(&session);
    assert_same(&sandbox.listing(), &after);

    sandbox.sh("mv lib mine");
    let outcome = done(session.undo(Undo::turn(turn).also(".")));
    assert_eq!(outcome.unprotected, []);
    assert_same(&sandbox.listing(), &before);
    done(session.redo(Redo::of(turn)));
    assert_same(&sandbox.listing(), &after);
}

#[test]
fn the_persons_work_in_a_renamed_folder_goes_along() {
    let sandbox = Sandbox::repository(THINGS);
    let session = sandbox.open();
    sandbox.turn(&session, "mv src lib; echo 10 >>lib/long");
    sandbox.sh("echo mine >lib/new; (echo 0; seq 10) >lib/long");
    let outcome = undo(&session);
    assert!(!sandbox.root.join("lib").exists());
    let [moved] = &outcome.moved[..] else {
        panic!("{:?}", outcome.moved);
    };
    assert_eq!([&moved.from, &moved.to], ["lib", "src"]);
    assert_eq!(moved.written, ["src/long"]);
    assert_eq!(sandbox.read("src/long"), sandbox.sh("seq 0 9"));
    let left: Vec<_> = outcome.left.iter().map(|left| &left.path).collect();
    assert_eq!(left, ["src/long", "src/new"]);
}

#[test]
fn a_conflict_in_a_renamed_folder_is_named_where_it_is() {
    let sandbox = Sandbox::repository(THINGS);
    let session = sandbox.open();
    sandbox.turn(&session, "mv src lib; echo agent >lib/m");
    sandbox.sh("echo mine >lib/m");
    let outcome = session.undo(Undo::last_turn()).unwrap();
    assert_eq!(outcome.status, OutcomeStatus::Conflict);
    assert_eq!(paths(&outcome.conflicts), ["lib/m"]);

    let keep = Undo::last_turn().on_conflict(OnConflict::Keep);
    let outcome = done(session.undo(keep));
    assert_eq!(sandbox.read("src/m"), "mine\n");
    assert_eq!(paths(&outcome.conflicts), ["lib/m"]);
}

#[test]
fn what_is_no_longer_the_same_or_has_lost_its_place_stays_and_is_named() {
    for (agent, person) in [
        ("mv in/big clip; echo more >>clip", "true"),
        ("mv in/big clip; printf x 1<>clip", "true"),
        ("mv in/big clip", "seq 400001 >in/big"),
        ("mv .env clip; echo example >.env", "true"),
    ] {
        let sandbox = Sandbox::repository(THINGS);
        let session = sandbox.open();
        sandbox.turn(&session, &format!("tick; {agent}"));
        sandbox.sh(person);
        let after = sandbox.listing();
        assert!(
            paths(&undo(&session).unprotected).contains(&"clip"),
            "{agent}"
        );
        assert_same(&sandbox.listing(), &after);
    }
}

#[test]
fn a_change_in_an_ignored_folder_that_moves_back_is_named() {
    for (call, folder) in [
        ("mv build off; echo more >>off/sub/x", "build"),
        ("mv build off; rm off/sub/x", "build"),
        ("mv src lib; echo more >>lib/build/y", "src/build"),
    ] {
        let sandbox = Sandbox::repository(THINGS);
        let session = sandbox.open();
        sandbox.turn(&session, &format!("tick; {call}"));
        assert_eq!(paths(&undo(&session).unprotected), [folder], "{call}");
    }
}

#[test]
fn a_renamed_repository_is_still_the_same_one() {
    let commit = "git -C $in commit -q --allow-empty -m work";
    let head = |sandbox: &Sandbox, top| sandbox.sh(&format!("git -C {top} rev-parse HEAD"));
    for calls in [
        "mv vendor third".into(),
        format!("in=vendor; {commit};;mv vendor third"),
        format!("mv vendor third; in=third; {commit}"),
    ] {
        let sandbox = Sandbox::repository(
            "git init -q vendor; cd vendor; echo 1 >v; git add v; git commit -qm first; tick",
        );
        let session = sandbox.open();
        let before = head(&sandbox, "vendor");
        sandbox.turn(&session, "true");
        for call in calls.split(";;") {
            sandbox.call(&session, call);
        }
        let after = head(&sandbox, "third");
        let turn = session.turns().unwrap().remove(0);
        assert_eq!(turn.unprotected, [], "{calls}");
        let did = turn.git.iter().flat_map(|work| &work.did);
        let is_commit = did.map(|did| did.starts_with("made 1 commit"));
        assert!(is_commit.eq((before != after).then_some(true)), "{calls}");

        for _ in 0..2 {
            let outcome = done(session.undo(Undo::last_turn().git(GitChoice::Undo)));
            assert_eq!(outcome.unprotected, [], "{calls}");
            assert!(!sandbox.root.join("third").exists(), "{calls}");
            assert_eq!(head(&sandbox, "vendor"), before, "{calls}");
            redo(&session);
            assert_eq!(head(&sandbox, "third"), after, "{calls}");
        }
    }
}

#[test]
fn a_parked_folder_with_another_inode_is_named() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    sandbox.turn(&session, "mv src lib");
    let journal = serde_json::json!({
        "seq": session.status().unwrap().event_count,
        "event": "surface/rewind",
        "nonce": 1,
        "steps": [],
        "renames": [{"from": "lib", "via": ".turnback-moving-0", "to": "src", "identity": 1}],
    })
    .to_string();
    let checksum = xxhash_rust::xxh3::xxh3_64(journal.as_bytes()).to_le_bytes();
    let bytes = [b"tbjourn\0", &checksum[..], journal.as_bytes()].concat();
    std::fs::write(session.store().join("journal"), bytes).unwrap();
    sandbox.sh("mv lib .turnback-moving-0");
    drop(session);

    let warnings = sandbox.open().status().unwrap().warnings.concat();
    assert!(warnings.contains(".turnback-moving-0"), "{warnings}");
    assert_eq!(sandbox.read(".turnback-moving-0/m"), sandbox.sh("seq 20"));
}

#[test]
fn the_persons_edit_of_a_renamed_file_goes_back_and_forth_with_it() {
    let in_place = "echo mine >>$f";
    let by_rename = "(cat $f; echo mine) >../saved; mv ../saved $f";
    for (calls, person) in [
        ("mv long new/short", in_place),
        ("mv long new/short", by_rename),
        (
            "mv long new/short; perl -pi -e s/1/one/ new/short",
            in_place,
        ),
        (
            "mv long t;;perl -pi -e s/1/one/ t;;mv t new/short",
            by_rename,
        ),
        ("mv long new/short; echo stub >long", in_place),
    ] {
        let sandbox = Sandbox::repository("seq 9 >long; commit");
        let session = sandbox.open();
        sandbox.turn(&session, "mkdir new");
        for call in calls.split(";;") {
            sandbox.call(&session, call);
        }
        let agents = sandbox.read("new/short");
        sandbox.sh(&format!("f=new/short; {person}"));
        let asked = session.undo(Undo::last_turn()).unwrap().conflicts;
        assert_eq!(paths(&asked), ["new/short"], "{calls}");
        assert_eq!(asked[0].kind, PathNoteKind::Renamed, "{calls}");
        done(session.undo(Undo::last_turn().on_conflict(OnConflict::Overwrite)));
        assert_eq!(
            sandbox.read("long"),
            sandbox.sh("seq 9; echo mine"),
            "{calls}"
        );
        assert!(!sandbox.root.join("new").exists(), "{calls}");

        sandbox.sh(&format!("f=long; {person}"));
        if !calls.contains("stub") {
            done(session.redo(Redo::new().on_conflict(OnConflict::Overwrite)));
            assert_eq!(
                sandbox.read("new/short"),
                agents + "mine\nmine\n",
                "{calls}"
            );
            assert!(!sandbox.root.join("long").exists(), "{calls}");
        }
    }
}

#[test]
fn an_edited_file_stays_unless_it_merges_into_an_old_name_that_can_be_written() {
    for (agent, person) in [
        ("rm src/long; seq 8 20 >new", "echo mine >>new"),
        (
            "mv src/long new; echo 10 >>new",
            "seq 9 >new; echo mine >>new",
        ),
        ("mv src/long new", "echo mine >>new; rm -r src; touch src"),
    ] {
        let sandbox = Sandbox::repository("seq 9 >src/long; commit");
        let session = sandbox.open();
        sandbox.turn(&session, agent);
        sandbox.sh(person);
        let edited = sandbox.read("new");
        let outcome = done(session.undo(Undo::last_turn().on_conflict(turnback::OnConflict::Keep)));
        assert!(paths(&outcome.conflicts).contains(&"new"), "{agent}");
        assert_eq!(sandbox.read("new"), edited, "{agent}");
    }
}

#[test]
fn a_file_that_the_person_has_renamed_is_named_as_holding_the_agents_work() {
    let sandbox = Sandbox::repository("mkdir db; seq 9 | tee db/CURRENT db/MANIFEST-1 >db/3.ldb");
    let session = sandbox.open();
    sandbox.turn(
        &session,
        "echo edit >a; echo made >new; echo 1 >>db/CURRENT",
    );
    sandbox.sh("mv a c; mv new newer; mv db data");
    let outcome = done(session.undo(Undo::last_turn().on_conflict(OnConflict::Keep)));
    assert_eq!(outcome.conflicts[0].path, "c");
    assert_eq!(outcome.conflicts[0].kind, PathNoteKind::Renamed);
    assert_eq!(paths(&outcome.unprotected), ["data/CURRENT", "newer"]);
    assert_eq!(sandbox.read("c"), "edit\n");
    let told = session.begin_turn("next").unwrap().stayed.join("; ");
    assert!(told.contains("newer"), "{told}");
}

#[test]
fn edits_are_taken_back_under_the_name_that_the_person_has_given_since() {
    let overwrite = OnConflict::Overwrite;
    for (person, added) in [
        ("mv src/long new", ""),
        ("git mv src/long new; echo mine >>new", "mine\n"),
        ("mv src/long c;;mv c new; echo other >c", ""),
        ("mv src lib;;mv lib/long new", ""),
        (
            "mv src/long new;;(cat new; echo mine) >t; mv t new",
            "mine\n",
        ),
    ] {
        let sandbox = Sandbox::repository("seq 9 >src/long; commit");
        let session = sandbox.open();
        sandbox.turn(&session, "perl -pi -e s/1/one/ src/long");
        let first = sandbox.read("src/long") + added;
        sandbox.turn(&session, "perl -pi -e s/5/five/ src/long");
        let second = sandbox.read("src/long") + added;
        for script in person.split(";;") {
            sandbox.sh(script);
            session.versions("new").unwrap();
        }
        for wanted in [first, sandbox.sh("seq 9") + added] {
            let asked = session.undo(Undo::last_turn()).unwrap();
            assert_eq!(paths(&asked.conflicts), ["new"], "{person}");
            done(session.undo(Undo::last_turn().on_conflict(overwrite)));
            assert_eq!(sandbox.read("new"), wanted, "{person}");
        }
        redo(&session);
        redo(&session);
        assert_eq!(sandbox.read("new"), second, "{person}");
        assert!(!sandbox.root.join("src/long").exists(), "{person}");
    }
}

#[test]
fn a_revert_follows_a_rename_that_nothing_has_seen_yet() {
    let sandbox = Sandbox::repository("");
    let session = sandbox.open();
    let turn = sandbox.turn(&session, "echo edit >a");
    sandbox.sh("mv a src/c");
    done(session.revert(Revert::of(turn).on_conflict(OnConflict::Overwrite)));
    assert_eq!(sandbox.read("src/c"), "a\n");
    assert!(!sandbox.root.join("a").exists());
}

#[test]
fn a_folder_is_renamed_back_although_its_repository_was_seen_to_arrive_later() {
    let sandbox = Sandbox::repository("mkdir vendor; cd vendor; init; echo 1 >v; commit; tick");
    let session = sandbox.open();
    let before = sandbox.listing();
    sandbox.turn(&session, "mv vendor third; mv third/.git ../data");
    sandbox.call(&session, "mv ../data third/.git");
    undo(&session);
    assert_same(&sandbox.listing(), &before);
    assert!(sandbox.root.join("vendor/.git").exists());
}
