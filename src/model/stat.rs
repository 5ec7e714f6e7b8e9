//! What the system tells of a file, folder or link without reading it.

use super::hash::combine;
use super::time::{COARSEST_TICK, Nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub kind: Kind,
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    /// How many names the inode has.
    pub links: u32,
    pub size: u64,
    pub device: u64,
    pub inode: u64,
    pub mtime: Nanos,
    pub ctime: Nanos,
    /// When the inode was made. Not every file system keeps that.
    pub born: Option<Nanos>,
    /// That time can change. On macOS, `tar` and `cp -p` pull it down to the mtime that they set.
    /// On Windows, a rename may change it too.
    pub birth_can_change: bool,
    /// Its content is only in the cloud, and reading it would download it.
    pub is_placeholder: bool,
}

impl Stat {
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// How many other names a file has.
    pub fn aliases(&self) -> u32 {
        self.links.saturating_sub(1)
    }

    pub fn owner(&self) -> (u32, u32) {
        (self.uid, self.gid)
    }

    /// Stays the same through a rename. With a birth time, it also tells a reused inode number
    /// from the file that had it before.
    pub fn identity(&self) -> u64 {
        // APFS and NTFS, where that time can change, do not reuse a number.
        let born = self.born.filter(|_| !self.birth_can_change);
        combine([self.inode, born.map_or(0, Nanos::bits)])
    }

    /// Differs after any change to the entry, unless the stat [is recent](Self::is_recent).
    pub fn fingerprint(&self) -> u64 {
        let kind_and_mode = (self.kind as u64) << 16 | u64::from(self.mode);
        combine([
            u64::from(self.is_placeholder) << 32 | kind_and_mode,
            self.size,
            self.inode,
            self.mtime.bits(),
            self.ctime.bits(),
        ])
    }

    /// Whether the entry changed so lately that, on a coarse clock, another change could get the
    /// same timestamps.
    pub fn is_recent(&self, now: Nanos) -> bool {
        // A write sets the mtime to the present, so one that lies further ahead would differ.
        let is_now = |time: Nanos| time.since(now).max(now.since(time)) <= COARSEST_TICK;
        self.ctime >= now - COARSEST_TICK || is_now(self.mtime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_far_ahead_is_not_recent() {
        let at = |seconds: i64| Nanos(seconds * 1_000_000_000);
        let stat = |mtime, ctime| Stat {
            kind: Kind::File,
            mode: 0,
            uid: 0,
            gid: 0,
            links: 1,
            size: 0,
            device: 0,
            inode: 0,
            mtime: at(mtime),
            ctime: at(ctime),
            born: None,
            birth_can_change: false,
            is_placeholder: false,
        };
        let cases = [stat(900, 10), stat(101, 10), stat(10, 99), stat(10, 900)];
        assert_eq!(
            cases.map(|stat| stat.is_recent(at(100))),
            [false, true, true, true]
        );
    }
}
