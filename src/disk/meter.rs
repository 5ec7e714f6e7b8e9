//! Measuring how much a process and its descendants write. Linux tells that without any privilege.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use procfs::FromRead;
use procfs::process::{FDPermissions, FDTarget, Io, Process};

use super::interface::{Sample, WriteMeter, Written};
use super::locked;

/// The magic numbers of ext2 to ext4, XFS, Btrfs, F2FS and overlayfs.
const WITH_PAGE_CACHE: [u32; 5] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x794C_7630];
/// A process's further descriptors are not looked at, so that a sample stays cheap.
const MOST_DESCRIPTORS: usize = 64;

/// Whether writing a new file in `folder` always shows as [`Written::dirtied`].
pub fn counts_dirtied_pages(folder: &Path) -> bool {
    let magic = rustix::fs::statfs(folder)
        .ok()
        .and_then(|volume| volume.f_type.try_into().ok());
    magic.is_some_and(|magic| WITH_PAGE_CACHE.contains(&magic))
}

/// The kernel's counters of one process, or their sum.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    bytes: u64,
    dirtied: u64,
}

impl Counts {
    fn of(io: &Io) -> Self {
        Self {
            bytes: io.wchar,
            dirtied: io.write_bytes,
        }
    }

    fn of_this_thread() -> Option<Self> {
        Some(Self::of(&Io::from_file("/proc/thread-self/io").ok()?))
    }

    /// These counts of this process, without what turnback has written in it.
    fn without_own_writes(self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(OWN_BYTES.load(Relaxed)),
            dirtied: self.dirtied.saturating_sub(OWN_DIRTIED.load(Relaxed)),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            dirtied: self.dirtied + other.dirtied,
        }
    }

    /// What has been written since the counters stood at `earlier`.
    fn since(self, earlier: Self) -> Written {
        Written {
            bytes: self.bytes.saturating_sub(earlier.bytes),
            dirtied: self.dirtied > earlier.dirtied,
            // The counts of a process that has left may cover up what others wrote.
            hidden: self.bytes < earlier.bytes || self.dirtied < earlier.dirtied,
        }
    }
}

/// How many meters have this process for their agent.
static METERS_OF_THIS_PROCESS: AtomicUsize = AtomicUsize::new(0);
/// What turnback has added to this process's counters while there was such a meter.
static OWN_BYTES: AtomicU64 = AtomicU64::new(0);
static OWN_DIRTIED: AtomicU64 = AtomicU64::new(0);

/// A write of turnback's own, which lasts until this is dropped. A program that embeds turnback
/// shares its counters, so storing a person's save would otherwise look like a tool making it.
pub struct OwnWrite(Counts);

impl OwnWrite {
    /// Returns `None` if nobody measures this process.
    pub fn begin() -> Option<Self> {
        if METERS_OF_THIS_PROCESS.load(Relaxed) == 0 {
            return None;
        }
        Counts::of_this_thread().map(Self)
    }
}

impl Drop for OwnWrite {
    fn drop(&mut self) {
        if let Some(now) = Counts::of_this_thread() {
            OWN_BYTES.fetch_add(now.bytes.saturating_sub(self.0.bytes), Relaxed);
            OWN_DIRTIED.fetch_add(now.dirtied.saturating_sub(self.0.dirtied), Relaxed);
        }
    }
}

/// Processes by their pid, each with the inode of its folder in `/proc`. A later process with the
/// same pid gets another inode.
type Listing = BTreeMap<i32, u64>;

/// The agent of the meter that ended last, and the processes that were not its descendants. Each
/// call has a new meter, which would otherwise ask every process on the machine for its parent.
static LAST_OUTSIDERS: Mutex<Option<(i32, Listing)>> = Mutex::new(None);

fn list_processes() -> Option<Listing> {
    let entries = std::fs::read_dir("/proc").ok()?.flatten();
    let row =
        |entry: std::fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino()));
    Some(entries.filter_map(row).collect())
}

/// Follows the tree of processes below an agent.
pub struct ProcessMeter {
    agent: i32,
    is_this_process: bool,
    root: PathBuf,
    /// An orphan stays a member. When one is reaped, its counts go to its parent.
    members: BTreeMap<i32, Process>,
    outsiders: Listing,
    /// The pid that the kernel gave out last, as it writes it.
    newest_pid: Option<Vec<u8>>,
    /// For how many samples in a row that has stayed the same.
    samples_without_birth: u32,
    /// The parent that each member had when it was found.
    parents: BTreeMap<i32, i32>,
    /// The members that were adopted, and their descendants.
    of_jobs: HashSet<i32>,
    /// When the call began, by the clock of processes' starts.
    since: u64,
    /// The members that have started since then.
    started_since: HashSet<i32>,
    /// The counts at the last sample, of each member that could be read.
    counts: BTreeMap<i32, Counts>,
    /// The page faults of the agent's reaped children. This changes whenever it reaps one.
    reaped_faults: u64,
    /// The members that had a file below the root open for writing at the last sample.
    writers: HashSet<i32>,
}

impl ProcessMeter {
    pub fn start(pid: u32, since: u64, root: &Path) -> Option<Self> {
        let agent = pid.try_into().ok()?;
        let known = locked(&LAST_OUTSIDERS).take_if(|(of, _)| *of == agent);
        let mut meter = Self {
            agent,
            is_this_process: pid == super::process::own_pid(),
            root: root.to_owned(),
            members: BTreeMap::from([(agent, Process::new(agent).ok()?)]),
            outsiders: known.map(|(_, outsiders)| outsiders).unwrap_or_default(),
            newest_pid: None,
            samples_without_birth: 0,
            parents: BTreeMap::new(),
            of_jobs: HashSet::new(),
            since,
            started_since: HashSet::new(),
            counts: BTreeMap::new(),
            reaped_faults: 0,
            writers: HashSet::new(),
        };
        METERS_OF_THIS_PROCESS.fetch_add(meter.is_this_process.into(), Relaxed);
        meter.sample()?;
        Some(meter)
    }

    fn read_counts(&self) -> BTreeMap<i32, Counts> {
        let read = |(&pid, process): (&i32, &Process)| {
            let mut counts = Counts::of(&process.io().ok()?);
            if pid == self.agent && self.is_this_process {
                counts = counts.without_own_writes();
            }
            Some((pid, counts))
        };
        self.members.iter().filter_map(read).collect()
    }

    fn faults_of_reaped(&self) -> Option<u64> {
        Some(self.members.get(&self.agent)?.stat().ok()?.cminflt)
    }

    /// The inodes below the root that tools have open for writing. Only the processes that have
    /// just written, or that had such a file before, are looked at.
    fn open_files(&mut self, counts: &BTreeMap<i32, Counts>) -> Vec<u64> {
        let earlier_writers = std::mem::take(&mut self.writers);
        let mut inodes = Vec::new();
        for (pid, process) in &self.members {
            let has_written = counts.get(pid) != self.counts.get(pid);
            if *pid != self.agent && (has_written || earlier_writers.contains(pid)) {
                let own = files_open_for_writing(process, &self.root);
                self.writers.extend(own.first().map(|_| *pid));
                inodes.extend(own);
            }
        }
        inodes
    }

    /// Whether a member may have come or gone. Listing all processes is most of a sample's cost.
    fn may_have_other_members(&mut self) -> bool {
        let newest = std::fs::read("/proc/sys/kernel/ns_last_pid").ok();
        if newest.is_none() || newest != self.newest_pid {
            self.newest_pid = newest;
            self.samples_without_birth = 0;
            return true;
        }
        self.samples_without_birth = self.samples_without_birth.saturating_add(1);
        let has_gone = |pid: &i32| !Path::new(&format!("/proc/{pid}")).exists();
        // A process gets its pid a moment before it is listed, so look again, ever less often.
        self.samples_without_birth.is_power_of_two() || self.members.keys().any(has_gone)
    }

    /// Finds the processes that have come and gone. Returns `None` if the agent has ended.
    fn update_members(&mut self) -> Option<()> {
        let listing = list_processes()?;
        self.members.retain(|pid, _| listing.contains_key(pid));
        self.outsiders
            .retain(|pid, inode| listing.get(pid) == Some(inode));
        self.started_since
            .retain(|pid| self.members.contains_key(pid));
        self.members.get(&self.agent)?;

        // What turnback itself stores is no work of a tool.
        let own = super::process::own_pid().cast_signed();
        let unknown = listing.keys().filter(|pid| {
            !self.members.contains_key(pid) && !self.outsiders.contains_key(pid) && **pid != own
        });
        let with_parent = |&pid: &i32| {
            let process = Process::new(pid).ok()?;
            Some((process.stat().ok()?, process))
        };
        let mut newcomers: Vec<_> = unknown.filter_map(with_parent).collect();
        while let Some(index) = newcomers
            .iter()
            .position(|(stat, _)| self.members.contains_key(&stat.ppid))
        {
            let (stat, process) = newcomers.swap_remove(index);
            if stat.starttime >= self.since {
                self.started_since.insert(process.pid);
            }
            self.parents.insert(process.pid, stat.ppid);
            self.members.insert(process.pid, process);
        }
        for (_, process) in newcomers {
            self.outsiders
                .insert(process.pid, *listing.get(&process.pid)?);
        }
        Some(())
    }

    /// Whether a job's process has written, come or gone since the last sample. It also brings the
    /// set of those processes up to date.
    fn has_job_written(&mut self, counts: &BTreeMap<i32, Counts>) -> bool {
        while let Some((&child, _)) = self
            .parents
            .iter()
            .find(|(child, parent)| self.of_jobs.contains(parent) && !self.of_jobs.contains(child))
        {
            self.of_jobs.insert(child);
        }
        let is_quiet = |pid| {
            counts
                .get(pid)
                .is_some_and(|now| self.counts.get(pid) == Some(now))
        };
        let has_written = !self.of_jobs.iter().all(is_quiet);
        self.of_jobs.retain(|pid| self.members.contains_key(pid));
        self.parents.retain(|pid, _| self.members.contains_key(pid));
        has_written
    }
}

impl Drop for ProcessMeter {
    fn drop(&mut self) {
        METERS_OF_THIS_PROCESS.fetch_sub(self.is_this_process.into(), Relaxed);
        *locked(&LAST_OUTSIDERS) = Some((self.agent, std::mem::take(&mut self.outsiders)));
    }
}

impl WriteMeter for ProcessMeter {
    fn adopt(&mut self, pid: u32) {
        if let Ok(process) = Process::new(pid.cast_signed()) {
            self.of_jobs.insert(process.pid);
            self.members.entry(process.pid).or_insert(process);
            // Its children may be among them.
            self.outsiders.clear();
            self.newest_pid = None;
        }
    }

    fn sample(&mut self) -> Option<Sample> {
        if self.may_have_other_members() {
            self.update_members()?;
        }
        let faults_before = self.faults_of_reaped()?;
        let counts = self.read_counts();
        // A child that is reaped while the counts are read belongs to both samples. That matters
        // only if something was written.
        let faults_after = if counts == self.counts {
            faults_before
        } else {
            self.faults_of_reaped()?
        };
        let has_reaped = faults_after != self.reaped_faults;
        self.reaped_faults = faults_before;

        // A reaped child's counts cannot be told from its parent's.
        let is_tool = |pid: &i32| *pid != self.agent || has_reaped;
        let written_by = |is_counted: &dyn Fn(&i32) -> bool| {
            let total = |counts: &BTreeMap<i32, Counts>| {
                let counted = counts.iter().filter(|(pid, _)| is_counted(pid));
                counted.fold(Counts::default(), |sum, (_, counts)| sum.plus(*counts))
            };
            let mut written = total(&counts).since(total(&self.counts));
            let mut members = self.members.keys();
            written.hidden |= members.any(|pid| is_counted(pid) && !counts.contains_key(pid));
            written
        };
        let sample = Sample {
            tools: written_by(&is_tool),
            agent: written_by(&|pid| !is_tool(pid)),
            runs_tool: has_reaped || !self.started_since.is_empty(),
            job_wrote: self.has_job_written(&counts),
            open_files: self.open_files(&counts),
        };
        self.counts = counts;
        Some(sample)
    }
}

fn files_open_for_writing(process: &Process, root: &Path) -> Vec<u64> {
    let descriptors = process.fd().into_iter().flatten().flatten();
    descriptors
        .take(MOST_DESCRIPTORS)
        .filter(|descriptor| descriptor.mode().contains(FDPermissions::WRITE))
        .filter(|descriptor| matches!(&descriptor.target, FDTarget::Path(path) if path.starts_with(root)))
        .filter_map(|descriptor| rustix::fs::stat(format!("/proc/{}/fd/{}", process.pid, descriptor.fd)).ok())
        .map(|stat| stat.st_ino)
        .collect()
}
