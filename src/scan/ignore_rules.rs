//! Git's ignore rules, as they stand in one folder.

use std::sync::{Arc, OnceLock};

use gix::glob::pattern::Case;
use gix::ignore::Search;
use xxhash_rust::xxh3::xxh3_64;

use super::repository::{Repository, parse_ignore_files};
use super::rules::{Rules, is_ignored_by_default};
use crate::model::hash::combine;
use crate::model::{RelPath, is_file_managers};

/// Nothing is parsed or matched until an entry needs it, which in most sweeps is never.
pub struct IgnoreRules<'a> {
    /// The rules of the folder above. `None` at the root and at the top of a repository, where
    /// the rules start afresh.
    outer: Option<&'a IgnoreRules<'a>>,
    folder: &'a RelPath,
    repository: Option<Arc<Repository>>,
    /// The text of this folder's `.gitignore`.
    ignore_file: Option<Vec<u8>>,
    patterns: OnceLock<Search>,
    folder_is_ignored: OnceLock<bool>,
    /// Differs whenever the scope of any entry in this folder may.
    pub fingerprint: u64,
}

impl<'a> IgnoreRules<'a> {
    /// `repository` is the one that starts in this folder, with a fingerprint of its state.
    pub fn new(
        outer: Option<&'a Self>,
        folder: &'a RelPath,
        settings: &'a Rules,
        repository: Option<(Arc<Repository>, u64)>,
        ignore_file: Option<Vec<u8>>,
    ) -> Self {
        let outer = if repository.is_some() { None } else { outer };
        let inherited = match (&repository, outer) {
            (Some((_, state)), _) => combine([settings.fingerprint(), *state]),
            (None, Some(outer)) => outer.fingerprint,
            (None, None) => settings.fingerprint(),
        };
        let repository = match outer {
            Some(outer) => outer.repository.clone(),
            None => repository.map(|(repository, _)| repository),
        };
        let own_patterns = ignore_file.as_deref().map_or(0, xxh3_64);
        Self {
            outer,
            folder,
            repository,
            ignore_file,
            patterns: OnceLock::new(),
            folder_is_ignored: OnceLock::new(),
            fingerprint: combine([inherited, xxh3_64(folder.as_bytes()), own_patterns]),
        }
    }

    /// Whether `path`, an entry of this folder, would be ignored if it were untracked: by git, or as
    /// a file manager's own file.
    pub fn ignores(&self, path: &RelPath, is_folder: bool) -> bool {
        // Jujutsu's folder ignores all that is in it, and no part of it may be recorded alone.
        if self.is_in_ignored_folder() || (is_folder && path.name() == b".jj") {
            return true;
        }
        // The nearest `.gitignore` that has a matching pattern decides.
        for rules in std::iter::successors(Some(self), |rules| rules.outer) {
            if let Some(patterns) = rules.patterns()
                && let Some(ignored) =
                    self.decide(patterns, path.relative_to(rules.folder), is_folder)
            {
                return ignored;
            }
        }
        if !is_folder && is_file_managers(path.name()) {
            return true;
        }
        match &self.repository {
            Some(repository) => {
                let in_worktree = repository.in_worktree(path);
                self.decide(repository.excludes(), &in_worktree, is_folder)
                    .unwrap_or(false)
            }
            None => is_folder && is_ignored_by_default(path),
        }
    }

    pub fn is_in_ignored_folder(&self) -> bool {
        let ask_outer = || {
            self.outer
                .is_some_and(|outer| outer.ignores(self.folder, true))
        };
        *self.folder_is_ignored.get_or_init(ask_outer)
    }

    fn patterns(&self) -> Option<&Search> {
        let text = self.ignore_file.as_deref()?;
        Some(
            self.patterns
                .get_or_init(|| parse_ignore_files([(RelPath::ROOT, text)])),
        )
    }

    /// Whether some patterns ignore a path that is relative to them. Returns `None` if none
    /// matches.
    fn decide(&self, patterns: &Search, relative: &[u8], is_folder: bool) -> Option<bool> {
        let case = match &self.repository {
            Some(repository) if repository.facts.ignore_case => Case::Fold,
            _ => Case::Sensitive,
        };

        let found =
            patterns.pattern_matching_relative_path(relative.into(), Some(is_folder), case)?;
        Some(!found.pattern.is_negative())
    }

    /// Like [`IgnoreRules::tracks`], but false where finding out would take reading the index.
    pub fn is_known_to_track(&self, file: &RelPath) -> bool {
        let repository = self.repository.as_ref();
        repository.is_some_and(|repository| repository.has_read_index()) && self.tracks(file, false)
    }

    pub fn tracks(&self, path: &RelPath, is_folder: bool) -> bool {
        self.repository
            .as_ref()
            .is_some_and(|repository| repository.tracks(path, is_folder))
    }
}
