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
    0*.log *.ldb *.sst *.blob *.dbtmp archive lost";
const BADGER_PARTS: &str = "KEYREGISTRY MANIFEST DISCARD LOCK *.sst *.vlog *.mem";

/// Each row has a kind, the markers that a folder must all hold, and the names of the parts.
/// In a pattern, `*` stands for any text.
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
    fn a_folder_is_known_by_all_of_its_markers() {
        // The folder, its names, its kind, and whether the last name is a part.
        for (folder, names, expected) in [
            ("d", "CURRENT MANIFEST-02 03.log", Some((Database, true))),
            ("", "CURRENT MANIFEST-02 03.log", Some((Database, true))),
            ("d", "CURRENT MANIFEST-02 main.c", Some((Database, false))),
            ("d", "PG_VERSION base global x", Some((Database, true))),
            ("d", "a.aof.manifest a.1.incr.aof", Some((Database, true))),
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
