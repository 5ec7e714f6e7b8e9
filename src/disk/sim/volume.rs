//! The simulated file system: inodes, names, and which changes to them are durable.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::content::{Content, Survival};
use crate::model::{Kind, Nanos, Stat, fold_name, os_name};

/// What kind of file system is simulated.
#[derive(Clone, Copy, Debug, Default, arbitrary::Arbitrary)]
#[expect(clippy::struct_excessive_bools, reason = "any mix of them is a disk")]
pub struct Traits {
    /// Timestamps are whole seconds.
    pub coarse_clock: bool,
    /// `a` and `A` are one name.
    pub folds_names: bool,
    /// Two or more flushes are done as one of the whole file system.
    pub flushes_in_bulk: bool,
    /// As on NFS, a rename can neither exchange two files nor refuse to replace one.
    #[arbitrary(default)]
    pub renames_plainly: bool,
    /// As on APFS, setting an mtime pulls a later birth time down to it.
    #[arbitrary(default)]
    pub backdates_birth: bool,
    /// The store lies on the workspace's device. Else a flush of one does nothing for the other.
    #[arbitrary(default)]
    pub has_one_device: bool,
    /// Unless it is zero, this seeds the order in which parallel work reaches the disk.
    pub order: u8,
}

pub type Inode = usize;
/// A name as it is written, and what it leads to.
type Named = (Vec<u8>, Inode);

pub const TOP: Inode = 0;
const MAX_LINKS_FOLLOWED: usize = 40;

#[derive(Clone)]
pub struct Node {
    pub stat: Stat,
    pub durable_mode: u16,
    pub attributes: BTreeMap<String, Vec<u8>>,
    pub durable_attributes: BTreeMap<String, Vec<u8>>,
    /// The mode and attributes that a sync has put in the drive's cache.
    pub synced: Option<(u16, BTreeMap<String, Vec<u8>>)>,
    pub content: Content,
    /// What each attempt to read its content fails with.
    pub read_error: Option<ErrorKind>,
    pub target: Vec<u8>,
    /// By folded name.
    pub entries: BTreeMap<Vec<u8>, Named>,
    /// Each with the number of the change that set it, so that an older one never lands on top.
    pub durable_entries: BTreeMap<Vec<u8>, (u64, Option<Named>)>,
}

/// Where a path leads.
pub struct Lookup {
    pub folder: Inode,
    pub name: Vec<u8>,
    pub inode: Option<Inode>,
    pub path: PathBuf,
}

/// Entries that change together: one, or the two of a rename.
#[derive(Clone)]
pub struct Relink {
    pub number: u64,
    /// The device in whose cache a sync has put it.
    pub synced_on: Option<u64>,
    pub entries: Vec<(Inode, Vec<u8>, Option<Named>)>,
}

#[derive(Clone)]
pub struct Volume {
    pub traits: Traits,
    pub now: Nanos,
    pub nodes: Vec<Node>,
    /// A new inode gets the lowest number that is free, and not one above all others.
    pub reuses_numbers: bool,
    pub pending: Vec<Relink>,
    relinks: u64,
}

impl Volume {
    pub fn new(traits: Traits) -> Self {
        let now = Nanos(1) + Duration::from_secs(1_790_000_000);
        let mut volume = Self {
            traits,
            now,
            nodes: Vec::new(),
            reuses_numbers: false,
            pending: Vec::new(),
            relinks: 0,
        };
        volume.allocate(Kind::Folder, 0o755);
        volume.nodes[TOP].stat.links = 1;
        volume
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = self.now + time;
    }

    fn timestamp(&self) -> Nanos {
        let tick = if self.traits.coarse_clock {
            1_000_000_000
        } else {
            1
        };
        Nanos(self.now.0 - self.now.0 % tick)
    }

    pub fn touch(&mut self, inode: Inode, modified: bool) {
        let time = self.timestamp();
        let stat = &mut self.nodes[inode].stat;
        stat.ctime = time;
        if modified {
            stat.mtime = time;
        }
    }

    /// Moves an entry's content to the cloud, or fetches it from there.
    pub fn set_placeholder(&mut self, inode: Inode, is_placeholder: bool) {
        if self.nodes[inode].stat.is_placeholder != is_placeholder {
            self.nodes[inode].stat.is_placeholder = is_placeholder;
            self.touch(inode, false);
        }
    }

    fn allocate(&mut self, kind: Kind, mode: u16) -> Inode {
        let next = self.nodes.len() as u64 + 1;
        let is_free = |number: &u64| {
            let mut stats = self.nodes.iter().map(|node| &node.stat);
            !stats.any(|stat| stat.inode == *number && stat.links > 0)
        };
        let reused = self.reuses_numbers.then(|| (1..next).find(is_free));
        let inode = reused.flatten().unwrap_or(next);
        let time = self.timestamp();
        let uid = 1000;
        let gid = 1000;
        let born = Some(time);
        let stat = Stat {
            kind,
            mode,
            uid,
            gid,
            links: 0,
            size: 0,
            device: 1,
            inode,
            mtime: time,
            ctime: time,
            born,
            birth_can_change: self.traits.backdates_birth,
            is_placeholder: false,
        };

        self.nodes.push(Node {
            stat,
            durable_mode: mode,
            attributes: BTreeMap::new(),
            durable_attributes: BTreeMap::new(),
            synced: None,
            content: Content::default(),
            read_error: None,
            target: Vec::new(),
            entries: BTreeMap::new(),
            durable_entries: BTreeMap::new(),
        });
        self.nodes.len() - 1
    }

    pub fn stat(&self, inode: Inode) -> Stat {
        let node = &self.nodes[inode];
        Stat {
            size: (node.content.visible.len() + node.target.len()) as u64,
            ..node.stat
        }
    }

    pub fn device(&self, inode: Inode) -> u64 {
        self.nodes[inode].stat.device
    }

    pub fn kind(&self, inode: Inode) -> Kind {
        self.nodes[inode].stat.kind
    }

    fn key<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        let may_fold = |byte: &u8| byte.is_ascii_uppercase() || !byte.is_ascii();
        if self.traits.folds_names && name.iter().any(may_fold) {
            fold_name(name, true).into_bytes().into()
        } else {
            name.into()
        }
    }

    pub fn is_same_entry(&self, one: &Lookup, other: &Lookup) -> bool {
        one.folder == other.folder && self.key(&one.name) == self.key(&other.name)
    }

    pub fn child(&self, folder: Inode, name: &[u8]) -> Option<Inode> {
        self.nodes[folder]
            .entries
            .get(&*self.key(name))
            .map(|(_, inode)| *inode)
    }

    /// Follows the links on the way, and with `follow` the one at the end.
    pub fn find(&self, path: &Path, follow: bool) -> io::Result<Lookup> {
        let mut path = path.to_owned();
        'again: for _ in 0..MAX_LINKS_FOLLOWED {
            let mut lookup = Lookup {
                folder: TOP,
                name: Vec::with_capacity(path.as_os_str().len()),
                inode: Some(TOP),
                path: PathBuf::with_capacity(path.as_os_str().len()),
            };
            lookup.path.push("/");
            let mut parts = path.components();
            while let Some(part) = parts.next() {
                let folder = lookup.inode.ok_or(ErrorKind::NotFound)?;
                let name = match part {
                    _ if self.kind(folder) != Kind::Folder => {
                        return Err(ErrorKind::NotADirectory.into());
                    }
                    Component::Normal(name) => name,
                    Component::ParentDir => {
                        path = lookup
                            .path
                            .parent()
                            .unwrap_or(&lookup.path)
                            .join(parts.as_path());
                        continue 'again;
                    }
                    _ => continue,
                };
                let inode = self.child(folder, name.as_encoded_bytes());
                let is_last = || parts.as_path().as_os_str().is_empty();
                if let Some(link) =
                    inode.filter(|&inode| self.kind(inode) == Kind::Link && (follow || !is_last()))
                {
                    path = lookup
                        .path
                        .join(os_name(&self.nodes[link].target))
                        .join(parts.as_path());
                    continue 'again;
                }
                lookup.folder = folder;
                lookup.inode = inode;
                name.as_encoded_bytes().clone_into(&mut lookup.name);
                lookup.path.push(name);
            }
            return Ok(lookup);
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    pub fn existing(&self, path: &Path, follow: bool) -> io::Result<Inode> {
        let inode = match self.find_plain(path) {
            Some(inode) => Some(inode),
            None => self.find(path, follow)?.inode,
        };
        Ok(inode.ok_or(ErrorKind::NotFound)?)
    }

    /// A short cut for the usual path, which exists and has no link. It saves the sweeps much time.
    fn find_plain(&self, path: &Path) -> Option<Inode> {
        let mut names = path.to_str()?.strip_prefix('/')?.split('/');
        names.try_fold(TOP, |folder, name| {
            let inode = self.child(folder, name.as_bytes())?;
            (self.kind(inode) != Kind::Link).then_some(inode)
        })
    }

    /// Points each lookup at an inode or at nothing, in one step.
    pub fn relink(&mut self, changes: &[(&Lookup, Option<Inode>)]) -> io::Result<()> {
        if changes
            .iter()
            .any(|(lookup, _)| self.nodes[lookup.folder].stat.mode & 0o200 == 0)
        {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let is_across = |&(lookup, inode): &(&Lookup, Option<Inode>)| {
            inode.is_some_and(|inode| self.device(inode) != self.device(lookup.folder))
        };
        if changes.iter().any(is_across) {
            return Err(ErrorKind::CrossesDevices.into());
        }
        let mut entries = Vec::new();
        for &(lookup, inode) in changes {
            let key = self.key(&lookup.name).into_owned();
            let named = inode.map(|inode| (lookup.name.clone(), inode));
            let visible = &mut self.nodes[lookup.folder].entries;
            let old = visible.remove(&key).map(|(_, old)| old);
            visible.extend(named.clone().map(|named| (key.clone(), named)));
            for (inode, step) in [(old, -1), (inode, 1)]
                .into_iter()
                .filter_map(|(inode, step)| Some((inode?, step)))
            {
                self.nodes[inode].stat.links =
                    self.nodes[inode].stat.links.saturating_add_signed(step);
                self.touch(inode, false);
            }
            self.touch(lookup.folder, true);
            entries.push((lookup.folder, key, named));
        }
        self.relinks += 1;
        self.pending.push(Relink {
            number: self.relinks,
            synced_on: None,
            entries,
        });
        Ok(())
    }

    pub fn create(&mut self, path: &Path, kind: Kind, mode: u16) -> io::Result<Inode> {
        let lookup = self.find(path, false)?;
        if lookup.inode.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = self.allocate(kind, mode);
        self.nodes[inode].stat.device = self.device(lookup.folder);
        self.relink(&[(&lookup, Some(inode))]).map(|()| inode)
    }

    /// Whether `inode` can be removed or replaced as a folder, or else as a file.
    pub fn check_removable(&self, inode: Inode, as_folder: bool) -> io::Result<()> {
        match (self.kind(inode) == Kind::Folder, as_folder) {
            (true, false) => Err(ErrorKind::IsADirectory.into()),
            (false, true) => Err(ErrorKind::NotADirectory.into()),
            _ if !self.nodes[inode].entries.is_empty() => Err(ErrorKind::DirectoryNotEmpty.into()),
            _ => Ok(()),
        }
    }

    /// Makes durable the pending changes of entries that `lands` picks.
    fn land(&mut self, mut lands: impl FnMut(&Relink) -> bool) {
        for relink in self.pending.extract_if(.., |relink| lands(relink)) {
            for (folder, key, named) in relink.entries {
                let durable = self.nodes[folder].durable_entries.entry(key).or_default();
                if durable.0 <= relink.number {
                    *durable = (relink.number, named);
                }
            }
        }
    }

    /// Puts a node's mode, its attributes and its bytes or entries in the drive's cache, but not its
    /// own name.
    pub fn sync(&mut self, inode: Inode) {
        let node = &mut self.nodes[inode];
        for relink in &mut self.pending {
            if relink.entries.iter().any(|(folder, ..)| *folder == inode) {
                relink.synced_on = Some(node.stat.device);
            }
        }
        node.synced = Some((node.stat.mode, node.attributes.clone()));
        node.content.sync();
    }

    /// Makes durable all that was synced on `device`.
    pub fn empty_cache(&mut self, device: u64) {
        self.land(|relink| relink.synced_on == Some(device));
        for node in &mut self.nodes {
            if node.stat.device == device {
                if let Some(synced) = node.synced.take() {
                    (node.durable_mode, node.durable_attributes) = synced;
                }
                node.content.land_synced();
            }
        }
    }

    pub fn cut_power(&mut self, mut survival: Survival) {
        self.wait(Duration::from_secs(20));
        self.land(|_| survival.keeps_name());
        self.pending.clear();
        for inode in 0..self.nodes.len() {
            let node = &mut self.nodes[inode];
            let mode = if survival.keeps_data() {
                node.durable_attributes.clone_from(&node.attributes);

                node.stat.mode
            } else {
                node.durable_mode
            };
            let entries = node
                .durable_entries
                .iter()
                .filter_map(|(key, (_, named))| Some((key.clone(), named.clone()?)));
            let entries = entries.collect::<BTreeMap<_, _>>();
            let differs = node.content.cut_power(&mut survival)
                || mode != node.stat.mode
                || node.attributes != node.durable_attributes
                || entries != node.entries;
            node.stat.mode = mode;
            node.durable_mode = mode;
            node.synced = None;
            node.attributes.clone_from(&node.durable_attributes);
            node.entries = entries;
            node.stat.links = 0;
            if differs {
                self.touch(inode, true);
            }
        }
        let mut reached = vec![TOP];
        while let Some(inode) = reached.pop() {
            let node = &mut self.nodes[inode];
            node.stat.links += 1;
            reached.extend(
                node.entries
                    .values()
                    .filter(|_| node.stat.links == 1)
                    .map(|(_, inode)| *inode),
            );
        }
    }
}
