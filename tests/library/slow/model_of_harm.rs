//! Random turns that mix recorded, ignored, large and outside files, with kills. Undo must lose no
//! bytes, and name whatever it does not take back.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use turnback::{OnConflict, Outcome, OutcomeStatus, Session, Undo};

use crate::support::{Listing, Sandbox, done, listing, seeded, shell_call};

const FILES: [&str; 10] = [
    "a",
    "b",
    "d/a",
    "n",
    ".env",
    "d/.env",
    "large",
    "data/x",
    "data/in/y",
    "../outside/o",
];
const FOLDERS: [&str; 4] = ["d", "data", "data/in", "m"];
const SIZE_LIMIT: u64 = 300;
const FIRST_FILES: &str = r"printf '.env\ndata/\n' >.gitignore; mkdir -p d data/in
    for f in a b d/a .env d/.env data/x data/in/y ../outside/o; do echo first $f >$f; done
    seq 200 >large; tick";

fn command() -> impl Strategy<Value = String> {
    let file = || select(&FILES);
    let folder = || select(&FOLDERS);
    prop_oneof![
        2 => (file(), any::<u32>()).prop_map(|(path, text)| format!("echo {text} >{path}")),
        2 => (file(), any::<u32>()).prop_map(|(path, text)| format!("echo {text} >>{path}")),
        1 => file().prop_map(|path| format!("seq 300 >>{path}")),
        2 => file().prop_map(|path| format!("rm {path}")),
        4 => (file(), file()).prop_map(|(from, to)| format!("mv {from} {to}")),
        3 => (file(), file()).prop_map(|(from, to)| format!("cp {from} {to}")),
        1 => (folder(), folder()).prop_map(|(from, to)| format!("mv {from} {to}")),
        1 => (folder(), folder()).prop_map(|(from, to)| format!("cp -r {from} {to}")),
        1 => folder().prop_map(|path| format!("rm -r {path}")),
        1 => file().prop_map(|path| format!("echo /{path} >>.gitignore")),
    ]
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Clean,
    /// The process dies while the tool runs.
    KilledInCall,
    /// It dies in the call's end, when all is written but the log.
    KilledInEnd,
}

fn call() -> impl Strategy<Value = (Vec<String>, Ending)> {
    use Ending::{Clean, KilledInCall, KilledInEnd};
    let ending = select(&[Clean, Clean, Clean, KilledInCall, KilledInEnd]);
    (prop::collection::vec(command(), 1..3), ending)
}

struct World {
    sandbox: Sandbox,
    watch: bool,
}

impl World {
    fn open(&self) -> Session {
        let options = self.sandbox.options().watch(self.watch);
        let options = options.max_untracked_bytes(SIZE_LIMIT);
        options.open(&self.sandbox.root, "chat").unwrap()
    }

    /// The workspace, and what lies outside by its absolute path.
    fn files(&self) -> Listing {
        let outside = self.sandbox.top.join("outside");
        let mut files = self.sandbox.listing();
        for (name, state) in listing(&outside) {
            files.insert(format!("{}/{name}", outside.display()), state);
        }
        files
    }

    /// Returns the session as it is afterwards, perhaps in a new handle.
    fn run(&self, session: Session, (commands, ending): &(Vec<String>, Ending)) -> Session {
        // Many commands fail, for want of their files.
        let script = commands.join(" || true; ") + " || true";
        session.begin_call(shell_call(&script)).unwrap();
        self.sandbox.sh(&script);
        if let Ending::KilledInEnd = ending {
            let log = session.store().join("log.zst");
            let logged = fs::read(&log).unwrap();
            session.end_call("call").unwrap();
            fs::write(log, logged).unwrap();
        }
        let session = if let Ending::Clean = ending {
            session
        } else {
            self.open()
        };
        session.end_call("call").unwrap();
        session
    }
}

fn contents(files: &Listing) -> BTreeSet<&[u8]> {
    let files = files.values().filter(|(kind, _)| kind.starts_with("file"));
    files.map(|(_, bytes)| &bytes[..]).collect()
}

fn is_named(outcome: &Outcome, path: &str, is_folder: bool) -> bool {
    let covers =
        |outer: &str, inner: &str| inner == outer || inner.starts_with(&format!("{outer}/"));
    let mut notes = outcome.unprotected.iter().chain(&outcome.conflicts);
    // A folder stays for the sake of what is left in it.
    notes.any(|note| covers(&note.path, path) || (is_folder && covers(path, &note.path)))
}

fn check(world: &World, calls: &[(Vec<String>, Ending)]) {
    let mut session = world.open();
    let start = world.files();
    session.begin_turn("work").unwrap();
    for call in calls {
        session = world.run(session, call);
    }
    let before_undo = world.files();
    let mut outcome = session.undo(Undo::last_turn()).unwrap();
    if outcome.status == OutcomeStatus::Conflict {
        outcome = done(session.undo(Undo::last_turn().on_conflict(OnConflict::Keep)));
    }
    let end = world.files();

    for (path, (kind, bytes)) in &before_undo {
        if !kind.starts_with("file") || contents(&end).contains(&bytes[..]) {
            continue;
        }
        let is_original = contents(&start).contains(&bytes[..]);
        assert!(!is_original, "{path} was the last copy: {outcome:?}");
        let mut stored = Vec::new();
        session
            .read_before(path, outcome.seq.unwrap(), &mut stored)
            .unwrap();
        assert_eq!(&stored, bytes, "{path}");
    }
    for (path, (kind, _)) in start.iter().chain(&end) {
        let is_fine = start.get(path) == end.get(path)
            || is_named(&outcome, path, kind.starts_with("folder"));
        assert!(is_fine, "{path} differs and is not named: {outcome:?}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn undo_loses_nothing_and_names_what_it_leaves(
        calls in prop::collection::vec(call(), 1..5),
        watch: bool,
    ) {
        let sandbox = Sandbox::empty();
        sandbox.sh(FIRST_FILES);
        check(&World { sandbox, watch }, &calls);
    }
}
