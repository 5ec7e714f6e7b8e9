//! The files that make up one `SQLite` database, or one of `DuckDB`, which is laid out alike.

use super::path::RelPath;

/// How many bytes at the start of a file tell whether it is one of them.
pub const HEADER_SIZE: u64 = 16;
/// The main file's length is a multiple of this.
const SMALLEST_PAGE: u64 = 512;
const SHARED_MEMORY: &str = "-shm";
const SUFFIXES: [&str; 4] = ["-wal", SHARED_MEMORY, "-journal", ".wal"];
/// Of the main file, of a write-ahead log in its two byte orders, and of a rollback journal.
const MAGIC_NUMBERS: [&[u8]; 4] = [
    b"SQLite format 3\0",
    b"\x37\x7f\x06\x82",
    b"\x37\x7f\x06\x83",
    b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",
];

/// The main file of the database that `path` would be a part of.
pub fn main_file(path: &RelPath) -> RelPath {
    let without = |suffix: &&str| RelPath::new(path.as_bytes().strip_suffix(suffix.as_bytes())?);
    let main = SUFFIXES.iter().find_map(without);
    main.filter(|main| !main.is_root())
        .unwrap_or_else(|| path.clone())
}

/// The main file, and then those that may lie beside it.
pub fn parts(main: &RelPath) -> Vec<RelPath> {
    let with = |suffix: &&str| RelPath::new([main.as_bytes(), suffix.as_bytes()].concat());
    let beside = SUFFIXES.iter().filter_map(with);
    std::iter::once(main.clone()).chain(beside).collect()
}

/// Whether the start of a file at `path` with this size is worth reading.
pub fn may_be_part(path: &RelPath, size: u64) -> bool {
    size >= HEADER_SIZE && (size.is_multiple_of(SMALLEST_PAGE) || main_file(path) != *path)
}

pub fn starts_a_part(bytes: &[u8]) -> bool {
    // A main file of DuckDB starts with a checksum.
    let is_duckdb = bytes.get(8..12) == Some(b"DUCK");
    is_duckdb || MAGIC_NUMBERS.iter().any(|magic| bytes.starts_with(magic))
}

/// That part holds no data, and every reader writes in it.
pub fn is_shared_memory(part: &RelPath) -> bool {
    part.as_bytes().ends_with(SHARED_MEMORY.as_bytes())
}
