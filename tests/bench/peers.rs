//! turnback beside other ways to snapshot a workspace: `cargo bench --bench peers -- REPOSITORY`.
//!
//! It works on a temporary clone. Jujutsu takes part if `jj` and `watchman` are on the path.

mod drive;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use drive::{Hooks, MIB, OneShot, Place, Recorder, Serve, median, timed};

const ROWS: [&str; 10] = [
    "First snapshot, ms",
    "First store, MiB",
    "Next session, ms",
    "Next session, MiB",
    "Call that changes nothing, ms",
    "Call that edits one file, ms",
    "Store per edit, KiB",
    "Undo of 1 file, ms",
    "Undo of 1,000 files, ms",
    "Peak memory, MiB",
];

/// A hidden git directory, with the fewest commands that do the job. It flushes nothing.
struct Git {
    place: Place,
    folder: String,
    snapshot: String,
}

impl Git {
    fn start(place: &Place, session: &str, borrows_objects: bool) -> Self {
        let folder = place.store().join(session);
        place.run(&["git", "init", "-q", "--bare", folder.to_str().unwrap()]);
        if borrows_objects {
            fs::write(
                folder.join("objects/info/alternates"),
                place.root.join(".git/objects").to_str().unwrap(),
            )
            .unwrap();
            place.run(&["cp", "-p", ".git/index", folder.to_str().unwrap()]);
        }
        Self {
            place: place.clone(),
            folder: folder.to_str().unwrap().into(),
            snapshot: String::new(),
        }
    }

    fn git(&self, words: &[&str]) -> String {
        let start = [
            "git",
            "--git-dir",
            &self.folder,
            "--work-tree",
            ".",
            "-c",
            "feature.manyFiles=true",
            "-c",
            "gc.auto=0",
        ];
        self.place.run(&[&start, words].concat())
    }

    fn write_tree(&self) -> String {
        self.git(&["add", "-A"]);
        self.git(&["write-tree"])
    }
}

impl Recorder for Git {
    fn before(&mut self) {
        self.snapshot = self.write_tree();
    }

    fn after(&mut self) {
        self.write_tree();
    }

    fn undo(&mut self) {
        self.write_tree();
        self.git(&["read-tree", "--reset", "-u", &self.snapshot]);
    }
}

/// Jujutsu, with a Watchman of its own.
struct Jj(Place, Child);

impl Jj {
    fn start(place: &Place) -> Self {
        let files = [
            ("sockname", "sock"),
            ("statefile", "state"),
            ("logfile", "log"),
            ("pidfile", "pid"),
        ];
        let files =
            files.map(|(option, name)| format!("--{option}={}", place.home.join(name).display()));
        let jj = Self(
            place.clone(),
            place
                .command(&["watchman", "--foreground"])
                .args(files)
                .spawn()
                .unwrap(),
        );
        place.run(&["jj", "git", "init", "--colocate"]);
        // This fails where jj would silently scan instead.
        jj.jj(&["debug", "watchman", "query-clock"]);
        jj
    }

    fn jj(&self, words: &[&str]) {
        self.0
            .run(&[&["jj", "--config", "fsmonitor.backend=watchman"], words].concat());
    }
}

impl Drop for Jj {
    fn drop(&mut self) {
        let _ = self.1.kill().and_then(|()| self.1.wait());
    }
}

impl Recorder for Jj {
    fn before(&mut self) {
        self.jj(&["util", "snapshot"]);
    }

    fn after(&mut self) {
        self.before();
    }

    fn undo(&mut self) {
        self.jj(&["undo"]);
    }
}

fn spread(files: &[PathBuf], count: usize) -> Vec<PathBuf> {
    files
        .iter()
        .step_by((files.len() / count).max(1))
        .take(count)
        .cloned()
        .collect()
}

fn measure(name: &str, place: &Place, files: &[PathBuf]) -> [Option<f64>; ROWS.len()] {
    let first_call = |session: &str| {
        let mut started = None;
        let time = timed(|| {
            let recorder = started.insert(match name {
                "serve" => Box::new(Serve::start(place, session)) as Box<dyn Recorder>,
                "hooks" => Box::new(Hooks::start(place, session)),
                "one-shot" => Box::new(OneShot(place.clone(), session.into())),
                "jj" => Box::new(Jj::start(place)),
                _ => Box::new(Git::start(place, session, name == "git")),
            });
            recorder.turn();
            recorder.before();
        });
        let mut recorder = started.unwrap();
        recorder.after();
        (recorder, time)
    };
    let stored = || (name != "jj").then(|| place.stored());
    let mut row = [None; ROWS.len()];
    let (mut recorder, time) = first_call("one");
    row[0] = Some(time);
    row[1] = stored().map(|bytes| bytes / MIB);
    if name == "git-copy" {
        return row;
    } else if let Some(first) = stored() {
        row[2] = Some(first_call("two").1);
        row[3] = Some((place.stored() - first) / MIB);
    }
    place.run(&["sync"]);
    row[4] = Some(median((0..21).map(|_| recorder.call(&[]))));
    let before = stored();
    let edited = spread(files, 21);
    row[5] = Some(median(edited.chunks(1).map(|file| recorder.call(file))));
    row[6] =
        before.map(|before| (place.stored() - before) / f64::from(edited.len() as u32) / 1024.0);
    let mut undo = |files: &[PathBuf]| {
        let read = || {
            files
                .iter()
                .map(|file| fs::read(file).unwrap())
                .collect::<Vec<_>>()
        };
        let original = read();
        recorder.turn();
        recorder.call(files);
        let time = timed(|| recorder.undo());
        assert!(read() == original, "{name} did not restore the files");
        time
    };
    row[7] = Some(median(spread(files, 5).chunks(1).map(&mut undo)));
    row[8] = (files.len() >= 1000).then(|| median((0..3).map(|_| undo(&spread(files, 1000)))));
    row[9] = recorder.peak_mib();
    row
}

/// What a person at an agent waits for.
fn print_waits(place: &Place, files: &[PathBuf]) {
    let mut hooks = Hooks::start(place, "one");
    let [first_prompt, first_edit, _] = hooks.turn_of_edits(&spread(files, 1));
    // A shell command waits for the rest of the first snapshot.
    hooks.call(&[]);
    let turn = median((0..5).map(|_| hooks.turn_of_edits(&spread(files, 10)).iter().sum()));
    let [later_prompt, ..] = Hooks::start(place, "two").turn_of_edits(&[]);
    println!("\n| Through hooks | ms |\n|---|--:|");
    println!("| The first prompt in a workspace | {first_prompt:.0} |");
    println!("| The first edit there | {first_edit:.0} |");
    println!("| A turn of ten edits | {turn:.0} |");
    println!("| The first prompt of a later session | {later_prompt:.0} |\n");
}

fn main() {
    let Some(repository) = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with("--"))
    else {
        return eprintln!("name a git repository: cargo bench --bench peers -- REPOSITORY");
    };
    drive::with_and_without_events(|has_events| compare(&repository, has_events));
}

fn compare(repository: &str, has_events: bool) {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("clone");
    assert!(
        Command::new("git")
            .args(["clone", "-q", "--", repository])
            .arg(&root)
            .status()
            .unwrap()
            .success()
    );
    let has_jj = ["jj", "watchman"]
        .iter()
        .all(|program| Command::new(program).arg("--version").output().is_ok());
    let all = ["serve", "hooks", "one-shot", "git", "git-copy", "jj"];
    // Only the first two change without events, apart from Watchman, which needs them.
    let count = if has_events {
        5 + usize::from(has_jj)
    } else {
        2
    };
    let names = &all[..count];
    let mut columns = Vec::new();
    for name in names {
        let place = Place {
            root: root.clone(),
            home: scratch.path().join(name),
        };
        fs::create_dir_all(place.store()).unwrap();
        place.run(&["git", "reset", "-q", "--hard"]);
        // Until then git and turnback both distrust a file's stat, and read it.
        std::thread::sleep(Duration::from_millis(2100));
        place.run(&[
            "git",
            "update-index",
            "--really-refresh",
            "--force-write-index",
        ]);
        let files = place
            .run(&["git", "ls-files", "-z"])
            .split('\0')
            .map(|name| root.join(name))
            .collect::<Vec<_>>();
        let files = files
            .into_iter()
            .filter(|file| file.symlink_metadata().is_ok_and(|stat| stat.is_file()))
            .collect::<Vec<_>>();
        place.run(&["sync"]);
        if *name == "hooks" {
            // Setting up is no part of the first snapshot's time.
            place.run(&[drive::TURNBACK, "install", "claude"]);
        }
        eprintln!("{name}, on {} files", files.len());
        columns.push(measure(name, &place, &files));
        if *name == "hooks" {
            let home = scratch.path().join("waits");
            let place = Place { home, ..place };
            fs::create_dir_all(place.store()).unwrap();
            print_waits(&place, &files);
        }
    }
    println!(
        "| | {} |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len())
    );
    for (index, row) in ROWS.iter().enumerate() {
        let cell = |value: f64| format!("{value:.*}", if value < 10.0 { 2 } else { 0 });
        println!(
            "| {row} | {} |",
            columns
                .iter()
                .map(|column| column[index].map(cell).unwrap_or_default())
                .collect::<Vec<_>>()
                .join(" | ")
        );
    }
}
