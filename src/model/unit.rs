//! The one table of what is part of a whole.
//!
//! A unit is a set of files that make sense only together, such as a database's. All of it is
//! written, or none.

use std::collections::BTreeMap;

use super::path::RelPath;
use super::sqlite;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitKind {
    Database,
    /// The data of a version control system.
    History,
    /// A virtual environment.
    Environment,
    Cache,
}

/// Which paths belong to a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The folder at its path, with all that is in it.
    Folder,
    /// The entries that match these patterns, in a folder that also holds other things.
    Entries(&'static str),
    /// The file at its path, and the journals beside that.
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub path: RelPath,
    pub kind: UnitKind,
    pub shape: Shape,
}

/// The folders in which version control systems other than git keep their data.
pub const OTHER_HISTORIES: [&[u8]; 3] = [b".hg", b".jj", b".svn"];
/// A running `PostgreSQL` server has its process id on the first line of this file.
pub const SERVER_PID_FILE: &[u8] = b"postmaster.pid";

const ANYTHING: &str = "*";
const LEVELDB_PARTS: &str = "CURRENT IDENTITY LOCK LOG LOG.old* MANIFEST-* OPTIONS-* marker.* \
    #.log *.ldb *.sst *.blob *.dbtmp archive lost";
const BADGER_PARTS: &str = "KEYREGISTRY MANIFEST DISCARD LOCK *.sst *.vlog *.mem";

/// Each row has a kind, the markers that a folder must all hold, and the names of the parts.
/// In a pattern, `*` stands for any text, and a leading `#` for a number.
#[rustfmt::skip]
const FOLDERS: [(UnitKind, &str, &str); 13] = [
    // LevelDB and RocksDB, and then Pebble.
    (UnitKind::Database, "CURRENT MANIFEST-*", LEVELDB_PARTS),
    (UnitKind::Database, "LOCK marker.manifest.*", LEVELDB_PARTS),
    (UnitKind::Database, "KEYREGISTRY MANIFEST", BADGER_PARTS),
    (UnitKind::Database, "data.mdb lock.mdb", "data.mdb lock.mdb"),
    // Redis.
    (UnitKind::Database, "*.aof.manifest", "*.aof.manifest *.aof *.base.rdb"),
    (UnitKind::Database, "PG_VERSION global base", ANYTHING),
    // MySQL and MariaDB.
    (UnitKind::Database, "ibdata1 mysql*", ANYTHING),
    // MongoDB.
    (UnitKind::Database, "WiredTiger WiredTiger.wt", ANYTHING),
    // Lucene.
    (UnitKind::Database, "write.lock segments_*", ANYTHING),
    (UnitKind::Environment, "pyvenv.cfg bin", ANYTHING),
    (UnitKind::Environment, "pyvenv.cfg Scripts", ANYTHING),
    (UnitKind::Environment, "conda-meta", ANYTHING),
    (UnitKind::Cache, "CACHEDIR.TAG", ANYTHING),
];

/// The entries of a unit's folder that say nothing of its data: locks, messages and byte code.
const WITHOUT_DATA: &str = "LOG LOG.old* lock.mdb postmaster.pid postmaster.opts mongod.lock \
    .DS_Store __pycache__";

fn matches(pattern: &str, name: &[u8]) -> bool {
    if let Some(end) = pattern.strip_prefix('#') {
        let number = name.strip_suffix(end.as_bytes()).unwrap_or_default();
        return !number.is_empty() && number.iter().all(u8::is_ascii_digit);
    }
    match pattern.split_once('*') {
        Some((start, end)) => {
            let rest = name.strip_prefix(start.as_bytes());
            rest.is_some_and(|rest| rest.ends_with(end.as_bytes()))
        }
        None => pattern.as_bytes() == name,
    }
}

fn matches_any(patterns: &str, name: &[u8]) -> bool {
    patterns.split(' ').any(|pattern| matches(pattern, name))
}

/// The names of which a database's folder holds one, for a test that needs no listing.
pub fn database_markers() -> impl Iterator<Item = &'static str> {
    let rows = FOLDERS.iter().filter(|row| row.0 == UnitKind::Database);
    let firsts = rows.filter_map(|(_, markers, _)| markers.split(' ').next());
    firsts.filter(|marker| !marker.contains('*'))
}

impl UnitKind {
    /// Whether a tool can make such a unit again.
    pub fn is_regenerable(self) -> bool {
        matches!(self, Self::Environment | Self::Cache)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::History => "repository",
            Self::Environment => "virtual environment",
            Self::Cache => "cache",
        }
    }
}

impl Unit {
    pub fn new(path: &RelPath, kind: UnitKind, shape: Shape) -> Self {
        let path = path.clone();
        Self { path, kind, shape }
    }

    /// The unit that `folder` is or holds, going by the names in it.
    pub fn in_folder(folder: &RelPath, names: &[&[u8]]) -> Option<Self> {
        if OTHER_HISTORIES.contains(&folder.name()) {
            return Some(Self::new(folder, UnitKind::History, Shape::Folder));
        }
        let holds = |marker| names.iter().any(|name| matches(marker, name));
        let mut rows = FOLDERS.iter();
        let &(kind, _, parts) = rows.find(|(_, markers, _)| markers.split(' ').all(holds))?;
        // A project stays a project after `python -m venv .`.
        if kind.is_regenerable() && (folder.is_root() || holds(".git")) {
            return None;
        }
        let is_alone = !folder.is_root() && names.iter().all(|name| matches_any(parts, name));
        let shape = if is_alone {
            Shape::Folder
        } else {
            Shape::Entries(parts)
        };
        Some(Self::new(folder, kind, shape))
    }

    pub fn contains(&self, path: &RelPath) -> bool {
        match self.shape {
            Shape::Folder => self.path.covers(path),
            Shape::Entries(parts) => {
                let entry = path.names().nth(self.path.names().count());
                self.path.covers(path) && entry.is_some_and(|name| matches_any(parts, name))
            }
            Shape::File => sqlite::main_file(path) == self.path,
        }
    }

    /// The paths at or below which all of its parts lie.
    pub fn places(&self) -> Vec<RelPath> {
        match self.shape {
            Shape::Folder | Shape::Entries(_) => vec![self.path.clone()],
            Shape::File => sqlite::parts(&self.path),
        }
    }

    /// Whether this part may hold data. The others change when the unit is merely used.
    pub fn keeps_data_in(&self, part: &RelPath) -> bool {
        if self.shape == Shape::File {
            return !sqlite::is_shared_memory(part);
        }
        let mut names = part.names().skip(self.path.names().count());
        !names.any(|name| matches_any(WITHOUT_DATA, name))
    }
}

/// Some units, none of which lies in another.
#[derive(Default)]
pub struct Units(BTreeMap<RelPath, Unit>);

impl Units {
    pub fn add(&mut self, unit: Unit) {
        self.0.insert(unit.path.clone(), unit);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Unit> {
        self.0.values()
    }

    /// The unit that `path` is a part of.
    pub fn of(&self, path: &RelPath) -> Option<&Unit> {
        if self.0.is_empty() {
            return None;
        }
        let near = [path.clone(), sqlite::main_file(path), RelPath::default()];
        let places = near.into_iter().chain(path.ancestors());
        let mut units = places.filter_map(|place| self.0.get(&place));
        units.find(|unit| unit.contains(path))
    }
}

#[cfg(test)]
mod tests {
    use super::UnitKind::{Cache, Database, Environment, History};
    use super::*;

    #[test]
    fn all_that_a_database_keeps_in_its_folder_is_one_unit() {
        for (program, names) in [
            (
                "LevelDB",
                "CURRENT LOCK LOG LOG.old MANIFEST-000002 000003.log 000005.ldb",
            ),
            (
                "RocksDB",
                "CURRENT IDENTITY LOCK LOG.old.17 MANIFEST-000005 OPTIONS-000007 \
                000004.log 000008.sst 000009.blob 000010.dbtmp archive",
            ),
            (
                "Pebble",
                "LOCK MANIFEST-000001 OPTIONS-000003 000002.log \
                marker.format-version.000001.013 marker.manifest.000001.MANIFEST-000001",
            ),
            (
                "Badger",
                "DISCARD KEYREGISTRY MANIFEST 000001.sst 000001.vlog 00001.mem",
            ),
            ("LMDB", "data.mdb lock.mdb"),
            (
                "Redis",
                "appendonly.aof.manifest appendonly.aof.1.base.rdb appendonly.aof.1.incr.aof",
            ),
            (
                "MySQL",
                "ibdata1 mysql mysql.ibd performance_schema sys undo_001",
            ),
            ("MariaDB", "ibdata1 ib_logfile0 mysql"),
            (
                "MongoDB",
                "WiredTiger WiredTiger.lock WiredTiger.turtle WiredTiger.wt",
            ),
            ("Lucene", "write.lock segments_1 _0.cfe _0.cfs _0.si"),
        ] {
            let folder = RelPath::new("data").unwrap();
            let names: Vec<_> = names.split(' ').map(str::as_bytes).collect();
            let whole = Unit::new(&folder, Database, Shape::Folder);
            assert_eq!(Unit::in_folder(&folder, &names), Some(whole), "{program}");
        }
    }

    #[test]
    fn a_duckdb_file_is_known_by_its_header_and_takes_in_its_log() {
        assert!(sqlite::starts_a_part(b"checksumDUCK\x40\0\0\0"));
        let unit = Unit::new(&RelPath::new("a.duckdb").unwrap(), Database, Shape::File);
        assert!(unit.contains(&RelPath::new("a.duckdb.wal").unwrap()));
    }

    #[test]
    fn a_folder_is_known_by_all_of_its_markers() {
        // The folder, its names, its kind, and whether the last name is a part.
        for (folder, names, expected) in [
            ("d", "CURRENT MANIFEST-02 03.log", Some((Database, true))),
            ("", "CURRENT MANIFEST-02 03.log", Some((Database, true))),
            ("d", "CURRENT MANIFEST-02 main.c", Some((Database, false))),
            (
                "d",
                "CURRENT MANIFEST-02 100003.log",
                Some((Database, true)),
            ),
            (
                "d",
                "CURRENT MANIFEST-02 01-build.log",
                Some((Database, false)),
            ),
            ("d", "PG_VERSION base global x", Some((Database, true))),
            ("d", "pyvenv.cfg bin lib", Some((Environment, true))),
            ("d", "CACHEDIR.TAG x", Some((Cache, true))),
            (".hg", "store", Some((History, true))),
            ("d", "CURRENT MANIFEST LOCK", None),
            ("d", "PG_VERSION Dockerfile", None),
            ("d", "pyvenv.cfg test.py", None),
            ("d", "pyvenv.cfg bin .git", None),
            ("", "CACHEDIR.TAG x", None),
        ] {
            let folder = RelPath::new(folder).unwrap();
            let listed: Vec<_> = names.split(' ').map(str::as_bytes).collect();
            let last = folder.join(listed.last().unwrap());
            let found = Unit::in_folder(&folder, &listed);
            let found = found.map(|unit| (unit.kind, unit.contains(&last)));
            assert_eq!(found, expected, "{names}");
        }
    }
}
