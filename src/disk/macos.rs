//! What only macOS has: its access lists, its flags and its file system.
#![expect(unsafe_code, reason = "these are system calls")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Access, CopyfileFlags};
use rustix::io::Errno;

/// `_DELETE_OK`, which asks whether the access list lets a file be removed.
const MAY_DELETE: Access = Access::from_bits_retain(1 << 12);
/// `UF_NODUMP` and `UF_HIDDEN`. The other flags tell of the bytes, or forbid a rename.
const KEPT_FLAGS: u32 = 0x8001;

/// Sets the attribute that `tmutil addexclusion` does. Its value is a binary property list that
/// holds one string.
pub fn exclude_from_backups(folder: &Path) {
    const NAME: &str = "com.apple.metadata:com_apple_backup_excludeItem";
    let mut value = b"bplist00\x5f\x10\x11com.apple.backupd\x08".to_vec();
    // The trailer: offsets and references of one byte each, one object, which is the first, and
    // where the table of offsets starts.
    for field in [0x0101_u64, 1, 0, 28] {
        value.extend(field.to_be_bytes());
    }
    // A volume without attributes holds a store all the same.
    let _ = rustix::fs::setxattr(folder, NAME, &value, rustix::fs::XattrFlags::empty());
}

pub fn is_on_apfs(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|volume| {
        let name = volume.f_fstypename.map(i8::cast_unsigned);
        name.starts_with(b"apfs\0")
    })
}

/// Copies the access list, and the flag that hides a file.
pub fn copy_access_list(from: &Path, to: &Path) -> io::Result<()> {
    // With a list that forbids its removal, a staged file could never be cleared away.
    if rustix::fs::access(from, MAY_DELETE) == Err(Errno::ACCESS) {
        return Ok(());
    }
    let to = File::options().write(true).open(to)?;
    super::guest::with_file(from, move |from| copy_between(from, &to))
}

fn copy_between(from: &File, to: &File) -> io::Result<()> {
    let kept = rustix::fs::fstat(from)?.st_flags & KEPT_FLAGS;
    if kept != 0 {
        // SAFETY: The descriptor is open. A file that cannot be hidden is restored all the same.
        unsafe { libc::fchflags(to.as_raw_fd(), kept) };
    }

    let state = rustix::fs::copyfile_state_alloc()?;
    // SAFETY: The state was just made, and is freed once, after its only use.
    let copied = unsafe {
        let copied = rustix::fs::fcopyfile(from, to, state, CopyfileFlags::ACL);
        rustix::fs::copyfile_state_free(state).and(copied)
    };
    match copied {
        Err(Errno::NOTSUP) => Ok(()),
        copied => Ok(copied?),
    }
}
