//! Refusing a repository whose format turnback does not know.
//!
//! Git marks each change that an older reader would get wrong with a key in `extensions`. For
//! example, `refStorage` can say that the refs lie in another folder, so that HEAD's file means nothing.

use std::io;

use gix::bstr::BStr;
use gix::hash::Kind;

use super::layout::{Layout, MAX_FILE};
use crate::disk::Disk;

/// The known extensions, each with its known values. With none listed, the value does not matter.
const EXTENSIONS: [(&str, &[&str]); 10] = [
    ("compatObjectFormat", &[]),
    ("noop", &[]),
    ("noop-v1", &[]),
    ("objectFormat", &["sha1", "sha256"]),
    ("partialClone", &[]),
    ("preciousObjects", &[]),
    ("refStorage", &["files", "reftable"]),
    ("relativeWorktrees", &[]),
    ("submodulePathConfig", &[]),
    ("worktreeConfig", &[]),
];

/// The hash function that names the repository's objects. Fails with `InvalidData`, and names the
/// setting, if the repository has an unknown format.
pub fn object_hash(disk: &dyn Disk, layout: &Layout) -> io::Result<Kind> {
    let text = disk.read(&layout.shared.join("config"), MAX_FILE)?;
    let text = text.unwrap_or_default();
    let Ok(config) = gix::config::File::try_from(BStr::new(&text)) else {
        return Ok(Kind::Sha1);
    };
    if let Some(setting) = unknown_setting(&config) {
        let message = format!("it has a format that turnback does not know ({setting})");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    let name = config.string("extensions.objectFormat");
    let hash = name.and_then(|name| name.to_string().parse().ok());
    Ok(hash.unwrap_or(Kind::Sha1))
}

fn unknown_setting(config: &gix::config::File) -> Option<String> {
    let version = config.string("core.repositoryFormatVersion")?.to_string();
    match &*version {
        // In this version git ignores the extensions that it does not know.
        "0" => return None,
        "1" => {}
        _ => return Some(format!("core.repositoryFormatVersion = {version}")),
    }
    for section in config.sections_by_name("extensions")? {
        for name in section.value_names() {
            let value = section.value(&name).unwrap_or_default().to_string();
            let is_known = EXTENSIONS.iter().any(|(known, values)| {
                known.eq_ignore_ascii_case(&name)
                    && (values.is_empty() || values.contains(&&*value))
            });
            if !is_known {
                return Some(format!("extensions.{name} = {value}"));
            }
        }
    }
    None
}
