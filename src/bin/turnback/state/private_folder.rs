//! Folders that only their owner can enter.

use std::path::Path;
use std::{fs, io};

/// Makes a folder and any missing parents.
pub fn make_private_folders(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
