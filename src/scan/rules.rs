//! turnback's own say in what is recorded: the size limit, and the include and exclude globs.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, ErrorKind, Result};
use crate::model::hash::combine;
use crate::model::unit::OTHER_HISTORIES;
use crate::model::{Generated, Rank, RelPath, escape, os_name};

const MAX_PROVISIONAL_BYTES: u64 = 256 << 20;

pub struct Rules {
    pub max_untracked_bytes: u64,
    include: Gitignore,
    exclude: Gitignore,
    include_folders: Vec<NamedFolder>,
    /// The wider scope takes in the files that rank before this.
    wider_limit: Option<Rank>,
    /// The size up to which a file is still recorded against the rules.
    pub max_provisional_bytes: u64,
    settings_fingerprint: u64,
}

/// The plain folder names that an include glob starts with.
struct NamedFolder {
    path: RelPath,
    /// The glob also matches in the folders below.
    goes_deeper: bool,
}

impl NamedFolder {
    fn of(glob: &str) -> Option<Self> {
        let names: Vec<&str> = glob.trim_matches('/').split('/').collect();
        let (last, folders) = names.split_last()?;
        let is_plain = |name: &&&str| !name.contains(['*', '?', '[', '{', '\\', '!']);
        let plain = folders.iter().take_while(is_plain).count();
        let path = RelPath::new(folders[..plain].join("/")).filter(|path| !path.is_root())?;
        Some(Self {
            path,
            goes_deeper: plain < folders.len() || *last == "**",
        })
    }

    /// Whether the glob may match something inside `folder`.
    fn may_match_in(&self, folder: &RelPath) -> bool {
        folder.covers(&self.path) || (self.goes_deeper && self.path.covers(folder))
    }
}

impl Rules {
    pub fn new(max_untracked_bytes: u64, include: &[String], exclude: &[String]) -> Result<Self> {
        Ok(Self {
            max_untracked_bytes,
            include: globs(include)?,
            exclude: globs(exclude)?,
            include_folders: include
                .iter()
                .filter_map(|glob| NamedFolder::of(glob))
                .collect(),
            wider_limit: None,
            max_provisional_bytes: MAX_PROVISIONAL_BYTES,
            settings_fingerprint: xxh3_64(
                format!("{max_untracked_bytes} {include:?} {exclude:?}").as_bytes(),
            ),
        })
    }

    /// `cap` is how much may be saved of a call's targets.
    pub fn widen(&mut self, limit: Option<Rank>, cap: u64) {
        self.wider_limit = limit;
        self.max_provisional_bytes = MAX_PROVISIONAL_BYTES.max(limit.map_or(0, |_| cap));
    }

    pub fn wider_limit(&self) -> Option<Rank> {
        self.wider_limit
    }

    /// Differs whenever the scope may.
    pub fn fingerprint(&self) -> u64 {
        match self.wider_limit {
            Some(Rank(size, hash)) => combine([self.settings_fingerprint, size, hash]),
            None => self.settings_fingerprint,
        }
    }

    pub fn excludes(&self, path: &RelPath, is_folder: bool) -> bool {
        matches(&self.exclude, path, is_folder)
    }

    /// A glob reaches into an ignored folder only if it names that folder. So `.env` does not open
    /// up `node_modules`.
    pub fn includes(&self, path: &RelPath, is_folder: bool) -> bool {
        matches(&self.include, path, is_folder)
            || (is_folder
                && self
                    .include_folders
                    .iter()
                    .any(|named| named.may_match_in(path)))
    }
}

/// Whether a folder is skipped where no git repository says what to ignore.
pub fn is_ignored_by_default(folder: &RelPath) -> bool {
    OTHER_HISTORIES.contains(&folder.name())
        || Generated::of_name(&escape(folder.name())) >= Some(Generated::UnlessTracked)
}

fn matches(globs: &Gitignore, path: &RelPath, is_folder: bool) -> bool {
    if globs.is_empty() {
        return false;
    }
    let path = os_name(path.as_bytes());
    // The matcher panics on an absolute path, which a name can look like on Windows.
    !Path::new(&path).has_root()
        && globs
            .matched_path_or_any_parents(path, is_folder)
            .is_ignore()
}

fn globs(lines: &[impl AsRef<str>]) -> Result<Gitignore> {
    let refuse =
        |why: ignore::Error| Error::new(ErrorKind::Settings, why.to_string()).with_cause(why);
    if lines.is_empty() {
        return Ok(Gitignore::empty());
    }
    let mut builder = GitignoreBuilder::new(Path::new("."));
    builder.allow_unclosed_class(false);
    for line in lines {
        builder.add_line(None, line.as_ref()).map_err(refuse)?;
    }
    builder.build().map_err(refuse)
}
