//! Writing a settings file so that it is never half there.

use std::io::{self, Write};
use std::path::Path;

use crate::error::Result;

/// Replaces a file in one step. It keeps its mode and owner, and any link that leads to it.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let file = match (dunce::canonicalize(file), std::fs::read_link(file)) {
        (Ok(real), _) => real,
        (_, Ok(missing_target)) => file.with_file_name("").join(missing_target),
        _ => file.to_owned(),
    };
    let folder = file.parent().unwrap_or(&file);
    fs_err::create_dir_all(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(text.as_bytes())?;
    if let Ok(old) = file.metadata() {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(staged.as_file(), Some(old.uid()), Some(old.gid()));
        }
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.as_file().sync_all()?;
    staged.persist(&file).map_err(io::Error::from)?;
    Ok(())
}
