//! How cost grows with the workspace and the history: `cargo bench --bench growth`. It needs 6 GiB
//! of temporary space.

mod drive;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drive::{MIB, OneShot, Place, Recorder, Serve, median, timed};
use serde_json::json;

/// Makes `count` small files, 20 to a folder, and returns some of them.
fn fill(top: &Path, count: usize) -> Vec<PathBuf> {
    let folder = |number: usize| top.join(format!("{}/{}", number / 2000, number / 20));
    let file = |number: usize| folder(number).join(format!("file-{number}.txt"));
    (0..count)
        .step_by(20)
        .for_each(|number| fs::create_dir_all(folder(number)).unwrap());
    (0..count)
        .for_each(|number| fs::write(file(number), format!("line {number}\n").repeat(20)).unwrap());
    (0..count).step_by(count / 21).map(file).collect()
}

/// Prints a row. `prepare` fills the workspace, and `age` works in the session before the calls are
/// timed.
fn row(
    label: &str,
    prepare: impl FnOnce(&Place) -> Vec<PathBuf>,
    age: impl FnOnce(&mut Serve, &[PathBuf]),
) {
    let scratch = tempfile::tempdir().unwrap();
    let place = Place {
        root: scratch.path().join("project"),
        home: scratch.path().into(),
    };
    fs::create_dir(&place.root).unwrap();
    place.run(&["git", "init", "-q"]);
    let files = prepare(&place);
    place.run(&["sync"]);
    // A file is read again until its stat is 2 s old.
    std::thread::sleep(Duration::from_millis(2100));

    let mut serve = Serve::start(&place, "chat");
    let mut one_shot = OneShot(place.clone(), "chat".into());
    let first = timed(|| serve.turn());
    age(&mut serve, &files);
    let resident = median(files.chunks(1).map(|file| serve.call(file)));
    let separate = median(files.chunks(1).take(5).map(|file| one_shot.call(file)));
    let peak = serve.peak_mib().unwrap_or(f64::NAN);
    let busy = serve.cpu_ms();
    std::thread::sleep(Duration::from_secs(3));
    let idle = serve
        .cpu_ms()
        .zip(busy)
        .map_or(f64::NAN, |(after, before)| after - before);
    println!("| {label} | {first:.0} | {resident:.2} | {separate:.0} | {peak:.0} | {idle:.1} |");
    if let Some(large) = Some(place.root.join("large")).filter(|large| large.exists()) {
        let stored = place.stored();
        let read = |serve: &Serve| serve.counter("io", "rchar:").unwrap_or(f64::NAN);
        let before = read(&serve);
        serve.turn();
        let reread = (read(&serve) - before) / MIB;
        let time = serve.call(&[large]);
        let grown = (place.stored() - stored) / 1024.0;
        println!(
            "\nWith the large file unchanged, a turn read {reread:.2} MiB. Appending a line to it took {time:.0} ms to record,"
        );
        println!(
            "and stored {grown:.0} KiB. The peak was then {:.0} MiB.",
            serve.peak_mib().unwrap_or(f64::NAN)
        );
    }
}

/// The same call with and without protection, in a project that has been built.
fn protection() {
    let scratch = tempfile::tempdir().unwrap();
    let place = Place {
        root: scratch.path().join("project"),
        home: scratch.path().into(),
    };
    let source = env!("CARGO_MANIFEST_DIR");
    fs::create_dir(&place.root).unwrap();
    let script = format!(
        "git clone -q '{source}' . && cp -r '{source}/tests/hosts/node_modules' tests/hosts/ && mkdir target data &&
        cp -r '{source}/target/release' target/ && echo data >>.git/info/exclude &&
        head -c 1G /dev/urandom | split -b 1M - data/ && sync"
    );
    place.run(&["sh", "-c", &script]);
    std::thread::sleep(Duration::from_millis(2100));
    println!(
        "| Protection | First snapshot, ms | Resident call, ms | One-shot call, ms | Store, MiB |\n|---|--:|--:|--:|--:|"
    );
    let file = [place.root.join("README.md")];
    for (label, option) in [("Off", "--off"), ("On", "--budget=2GiB")] {
        place.run(&[drive::TURNBACK, "protect", option]);
        let mut serve = Serve::start(&place, label);
        let first = timed(|| serve.turn());
        let resident = median((0..101).map(|_| serve.call(&file)));
        let mut one_shot = OneShot(place.clone(), label.into());
        let separate = median((0..21).map(|_| one_shot.call(&file)));
        println!(
            "| {label} | {first:.0} | {resident:.2} | {separate:.1} | {:.0} |",
            place.stored() / MIB
        );
    }
}

/// Prints how long it takes to undo the rename of a large folder.
fn renamed_folder() {
    const FILES: usize = 31_605;
    let scratch = tempfile::tempdir().unwrap();
    let place = Place {
        root: scratch.path().join("project"),
        home: scratch.path().into(),
    };
    fill(&place.root.join("old"), FILES);
    place.run(&["git", "init", "-q"]);
    place.run(&["sync"]);
    std::thread::sleep(Duration::from_millis(2100));
    let mut one_shot = OneShot(place.clone(), "chat".into());
    one_shot.run(&["run", "--", "mv", "old", "new"]);
    place.run(&["sync"]);
    let time = timed(|| one_shot.undo());
    assert!(place.root.join("old").exists());
    println!("Undoing the rename of a folder of {FILES} files took {time:.0} ms.\n");
}

fn main() {
    drive::with_and_without_events(|_| print_all());
}

fn print_all() {
    renamed_folder();
    if std::env::args().any(|word| word == "protect") {
        return protection();
    }
    println!(
        "| Workspace | First snapshot, ms | Resident call, ms | One-shot call, ms | Peak, MiB | CPU in 3 idle s, ms |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for thousands in [8, 80, 800] {
        row(
            &format!("{thousands},000 files"),
            |place| fill(&place.root, thousands * 1000),
            |_, _| {},
        );
    }
    let with_ignored = |place: &Place| {
        fs::write(place.root.join(".gitignore"), "ignored/\n").unwrap();
        fill(&place.root.join("ignored"), 200_000);
        fill(&place.root, 8000)
    };
    row("8,000 and 200,000 ignored", with_ignored, |_, _| {});
    let long_history = |serve: &mut Serve, files: &[PathBuf]| {
        // 100 events a turn: its message, 4 calls of 3 events that edit, and 44 of 2 that read.
        for turn in 0..1000 {
            serve.turn();
            (0..4).for_each(|call| _ = serve.call(&files[(turn + call) % files.len()..][..1]));
            for _ in 0..44 {
                serve.ask("call.begin", json!({"id": "call", "readOnly": true}));
                serve.after();
            }
        }
    };
    row(
        "8,000, after 100,000 events",
        |place| fill(&place.root, 8000),
        long_history,
    );
    let with_large = |place: &Place| {
        fs::write(place.root.join(".turnback.toml"), "include = ['large']\n").unwrap();
        place.run(&["sh", "-c", "head -c 2147483648 /dev/urandom >large"]);
        fill(&place.root, 8000)
    };
    row("8,000 and one of 2 GiB", with_large, |_, _| {});
}
