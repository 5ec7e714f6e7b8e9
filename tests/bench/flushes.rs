//! How many full flushes each operation makes: `cargo bench --bench flushes`.

use std::error::Error;
use std::fs;

use turnback::{Call, Home, Options, Undo, full_flushes};

/// Prints the row for a call that edits `files` in six folders.
fn row(files: usize) -> Result<(), Box<dyn Error>> {
    let (root, store) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let write_all = |text: &str| {
        (0..files).try_for_each(|number| {
            let folder = root.path().join((number % 6).to_string());
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(number.to_string()), text)
        })
    };
    write_all("before")?;
    let mut counted = full_flushes();
    let mut count = || {
        let before = std::mem::replace(&mut counted, full_flushes());
        counted - before
    };

    let options = Options::new().home(Home::at(store.path())).auto_gc(false);
    let session = options.open(&root, "chat")?;
    session.begin_turn("edit")?;
    let first_prompt = count();
    let recorded = session.record(Call::new("call", "script"), || write_all("after"));
    recorded.value?;
    recorded.capture?;
    let call = count();
    session.end_turn()?;
    count();
    assert_eq!(session.undo(Undo::last_turn())?.files.len(), files);
    println!("| {files} | {first_prompt} | {call} | {} |", count());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| Files edited | First prompt | The call | Its undo |\n|--:|--:|--:|--:|");
    [1, 60, 1000].into_iter().try_for_each(row)
}
