//! What turnback learns of a repository through gix: its configuration and its objects.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::sec::Permission;

use super::guest::isolate;
use crate::model::{Nanos, Stat};

/// Where a repository keeps the things that decide what is recorded.
pub struct GitFacts {
    pub index: PathBuf,
    pub config: PathBuf,
    /// The ignore files that apply to the whole worktree, weakest first.
    pub exclude_files: Vec<PathBuf>,
    pub ignore_case: bool,
    /// The index has composed names, whatever form the disk has.
    pub precomposes: bool,
    repository: gix::ThreadSafeRepository,
}

/// Git's index, with the stat that each file had when git last wrote or read it.
pub struct IndexedFiles(gix::index::File);

/// A version of a file that git holds.
pub struct StoredFile {
    /// From the top of the worktree.
    pub path: Vec<u8>,
    pub blob: gix::ObjectId,
    pub is_link: bool,
    pub is_executable: bool,
    /// `None` if it is in the index.
    pub commit: Option<gix::ObjectId>,
}

/// Each file in `tree` that differs from that in `earlier`. A tree that
/// is missing counts as empty.
fn changed_files(
    repository: &gix::Repository,
    tree: gix::ObjectId,
    earlier: Option<gix::ObjectId>,
) -> Vec<StoredFile> {
    let entries_of = |tree: gix::ObjectId| {
        let tree = repository.find_tree(tree).ok()?;
        let entries = tree.iter().flatten();
        let entries = entries.map(|it| (it.filename().to_vec(), (it.mode(), it.object_id())));
        Some(entries.collect::<HashMap<_, _>>())
    };
    let mut files = Vec::new();
    let mut folders = vec![(Vec::new(), tree, earlier)];
    while let Some((folder, tree, earlier)) = folders.pop() {
        let earlier = earlier.and_then(entries_of).unwrap_or_default();
        for (name, (mode, id)) in entries_of(tree).unwrap_or_default() {
            let old = earlier.get(&name).map(|(_, id)| *id);
            if old != Some(id) && mode.is_tree() {
                folders.push(([&folder, &name, &b"/"[..]].concat(), id, old));
            } else if old != Some(id) && !mode.is_commit() {
                files.push(StoredFile {
                    path: [&folder[..], &name].concat(),
                    blob: id,
                    is_link: mode.is_link(),
                    is_executable: mode.is_executable(),
                    commit: None,
                });
            }
        }
    }
    files
}

fn tree_of(repository: &gix::Repository, commit: gix::ObjectId) -> Option<gix::ObjectId> {
    Some(
        repository
            .find_commit(commit)
            .ok()?
            .tree_id()
            .ok()?
            .detach(),
    )
}

impl IndexedFiles {
    /// Whether the index has `path` with this stat, or lacks it if there is none. A path with a
    /// conflict has no stat in the index, and always counts.
    pub fn describes(&self, path: &[u8], stat: Option<&Stat>) -> bool {
        let Some(entries) = self.0.entry_range(path.into()) else {
            return stat.is_none();
        };
        self.0.entries()[entries].iter().any(|entry| {
            let mtime = entry.stat.mtime;
            let mtime = Nanos(0) + Duration::new(mtime.secs.into(), mtime.nsecs);
            // Some builds of git keep whole seconds, and Windows tells no nanoseconds.
            let written = mtime.micros()..=mtime.at_the_latest().micros();
            let is_same = |stat: &Stat| {
                written.contains(&stat.mtime.micros()) && entry.stat.size == stat.size as u32
            };
            let is_left_out = entry
                .flags
                .contains(gix::index::entry::Flags::SKIP_WORKTREE);
            entry.stage_raw() != 0 || stat.map_or(is_left_out, is_same)
        })
    }
}

impl GitFacts {
    pub(super) fn read(worktree: &Path) -> Option<Self> {
        isolate(|| Self::open(worktree))
    }

    /// Lets `work` read the repository's files.
    fn with<R: Send>(&self, work: impl Fn(&gix::Repository) -> R + Sync) -> R {
        isolate(|| work(&self.repository.to_thread_local()))
    }

    fn open(worktree: &Path) -> Option<Self> {
        // No inherited `GIT_*` variable counts, but the person's own configuration does.
        let mut options = gix::open::Options::isolated()
            .open_path_as_is(true)
            .with_trust(gix::sec::Trust::Full);
        options.permissions.env.home = Permission::Allow;
        options.permissions.env.xdg_config_home = Permission::Allow;
        // To find that file on Windows, gix would run git.
        options.permissions.config.system = !cfg!(windows);
        options.permissions.config.git = true;
        options.permissions.config.user = true;
        options.permissions.config.includes = true;

        let local = options.open(worktree.join(".git")).ok()?;
        let config = local.config_snapshot();
        let configured = config
            .trusted_path("core.excludesFile")
            .ok()
            .flatten()
            .map(|path| worktree.join(path));
        // An empty value names no file, and so turns the default one off.
        let personal = if config.string("core.excludesFile").is_some() {
            configured
        } else {
            gix::path::env::xdg_config("ignore", &mut |name| std::env::var_os(name))
        };
        Some(Self {
            index: local.index_path(),
            config: local.common_dir().join("config"),
            exclude_files: personal
                .into_iter()
                .chain([local.common_dir().join("info/exclude")])
                .collect(),
            ignore_case: config.boolean("core.ignoreCase").unwrap_or(false),
            precomposes: config.boolean("core.precomposeUnicode").unwrap_or(false),
            repository: local.clone().into_sync(),
        })
    }

    /// Passes each path in the index to `visit`, sorted. A sparse folder ends in `/`.
    pub fn each_tracked(&self, mut visit: impl FnMut(&[u8])) -> Result<(), String> {
        let index = self.read_index()?;
        index
            .entries()
            .iter()
            .for_each(|entry| visit(entry.path(&index)));
        Ok(())
    }

    /// The index, or `None` if it cannot be read.
    pub fn indexed_files(&self) -> Option<IndexedFiles> {
        self.read_index().ok().map(IndexedFiles)
    }

    fn read_index(&self) -> Result<gix::index::File, String> {
        let hash = self.object_hash();
        isolate(|| {
            let options = gix::index::decode::Options::default();
            gix::index::File::at(&self.index, hash, true, options).map_err(|why| why.to_string())
        })
    }

    pub fn object_hash(&self) -> gix::hash::Kind {
        self.repository.to_thread_local().object_hash()
    }

    pub fn missing(&self, ids: &[gix::ObjectId]) -> Vec<gix::ObjectId> {
        self.with(|local| {
            ids.iter()
                .copied()
                .filter(|id| !local.has_object(id))
                .collect()
        })
    }

    pub fn bytes_of(&self, blob: gix::ObjectId) -> Option<Vec<u8>> {
        self.with(|local| Some(local.find_blob(blob).ok()?.take_data()))
    }

    pub fn size_of(&self, id: gix::ObjectId) -> Option<u64> {
        self.with(|local| Some(local.find_header(id).ok()?.size()))
    }

    /// The files of `commit`, if this is a partial clone. Git fetches those that it lacks.
    pub fn promised_by(&self, commit: &str) -> HashSet<gix::ObjectId> {
        self.with(|local| {
            let config = local.config_snapshot();
            let is_promisor =
                |name| config.boolean(&*format!("remote.{name}.promisor")) == Some(true);
            let is_partial = local.remote_names().into_iter().any(is_promisor)
                || config.string("extensions.partialClone").is_some();
            let commit = commit.parse().ok().filter(|_| is_partial);
            let tree = commit.and_then(|commit| tree_of(local, commit));
            let files = tree
                .into_iter()
                .flat_map(|tree| changed_files(local, tree, None));
            files.map(|file| file.blob).collect()
        })
    }

    /// What was added or changed by the commits that `tips` have, and none of `others`.
    /// The newest come first.
    pub fn files_only_in(
        &self,
        tips: &[gix::ObjectId],
        others: &[gix::ObjectId],
    ) -> Vec<StoredFile> {
        if tips.is_empty() {
            return Vec::new();
        }
        self.with(|local| {
            let commit_of =
                |id: &gix::ObjectId| Some(local.find_object(*id).ok()?.peel_to_commit().ok()?.id);
            let hidden = others.iter().filter_map(commit_of);
            let walk = local
                .rev_walk(tips.iter().filter_map(commit_of))
                .with_hidden(hidden);
            let mut files = Vec::new();
            for commit in walk.all().into_iter().flatten().map_while(Result::ok) {
                let Some(tree) = tree_of(local, commit.id) else {
                    continue;
                };
                let earlier = commit.parent_ids.first().and_then(|id| tree_of(local, *id));
                for file in changed_files(local, tree, earlier) {
                    let commit = Some(commit.id);
                    files.push(StoredFile { commit, ..file });
                }
            }
            files
        })
    }

    /// The paths that applying `stash@{number}` writes or removes, from the top of the worktree.
    pub fn paths_in_stash(&self, number: usize) -> Option<Vec<Vec<u8>>> {
        self.with(|local| {
            let reference = local.find_reference("refs/stash").ok()?;
            let stash = reference.log_iter().rev().ok()??.nth(number)?.ok()?.new_oid;
            let commit = local.find_commit(stash).ok()?;
            // Its parents hold what was checked out, the index, and any untracked files.
            let mut parents = commit.parent_ids().map(|id| tree_of(local, id.detach()));
            let (tree, base) = (tree_of(local, stash)?, parents.next()??);
            let mut files = changed_files(local, tree, Some(base));
            files.extend(changed_files(local, base, Some(tree)));
            if let Some(untracked) = parents.nth(1).flatten() {
                files.extend(changed_files(local, untracked, None));
            }
            Some(files.into_iter().map(|file| file.path).collect())
        })
    }

    /// Whether the commit that is checked out has just these bytes at `path`.
    pub fn has_in_head(&self, path: &[u8], bytes: &[u8]) -> bool {
        let blob = self.with(|local| {
            let tree = local.head_tree().ok()?;
            let entry = tree.lookup_entry(path.split(|&byte| byte == b'/')).ok()??;
            Some(entry.object_id())
        });
        blob.is_some_and(|blob| {
            self.size_of(blob) == Some(bytes.len() as u64)
                && self.bytes_of(blob).is_some_and(|stored| stored == bytes)
        })
    }

    /// The commit that the object `id` is, or that it leads to as a tag.
    pub fn commit_of(&self, id: &str) -> Option<String> {
        self.with(|local| {
            let object = local.find_object(id.parse::<gix::ObjectId>().ok()?).ok()?;
            Some(object.peel_to_commit().ok()?.id.to_string())
        })
    }

    /// Whether one of the `remote` branches has a commit that `tip` has and none of `others`.
    pub fn is_any_on_a_remote(
        &self,
        remote: &[gix::ObjectId],
        tip: &str,
        others: &[&String],
    ) -> bool {
        self.with(|local| {
            let find = || {
                remote.first()?;
                let tip: gix::ObjectId = tip.parse().ok()?;
                let count_without = |hidden: &[gix::ObjectId]| {
                    let walk = local.rev_walk([tip]).with_hidden(hidden.iter().copied());
                    Some(walk.all().ok()?.map_while(Result::ok).count())
                };
                let others: Vec<gix::ObjectId> =
                    others.iter().filter_map(|id| id.parse().ok()).collect();
                Some(count_without(&others)? > count_without(&[&others, remote].concat())?)
            };
            find().unwrap_or(false)
        })
    }

    /// The branch and commit that are checked out. `None` if they cannot be read, as with reftable.
    pub fn head(&self) -> Option<String> {
        self.with(|local| {
            let head = local.head().ok()?;
            let branch = head
                .referent_name()
                .map_or("detached".into(), |name| name.shorten().to_string());
            Some(match head.id() {
                Some(commit) => format!("{branch} at {}", commit.to_hex_with_len(12)),
                None => format!("{branch}, before its first commit"),
            })
        })
    }
}
