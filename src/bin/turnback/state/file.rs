//! Reading and writing small files, so that none is ever half there.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::error::Result;

/// The byte order mark, with which an editor may begin a settings file.
pub const BOM: &str = "\u{feff}";
/// How the name of a file starts while it is being written.
const DRAFT_PREFIX: &str = ".tmp";

/// Makes a folder and any missing parents, which only their owner can enter.
pub fn make_private_folders(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A file's name that stands for any `key`, such as a path.
pub fn name_for(key: impl AsRef<[u8]>) -> String {
    blake3::hash(key.as_ref()).to_hex()[..24].into()
}

/// The finished files in a folder. A folder that cannot be read has none.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            !entry
                .file_name()
                .to_string_lossy()
                .starts_with(DRAFT_PREFIX)
        })
        .map(|entry| entry.path())
        .collect()
}

/// Reads a file of JSON. One that is missing or damaged gives `None`.
pub fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Writes a file in one step, in a folder that exists. It is not flushed, so a hook can afford it,
/// and a power cut may leave it empty.
pub fn write(file: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    draft_for(file, bytes.as_ref())?.persist(file)?;
    Ok(())
}

fn draft_for(file: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::with_prefix_in(DRAFT_PREFIX, file.parent().unwrap_or(file))?;
    draft.write_all(bytes)?;
    Ok(draft)
}

/// As [`write`], for a file that must survive a power cut, or is the person's. It keeps its mode and
/// owner, and any link that leads to it.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let file = match (dunce::canonicalize(file), fs::read_link(file)) {
        (Ok(real), _) => real,
        (_, Ok(missing_target)) => file.with_file_name("").join(missing_target),
        _ => file.to_owned(),
    };
    let folder = file.parent().unwrap_or(&file);
    fs_err::create_dir_all(folder)?;
    let draft = draft_for(&file, text.as_bytes())?;
    if let Ok(old) = file.metadata() {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&file).map_err(io::Error::from)?;
    Ok(())
}
