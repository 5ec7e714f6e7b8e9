//! Working out the steps of an [`Area`] from what is on the disk now.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::inspect::{Inspector, store_file};
use super::journal::{parents, step_to_unlock};
use super::refusal::{DraftError, DraftResult, refusal};
use super::unstored::Unstored;
use crate::disk::{Disk, Walk};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Area, Content, Entry, ObjectId, RelPath, Stat, Step, path_to_text};
use crate::store::{PutError, Store};

/// How much one area may remove.
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;

/// An area that is taking shape. It reads the disk, and writes nothing.
pub struct AreaDraft<'a> {
    disk: &'a dyn Disk,
    root: &'a Path,
    base: PathBuf,
    /// What is there now, at each path that has been looked at.
    found: BTreeMap<RelPath, Entry>,
    wanted: BTreeMap<RelPath, Entry>,
    sources: HashMap<ObjectId, Source>,
    secrets: Vec<Vec<u8>>,
    locked: BTreeSet<RelPath>,
    listed: Vec<RelPath>,
    /// The file whose mode, owner and attributes new files get.
    model: Entry,
    may_be_late: bool,
}

/// Where the bytes of a new version are until it is stored.
enum Source {
    Bytes(Vec<u8>),
    File(PathBuf),
}

/// An area whose versions are not in the store yet.
pub struct Drafted {
    pub area: Area,
    base: PathBuf,
    sources: HashMap<ObjectId, Source>,
    /// The bytes of the replaced files that must not reach the store.
    secrets: Vec<Vec<u8>>,
    /// The log will name what it writes, so the store must have that.
    is_logged: bool,
}

impl<'a> AreaDraft<'a> {
    pub fn new(disk: &'a dyn Disk, root: &'a Path, base: &Path) -> Self {
        Self {
            disk,
            root,
            base: base.to_owned(),
            found: BTreeMap::new(),
            wanted: BTreeMap::new(),
            sources: HashMap::new(),
            secrets: Vec::new(),
            may_be_late: false,
            locked: BTreeSet::new(),
            listed: Vec::new(),
            model: Entry::Absent,
        }
    }

    pub fn disk(&self) -> &'a dyn Disk {
        self.disk
    }

    pub fn base(&self) -> &Path {
        &self.base
    }

    fn inspector(&self) -> Inspector<'_> {
        Inspector {
            disk: self.disk,
            root: &self.base,
        }
    }

    fn refusal(&self, path: &RelPath, why: &str) -> DraftError {
        refusal(format!("{} {why}", path.under(&self.base).display()))
    }

    /// Has new files take their mode, owner and attributes from `file`.
    pub fn model_on(&mut self, file: &RelPath) -> DraftResult<()> {
        self.model = self.current(file)?;
        Ok(())
    }

    /// The same for a file that lies outside the base.
    pub fn model_after(&mut self, file: Entry) {
        self.model = file;
    }

    /// Has `PATH.lock` held while the area is written, as git does.
    pub fn lock(&mut self, path: &RelPath) {
        self.locked.insert(path.clone());
    }

    /// What was at `path` when it was first looked at.
    pub fn current(&mut self, path: &RelPath) -> DraftResult<Entry> {
        if let Some(entry) = self.found.get(path) {
            return Ok(entry.clone());
        }
        let entry = self.inspector().any_entry(path)?;
        if entry.is_skipped() {
            return Err(self.refusal(path, "is no file that can be read"));
        }
        self.found.insert(path.clone(), entry.clone());
        Ok(entry)
    }

    /// The bytes of the [current](Self::current) file.
    pub fn read(&mut self, path: &RelPath) -> DraftResult<Option<Vec<u8>>> {
        let Some(content) = self.current(path)?.content() else {
            return Ok(None);
        };
        let bytes = self.disk.read(&path.under(&self.base), u64::MAX)?;
        if bytes.as_deref().map(Content::of) != Some(content) {
            return Err(changed_meanwhile(&path.under(&self.base)).into());
        }
        Ok(bytes)
    }

    /// The same for a file that may hold a secret. If it is replaced, only the journal gets its bytes.
    pub fn read_secret(&mut self, path: &RelPath) -> DraftResult<Option<Vec<u8>>> {
        let bytes = self.read(path)?;
        self.secrets.extend(bytes.clone());
        Ok(bytes)
    }

    pub fn set(&mut self, path: &RelPath, entry: Entry) -> DraftResult<()> {
        self.current(path)?;
        self.wanted.insert(path.clone(), entry);
        Ok(())
    }

    pub fn write(&mut self, path: &RelPath, bytes: Vec<u8>) -> DraftResult<()> {
        let current = self.current(path)?;
        let model = if current.is_file() {
            &current
        } else {
            &self.model
        };
        let (Some(mode), Some(owner)) = (model.mode(), model.owner()) else {
            return Err(self.refusal(path, "has no file beside it to take its permissions from"));
        };
        let content = Content::of(&bytes);
        let entry = Entry::file(content, mode, owner).with_attributes(model.attributes().clone());
        self.sources.insert(content.id, Source::Bytes(bytes));
        self.set(path, entry)
    }

    /// Writes a new file that another one will list. See [`Area::listed`].
    pub fn write_listed(&mut self, path: &RelPath, bytes: Vec<u8>) -> DraftResult<()> {
        self.listed.push(path.clone());
        self.write(path, bytes)
    }

    /// Lets the base be a folder that only the steps in the known tree will bring.
    pub fn may_follow_files(&mut self) {
        self.may_be_late = true;
    }

    /// Takes over a step that was planned elsewhere. `merged` has its bytes if they are not stored.
    pub fn take_step(
        &mut self,
        path: &RelPath,
        step: &Step,
        merged: Option<&Vec<u8>>,
    ) -> DraftResult<()> {
        if self.current(path)? != step.old {
            return Err(changed_meanwhile(&path.under(&self.base)).into());
        }
        if let Some(bytes) = merged {
            self.sources
                .insert(ObjectId::of(bytes), Source::Bytes(bytes.clone()));
        }
        self.set(path, step.new.clone())
    }

    /// Copies those entries at and below `top` that pass `wanted`, from the same paths below
    /// `folder`. Returns how many those are.
    pub fn copy_from(
        &mut self,
        folder: &Path,
        top: &RelPath,
        wanted: impl Fn(&RelPath) -> bool,
    ) -> DraftResult<usize> {
        let mut original = AreaDraft::new(self.disk, self.root, folder);
        let mut entries = original.entries_from(top)?;
        entries.retain(|(path, _)| wanted(path));
        for (path, _) in &entries {
            let entry = original.current(path)?;
            self.sources.extend(
                entry
                    .content()
                    .map(|content| (content.id, Source::File(path.under(folder)))),
            );
            self.set(path, entry)?;
        }
        Ok(entries.len())
    }

    /// Takes over the results of another area, as if its base were `folder`.
    pub fn overlay(&mut self, folder: &RelPath, other: Drafted) -> DraftResult<()> {
        self.sources.extend(other.sources);
        let steps = other.area.steps.into_iter();
        for step in steps.filter(|step| step.old != step.new) {
            self.set(&folder.join(step.path.as_bytes()), step.new)?;
        }
        Ok(())
    }

    /// Makes a folder with the mode and owner of the base, unless one is there.
    pub fn make_folder(&mut self, path: &RelPath) -> DraftResult<()> {
        let current = self.current(path)?;
        let entry = if current.is_folder() {
            current
        } else {
            self.current(RelPath::ROOT)?
        };
        self.set(path, entry)
    }

    /// Removes a file, or a folder whose files are all removed too.
    pub fn remove(&mut self, path: &RelPath) -> DraftResult<()> {
        self.set(path, Entry::Absent)
    }

    /// Removes `top` with all that is in it. Returns the stat of each file.
    pub fn remove_all(&mut self, top: &RelPath) -> DraftResult<Vec<(RelPath, Stat)>> {
        let entries = self.entries_from(top)?;
        let files = entries.iter().filter(|(_, stat)| !stat.is_folder());
        if files.clone().map(|(_, stat)| stat.size).sum::<u64>() > MAX_BYTES {
            return Err(self.refusal(top, "holds more than 1 GiB, which is too much to store"));
        }
        for (path, _) in &entries {
            self.remove(path)?;
        }
        Ok(files.cloned().collect())
    }

    /// The stats of `top` and of all that lies below it, nearest first.
    pub fn entries_from(&self, top: &RelPath) -> DraftResult<Vec<(RelPath, Stat)>> {
        let mut entries = Vec::new();
        let mut walk = Walk::new(self.disk, &top.under(&self.base), MAX_ENTRIES);
        while let Some((place, stat)) = walk.next().transpose()? {
            if stat.is_folder() {
                walk.enter(&place)?;
            }
            if walk.is_cut_short() {
                let why = "holds more than 100,000 files, which is too much to store";
                return Err(self.refusal(top, why));
            }
            entries.extend(RelPath::within(&self.base, &place).map(|path| (path, stat)));
        }
        Ok(entries)
    }

    fn outcome(&mut self, path: &RelPath) -> DraftResult<Entry> {
        self.wanted
            .get(path)
            .cloned()
            .map_or_else(|| self.current(path), Ok)
    }

    /// Adds the folders that must come, and the empty ones that must go.
    fn make_tree(&mut self) -> DraftResult<()> {
        for (path, new) in self.wanted.clone() {
            if self.current(&path)?.is_folder() && !new.is_folder() {
                for (inner, stat) in self.entries_from(&path)?.into_iter().skip(1) {
                    if !stat.is_folder() && !self.outcome(&inner)?.is_absent() {
                        return Err(self.refusal(&inner, "is in the way"));
                    }
                    self.remove(&inner)?;
                }
            }
            for folder in path.ancestors().take_while(|_| !new.is_absent()) {
                match self.outcome(&folder)? {
                    Entry::Folder { .. } => {}
                    Entry::Absent => self.make_folder(&folder)?,
                    _ => return Err(self.refusal(&folder, "is in the way")),
                }
            }
        }
        Ok(())
    }

    /// The paths of the lock files. Each must lie in a folder that is there throughout, so an
    /// ancestor is locked if need be.
    fn lock_files(&mut self) -> DraftResult<Vec<RelPath>> {
        let mut locks = BTreeSet::new();
        for mut path in self.locked.clone() {
            for folder in path.ancestors() {
                if !self.current(&folder)?.is_folder() || !self.outcome(&folder)?.is_folder() {
                    path = folder;
                }
            }
            locks.insert(path.parent().join(&[path.name(), b".lock"].concat()));
        }
        Ok(locks.into_iter().collect())
    }

    /// Gives a step to each read-only folder that `steps` write in, so that it is unlocked meanwhile.
    fn add_steps_to_unlock(&mut self, steps: &mut Vec<Step>) -> DraftResult<()> {
        for folder in parents(steps) {
            if let Err(position) = steps.binary_search_by(|step| step.path.cmp(&folder))
                && let Some(step) = step_to_unlock(&folder, &self.current(&folder)?)
            {
                steps.insert(position, step);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> DraftResult<Drafted> {
        let late = !self.current(RelPath::ROOT)?.is_folder();
        if late && !self.may_be_late {
            return Err(self.refusal(RelPath::ROOT, "is gone"));
        }
        self.make_tree()?;
        let locks = self.lock_files()?;
        let mut steps = Vec::new();
        for (path, new) in std::mem::take(&mut self.wanted) {
            let old = self.current(&path)?;
            if old != new {
                steps.push(Step { path, old, new });
            }
        }
        for Step { path, .. } in &steps {
            if let Some(why) = self.disk.why_unchangeable(&path.under(&self.base)) {
                return Err(self.refusal(path, &format!("cannot be written: {why}")));
            }
        }
        self.add_steps_to_unlock(&mut steps)?;
        let base = path_to_text(self.base.strip_prefix(self.root).unwrap_or(&self.base));
        Ok(Drafted {
            area: Area {
                base,
                locks,
                steps,
                late,
                listed: self.listed,
            },
            base: self.base,
            sources: self.sources,
            secrets: self.secrets,
            is_logged: true,
        })
    }
}

fn changed_meanwhile(place: &Path) -> Error {
    let message = format!(
        "{} changed while it was being read, so nothing was done; try again",
        place.display()
    );
    Error::new(ErrorKind::Stale, message)
}

impl Drafted {
    /// Has the new bytes written straight from memory, for an area whose steps the log will not hold.
    pub fn unlogged(mut self) -> Self {
        self.is_logged = false;
        self
    }

    /// One of its lock files that is there already.
    pub fn held_lock(&self, disk: &dyn Disk) -> Option<PathBuf> {
        let mut locks = self.area.locks.iter().map(|lock| lock.under(&self.base));
        locks.find(|lock| matches!(disk.stat(lock), Ok(Some(_))))
    }

    /// Whether the store has each version that it writes and did not make itself.
    pub fn has_its_versions(&self, store: &Store) -> Result<bool> {
        for content in self.area.steps.iter().filter_map(|step| step.new.content()) {
            if !self.sources.contains_key(&content.id) && !store.is_intact(content)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stores what the area replaces and what it writes, or else adds it to `unstored`.
    pub fn store(
        mut self,
        disk: &dyn Disk,
        store: &Store,
        unstored: &mut Unstored,
    ) -> Result<Area> {
        for Step { path, old, new } in &self.area.steps {
            if let Some(content) = new.content() {
                match self.sources.remove(&content.id) {
                    Some(Source::Bytes(bytes)) if self.is_logged => drop(store.put(&bytes)?),
                    Some(Source::Bytes(bytes)) => unstored.add_new(content.id, bytes),
                    Some(Source::File(place)) => store_unchanged(disk, store, &place, content)?,
                    None => {}
                }
            }
            if let Some(content) = old.content() {
                match self.secrets.iter().find(|it| Content::of(it) == content) {
                    Some(bytes) => unstored.add_old(bytes),
                    None => store_unchanged(disk, store, &path.under(&self.base), content)?,
                }
            }
        }
        Ok(self.area)
    }
}

/// Stores the file at `place`, and fails unless it still holds `content`.
fn store_unchanged(disk: &dyn Disk, store: &Store, place: &Path, content: Content) -> Result<()> {
    match store_file(disk, store, place, content.size) {
        Ok((stored, _)) if stored == content => Ok(()),
        Ok(_) => Err(changed_meanwhile(place)),
        Err(PutError::Source(error)) => Err(error.into()),
        Err(PutError::Store(error)) => Err(error),
    }
}
