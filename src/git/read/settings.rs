//! Reading a repository's settings: its configuration, its sparse patterns and its hooks.

use std::io;
use std::path::Path;

use super::cache::Watch;
use super::layout::{Layout, MAX_FILE};
use super::table::Table;
use crate::disk::Disk;
use crate::git::config::{ConfigFile, hashed};
use crate::git::names::{SPARSE_PATTERNS, WORKTREE_CONFIG, WORKTREE_KEY};
use crate::model::{GitKey, MAX_TEXT_BYTES, Stat, os_name};

/// The files besides hooks whose changes are only named.
const NAMED_FILES: [&str; 2] = ["info/attributes", "info/exclude"];

pub fn add_rows(
    disk: &dyn Disk,
    layout: &Layout,
    watch: &mut Watch,
    table: &mut Table,
) -> io::Result<()> {
    let mut read = |path: &Path| match watch.add(disk, path)? {
        // A link's stat does not change along with its target.
        Some(stat) if !stat.is_file() => {
            let target = disk.resolve(path)?;
            watch.add(disk, &target)?;
            disk.read(&target, MAX_FILE)
        }
        Some(_) => disk.read(path, MAX_FILE),
        None => Ok(None),
    };
    for (prefix, path) in [
        (GitKey::Config(""), layout.shared.join("config")),
        (GitKey::WorktreeConfig(""), layout.own.join(WORKTREE_CONFIG)),
    ] {
        let file = ConfigFile::parse(&read(&path)?.unwrap_or_default())?;
        let mut values = file.values();
        if !layout.shared.ends_with(".git") {
            // In a submodule this only says where its folder is, and follows a rename of that.
            values.remove(WORKTREE_KEY);
        }
        for (key, value) in values {
            table.push((prefix.text() + &key).as_bytes(), value.as_bytes());
        }
    }
    if let Some(patterns) = read(&layout.own.join(SPARSE_PATTERNS))? {
        table.push(GitKey::Sparse.text().as_bytes(), &patterns);
    }

    let hooks = layout.shared.join("hooks");
    let mut names = Vec::from(NAMED_FILES.map(Vec::from));
    // Hooks that a link leads to lie elsewhere, and are files like any other.
    if watch
        .add(disk, &hooks)?
        .is_some_and(|stat| stat.is_folder())
    {
        for path in disk.list(&hooks)? {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            if !name.ends_with(b".sample") {
                names.push([b"hooks/", name].concat());
            }
        }
    }
    for name in names {
        let path = layout.shared.join(os_name(&name));
        if let Some(stat) = watch.add(disk, &path)? {
            let key = [GitKey::Hashed("").text().as_bytes(), &name].concat();
            table.push(&key, hash_of(disk, &path, &stat)?.as_bytes());
        }
    }
    Ok(())
}

/// The hash of a file's mode and text. For a link or a large program, its stat has to do.
fn hash_of(disk: &dyn Disk, path: &Path, stat: &Stat) -> io::Result<String> {
    let bytes = if stat.is_file() && stat.size <= MAX_TEXT_BYTES {
        disk.read(path, MAX_FILE)?.unwrap_or_default()
    } else {
        stat.mtime.bits().to_le_bytes().into()
    };
    Ok(hashed(&format!("{:o}", stat.mode), &bytes))
}
