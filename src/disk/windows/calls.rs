//! The system calls that the standard library does not offer.
#![expect(unsafe_code, reason = "these are system calls")]

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, GetSecurityDescriptorControl,
    SE_DACL_AUTO_INHERIT_REQ, SE_DACL_AUTO_INHERITED, SetKernelObjectSecurity,
    SetSecurityDescriptorControl,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_ID_INFO, FileBasicInfo, FileIdInfo, FindClose, FindFirstFileW,
    GetFileInformationByHandleEx, GetVolumeInformationByHandleW, WIN32_FIND_DATAW,
};

use crate::model::Nanos;
use crate::model::hash::combine;

/// Windows counts tenths of a microsecond since 1601.
const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;

/// Unlike the last write, this time moves with a rename, and programs do not set it back. FAT
/// keeps none.
pub fn change_time(file: &File) -> io::Result<Option<Nanos>> {
    let mut info = FILE_BASIC_INFO::default();
    let size = size_of_val(&info) as u32;
    // SAFETY: The handle is open, and the buffer has the type and the size that the class asks for.
    let is_done = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut info).cast(),
            size,
        )
    };
    if is_done == 0 {
        return Err(io::Error::last_os_error());
    }
    let since_1970 = info.ChangeTime.saturating_sub(TICKS_BEFORE_1970);
    Ok((info.ChangeTime != 0).then_some(Nanos(since_1970.saturating_mul(100))))
}

/// A number for the file, from its id of 128 bits. On `ReFS`, as on a Dev Drive, the older index of
/// 64 bits need not be unique. FAT has only that index.
pub fn file_id(file: &File) -> Option<u64> {
    let mut info = FILE_ID_INFO::default();
    let size = size_of_val(&info) as u32;
    // SAFETY: The handle is open, and the buffer has the type and the size that the class asks for.
    let is_done = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileIdInfo,
            (&raw mut info).cast(),
            size,
        ) != 0
    };
    let id = u128::from_le_bytes(info.FileId.Identifier);
    // On NTFS the id is that index.
    let number = u64::try_from(id).unwrap_or_else(|_| combine([id as u64, (id >> 64) as u64]));
    (is_done && id != 0).then_some(number)
}

/// Whether the file lies on NTFS.
pub fn is_on_ntfs(file: &File) -> bool {
    use std::ptr::null_mut;
    let mut name = [0; 16];
    // SAFETY: The handle is open, the buffer has the given length, and the other results are optional.
    let is_done = unsafe {
        GetVolumeInformationByHandleW(
            file.as_raw_handle(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            null_mut(),
            name.as_mut_ptr(),
            name.len() as u32,
        ) != 0
    };
    is_done && String::from_utf16_lossy(&name).trim_end_matches('\0') == "NTFS"
}

/// The last name of `path`, in the case in which its folder holds it.
pub fn stored_name(path: &Path) -> Option<OsString> {
    let wide: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut found = WIN32_FIND_DATAW::default();
    // SAFETY: The path ends in a NUL, and the search is closed only if it was opened.
    unsafe {
        let search = FindFirstFileW(wide.as_ptr(), &raw mut found);
        if search == INVALID_HANDLE_VALUE {
            return None;
        }
        FindClose(search);
    }
    let name = found.cFileName.split(|&unit| unit == 0).next()?;
    Some(OsString::from_wide(name))
}

/// A security descriptor that holds the access list of `file`. Its words keep it aligned.
fn access_list(file: &File) -> io::Result<Vec<u64>> {
    // A list has at most 64 KiB, and the descriptor adds a short header.
    let mut buffer = vec![0_u64; (65 << 10) / size_of::<u64>()];
    let size = size_of_val(buffer.as_slice()) as u32;
    let mut needed = 0;
    // SAFETY: The handle is open, and the buffer is aligned and has the size given.
    let is_done = unsafe {
        GetKernelObjectSecurity(
            file.as_raw_handle(),
            DACL_SECURITY_INFORMATION,
            buffer.as_mut_ptr().cast(),
            size,
            &raw mut needed,
        ) != 0
    };
    is_done
        .then_some(buffer)
        .ok_or_else(io::Error::last_os_error)
}

/// Gives `to` exactly the access list of `from`, with its choice of whether to inherit.
pub fn copy_access_list(from: &File, to: &File) -> io::Result<()> {
    let mut wanted = access_list(from)?;
    // Most files have only what their folder passes on.
    if wanted == access_list(to)? {
        return Ok(());
    }
    let descriptor = wanted.as_mut_ptr().cast();
    let (mut control, mut revision) = (0, 0);
    // The system keeps the mark "inherited automatically" only if it comes with this request.
    let request = SE_DACL_AUTO_INHERIT_REQ;
    // SAFETY: The handle is open, and the system has filled the descriptor.
    let is_done = unsafe {
        GetSecurityDescriptorControl(descriptor, &raw mut control, &raw mut revision) != 0
            && (control & SE_DACL_AUTO_INHERITED == 0
                || SetSecurityDescriptorControl(descriptor, request, request) != 0)
            && SetKernelObjectSecurity(to.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor)
                != 0
    };
    is_done.then_some(()).ok_or_else(io::Error::last_os_error)
}
