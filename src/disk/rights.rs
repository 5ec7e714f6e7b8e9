//! Extended attributes, and what this user may change, on Linux and macOS.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, XattrFlags};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid, getgroups};

use super::system::{is_fixed, stat};
use crate::model::{Attributes, Stat, escape, unescape};

const STICKY: u16 = 0o1000;

pub fn attributes(file: impl AsFd) -> io::Result<Attributes> {
    let names = match read_sized(|buffer| rustix::fs::flistxattr(&file, buffer)) {
        Err(Errno::NOTSUP) => Vec::new(),
        names => names?,
    };
    let mut pairs = Vec::new();
    for name in names.split(|&byte| byte == 0) {
        if name.is_empty() {
            continue;
        }
        match read_sized(|buffer| rustix::fs::fgetxattr(&file, name, buffer)) {
            Ok(value) => pairs.push((escape(name).into_owned(), value)),
            Err(error) if Attributes::is_recorded(&escape(name)) => return Err(error.into()),
            // Some of the system's own are listed to users who may not read them.
            Err(_) => {}
        }
    }
    Ok(pairs.into_iter().collect())
}

/// Reads the answer of a system call that tells its size when given no buffer. Nearly all answers
/// are short, and take one call.
fn read_sized(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    const SHORT: usize = 256;
    let read_into = |buffer: &mut [u8]| {
        let length = call(buffer)?;
        buffer.get(..length).map(<[u8]>::to_vec).ok_or(Errno::RANGE)
    };
    match read_into(&mut [0; SHORT]) {
        Ok(answer) if answer.len() < SHORT => Ok(answer),
        // macOS cuts a resource fork to the buffer's size, and reports no error.
        Ok(_) | Err(Errno::RANGE) => read_into(&mut vec![0; call(&mut [])?]),
        Err(error) => Err(error),
    }
}

pub fn set_attribute(file: impl AsFd, name: &str, value: Option<&[u8]>) -> io::Result<()> {
    let name = unescape(name).ok_or(io::ErrorKind::InvalidInput)?;
    let result = match value {
        Some(value) => rustix::fs::fsetxattr(file, name, value, XattrFlags::empty()),
        None => rustix::fs::fremovexattr(file, name),
    };
    // On macOS the standard library does not know this error as `Unsupported`.
    match result {
        Err(Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
        result => Ok(result?),
    }
}

pub fn why_unchangeable(path: &Path) -> Option<&'static str> {
    let parent = path.parent()?;
    let folder = stat(parent).ok().filter(Stat::is_folder)?;
    let user = geteuid();
    let is_mine = |stat: &Stat| user.is_root() || stat.uid == user.as_raw();
    let rights = Access::WRITE_OK | Access::EXEC_OK;
    match rustix::fs::accessat(CWD, parent, rights, AtFlags::EACCESS) {
        // Its owner can unlock it for the time being.
        Err(Errno::ACCESS) if is_mine(&folder) => {}
        Err(Errno::ACCESS | Errno::PERM) => return Some("you may not write in its folder"),
        Err(Errno::ROFS) => return Some("its file system is read-only"),
        _ => {}
    }
    let entry = stat(path).ok()?;
    if folder.mode & STICKY != 0 && !is_mine(&folder) && !is_mine(&entry) {
        return Some("it belongs to another user");
    }
    is_fixed(path).then_some("it is immutable, or a mount point")
}

pub fn may_set_group(group: u32) -> bool {
    let mut own_groups = getgroups().unwrap_or_default();
    own_groups.push(getegid());
    geteuid().is_root() || own_groups.iter().any(|own| own.as_raw() == group)
}
