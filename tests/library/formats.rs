//! What a release stored opens in every later one, and what a later one stored is refused.

use std::fs;

use turnback::{Doctor, ErrorKind, Undo};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::support::{Sandbox, done, redo};

/// A copy of a fixture's workspace and store. `fixtures/README.md` tells their stories.
fn unpack(name: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    let fixture = format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let store = sandbox.open_as("fixture").store().to_owned();
    let copy =
        r#"mkdir -p "$1"; cp "$0"/store/* "$1"; cp -R "$0"/workspace/. .; chmod -R u=rwX,go=rX ."#;
    assert!(
        sandbox
            .program("sh")
            .args(["-ec", copy, &fixture])
            .arg(&store)
            .status()
            .unwrap()
            .success()
    );
    sandbox
}

/// Never change this test or its store.
#[test]
fn a_store_of_format_1_gives_back_bundled_files() {
    let sandbox = unpack("format-1-bundles");
    assert_eq!(
        done(sandbox.open_as("fixture").undo(Undo::last_turn()))
            .files
            .len(),
        1100
    );
    assert!(
        (1..=1100)
            .all(|number| sandbox.read(&format!("many/{number}")) == format!("file {number}\n"))
    );
}

/// Never change this test or its store.
#[test]
#[cfg_attr(windows, ignore = "it needs Unix links")]
fn a_store_of_format_1_recovers_undoes_and_redoes_in_a_new_place() {
    let sandbox = unpack("format-1");
    let state = || sandbox.sh("find . -mindepth 1 | LC_ALL=C sort | xargs; tr '\\n' ' ' <poem");
    assert!(state().contains(".turnback-"));

    let session = sandbox.open_as("fixture");
    assert_eq!(
        state(),
        "./notes ./poem ./src ./src/main\nagent 2 3 4 mine 6 7 8 9 "
    );
    let status = session.status().unwrap();
    assert_eq!(
        (
            status.surface.len(),
            status.active_rewinds.len(),
            status.warnings
        ),
        (1, 2, vec![])
    );
    assert!(session.doctor(Doctor::new()).unwrap().problems.is_empty());

    done(session.undo(Undo::last_turn()));
    assert_eq!(state(), "./poem ./src ./src/main\n1 2 3 4 mine 6 7 8 9 ");
    (0..3).for_each(|_| drop(redo(&session)));
    assert_eq!(
        state(),
        "./bin ./bin/main ./large ./link ./notes ./poem\nagent 2 3 4 mine 6 7 8 agent "
    );
    assert_eq!(
        sandbox.sh("yes turnback | head -c 600000 | cmp - large; test -x bin/main; readlink link"),
        "poem\n"
    );
    assert_eq!(sandbox.listing()["."].0, "folder 700");
    let surface = session.surface().unwrap();
    assert_eq!(
        surface.iter().map(|event| &*event.kind).collect::<Vec<_>>(),
        [
            "user/message",
            "user/message",
            "assistant/message",
            "user/message"
        ]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_session_of_format_1_learns_its_access_lists_before_it_needs_them() {
    use crate::access::{ACCESS, get, private_list, set};
    let sandbox = unpack("format-1");
    let session = sandbox.open_as("fixture");
    set(&sandbox, "poem", ACCESS, &private_list());
    sandbox.call(&session, "rm poem");
    let kinds = session
        .events()
        .unwrap()
        .into_iter()
        .map(|event| event.kind);
    assert_eq!(kinds.filter(|kind| kind == "turnback/upgrade").count(), 1);

    let overwrite = turnback::OnConflict::Overwrite;
    done(session.undo(Undo::last_turn().on_conflict(overwrite)));
    assert_eq!(get(&sandbox, "poem", ACCESS), Some(private_list()));
}

/// Never change this test or its store.
#[test]
fn a_store_of_format_2_gives_back_each_version() {
    let sandbox = unpack("format-2");
    let session = sandbox.open_as("fixture");
    assert!(session.doctor(Doctor::new()).unwrap().problems.is_empty());
    let turns = session.turns().unwrap();
    let prompts: Vec<_> = turns.iter().map(|turn| &*turn.text).collect();
    assert_eq!(prompts, ["edit", "commit", "outside", "secret"]);
    assert_eq!(turns[1].git[0].did, ["made 1 commit on main"]);
    assert!(turns[2].state.is_undone() && turns[2].outside.len() == 1);

    done(session.undo(Undo::last_turn()));
    assert_eq!(sandbox.read(".env"), "KEY=1\n");
    assert_eq!(sandbox.read("journal"), sandbox.sh("seq 3000"));
    done(session.undo(Undo::turn(turns[0].seq).git(turnback::GitChoice::Keep)));
    assert_eq!(sandbox.read("journal"), sandbox.sh("seq 2000"));
    assert_eq!(sandbox.read("src/main"), "one\n");
}

/// Never change this test or its store.
#[test]
fn a_store_of_format_3_recovers_undoes_and_redoes_in_a_new_place() {
    let sandbox = unpack("format-3");
    sandbox.sh("mv dot-git .git");
    assert!(!sandbox.read(".git/config").contains("quotepath"));
    let session = sandbox.open_as("fixture");
    assert_eq!(session.status().unwrap().warnings, [""; 0]);
    assert!(sandbox.read(".git/config").contains("quotepath"));
    assert_eq!(sandbox.sh("find . -name '.turnback-*'; rm -r .git"), "");
    assert!(session.doctor(Doctor::new()).unwrap().problems.is_empty());

    let turns = session.turns().unwrap();
    let undone = turns.iter().filter(|turn| turn.state.is_undone());
    let undone: Vec<_> = undone.map(|turn| &*turn.text).collect();
    assert_eq!(undone, ["jobs", "git", "elsewhere"]);

    let state = || sandbox.sh("grep -r '' . | LC_ALL=C sort | grep -v ':[2-8]$' | xargs");
    let last = "./alias:again ./alias:last ./alias:linked ./lib/main:two ./mine:mine ./notes:new \
        ./poem:agent ./poem:agent ./saved:saved ./shared:again ./shared:last ./shared:linked \
        ./unclear:maybe\n";
    assert_eq!(state(), last);
    let all = || Undo::turn(turns[0].seq).git(turnback::GitChoice::Keep);
    let asked = session.undo(all()).unwrap();
    assert_eq!(crate::support::paths(&asked.conflicts), ["unclear"]);
    done(session.undo(all().on_conflict(turnback::OnConflict::Overwrite)));
    assert_eq!(
        state(),
        "./alias:linked ./mine:mine ./poem:1 ./poem:9 ./saved:saved ./shared:linked ./src/main:one\n"
    );
    redo(&session);
    assert_eq!(state(), last);
}

/// A frame as `docs/formats.md` describes it.
fn frame(line: &str, offset: usize) -> Vec<u8> {
    let payload = zstd::bulk::compress(format!("{line}\n").as_bytes(), 1).unwrap();
    let start = [0x184D_2A5B, 24, payload.len() as u32].map(u32::to_le_bytes);
    let envelope = [
        start.as_flattened(),
        &[0; 8],
        &xxh3_64(&payload).to_le_bytes(),
    ]
    .concat();
    [
        &envelope[..],
        &(xxh3_64_with_seed(&envelope, offset as u64) as u32).to_le_bytes(),
        &payload,
    ]
    .concat()
}

#[test]
fn newer_formats_are_refused_by_name() {
    let sandbox = Sandbox::repository("");
    sandbox.turn(&sandbox.open(), "rm a");
    let store = sandbox.open().store().to_owned();
    let log = fs::read(store.join("log.zst")).unwrap();
    let next = sandbox.open().status().unwrap().event_count;
    let event = |rest: &str| {
        [
            &log[..],
            &frame(
                &format!(r#"{{"type":"x/y","seq":{next},"time":1,"data":{{}}{rest}}}"#),
                log.len(),
            ),
        ]
        .concat()
    };
    let versions = [2u64, 0].map(u64::to_le_bytes);
    let cache = [
        &b"tbstat\0\0"[..],
        &xxh3_64(versions.as_flattened()).to_le_bytes(),
        versions.as_flattened(),
    ]
    .concat();
    for (file, bytes, named) in [
        (
            "log.zst",
            frame(r#"{"logVersion":4,"storeVersion":1}"#, 0),
            "the log in",
        ),
        (
            "log.zst",
            frame(r#"{"logVersion":1,"storeVersion":3}"#, 0),
            "the store in",
        ),
        ("log.zst", event(""), "x/y"),
        ("stat.cache", cache, "the stat cache in"),
    ] {
        let sound = fs::read(store.join(file)).unwrap();
        fs::write(store.join(file), &bytes).unwrap();
        let error = sandbox.open().begin_turn("work").unwrap_err();
        assert!(
            error.kind() == ErrorKind::NewerFormat && error.to_string().contains(named),
            "{error}"
        );
        assert_eq!(fs::read(store.join(file)).unwrap(), bytes);
        fs::write(store.join(file), sound).unwrap();
    }
    fs::write(store.join("log.zst"), event(r#","ignorable":true"#)).unwrap();
    done(sandbox.open().undo(Undo::last_turn()));
}
