//! The settings: the person's file, then the project's, then what the library was given.

use std::path::Path;

use serde::Deserialize;

use crate::disk::Disk;
use crate::error::{Error, ErrorKind, Result};
use crate::workspace::Rules;

pub const PROJECT_FILE: &str = ".turnback.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub max_untracked_bytes: Option<u64>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub test_commands: Vec<String>,
    keep_days: Option<u64>,
    max_store_bytes: Option<u64>,
}

impl Settings {
    /// The defaults if there is no such file.
    pub fn read(disk: &dyn Disk, path: &Path) -> Result<Self> {
        let bytes = disk.read(path, MAX_BYTES).map_err(|why| refuse(path, why))?.unwrap_or_default();
        toml::from_slice(&bytes).map_err(|why| refuse(path, why))
    }

    /// A cloned repository must not get to say how long other projects' history is kept.
    pub fn read_project(disk: &dyn Disk, root: &Path) -> Result<Self> {
        let path = root.join(PROJECT_FILE);
        match Self::read(disk, &path)? {
            settings @ Self { keep_days: None, max_store_bytes: None, .. } => Ok(settings),
            _ => Err(refuse(&path, "`keep_days` and `max_store_bytes` belong in your own settings file")),
        }
    }

    /// The lists add up; of the numbers, `later`'s win.
    pub fn then(mut self, later: &Self) -> Self {
        self.max_untracked_bytes = later.max_untracked_bytes.or(self.max_untracked_bytes);
        self.include.extend_from_slice(&later.include);
        self.exclude.extend_from_slice(&later.exclude);
        self.test_commands.extend_from_slice(&later.test_commands);
        self.keep_days = later.keep_days.or(self.keep_days);
        self.max_store_bytes = later.max_store_bytes.or(self.max_store_bytes);
        self
    }

    pub fn rules(&self) -> Result<Rules> {
        Rules::new(self.max_untracked_bytes.unwrap_or(2 << 20), &self.include, &self.exclude)
    }

    pub fn keep_days(&self) -> u64 {
        self.keep_days.unwrap_or(30)
    }

    pub fn max_store_bytes(&self) -> u64 {
        self.max_store_bytes.unwrap_or(10 << 30)
    }
}

fn refuse(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Settings,
        format!("cannot use the settings in {}: {}", path.display(), why.to_string().trim_end()),
    )
}

/// The settings in force for one session. A file that is not valid is left out, with a warning,
/// since refusing to record would lose more.
pub struct Current {
    files: [Settings; 2],
    pub settings: Settings,
    pub rules: Rules,
    pub problem: Option<String>,
}

impl Current {
    pub fn new(given: &Settings) -> Result<Self> {
        Ok(Self { files: Default::default(), settings: given.clone(), rules: given.rules()?, problem: None })
    }

    /// Reads the files again. What one said while it was last valid stays in force.
    pub fn refresh(&mut self, disk: &dyn Disk, personal: Option<&Path>, root: &Path, given: &Settings) {
        let project = root.join(PROJECT_FILE);
        let read = [
            personal.map(|path| (path, Settings::read(disk, path))),
            Some((&project, Settings::read_project(disk, root))),
        ];
        self.problem = None;
        for (index, (path, read)) in read.into_iter().enumerate().filter_map(|(index, read)| Some((index, read?))) {
            let adopted = read.and_then(|read| {
                if read != self.files[index] {
                    let mut files = self.files.clone();
                    files[index] = read;
                    let settings = files[0].clone().then(&files[1]).then(given);
                    self.rules = settings.rules().map_err(|why| refuse(path, why))?;
                    (self.files, self.settings) = (files, settings);
                }
                Ok(())
            });
            self.problem = self.problem.take().or(adopted.err().map(|error| error.to_string()));
        }
    }
}
