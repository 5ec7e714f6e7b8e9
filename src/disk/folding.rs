//! Asking a file system whether two names may reach one entry.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use super::fork::PerProcess;
use super::interface::Disk;
use super::parallel::locked;
use crate::model::os_name;

/// By a folder's device and identity. Some file systems decide for each folder.
static ANSWERS: PerProcess<Mutex<BTreeMap<(u64, u64), bool>>> = PerProcess::new();

/// This writes nothing. It looks up a name that is there, in the other case.
pub fn folds_case(disk: &dyn Disk, folder: &Path) -> bool {
    let usual = cfg!(any(target_os = "macos", windows));
    let Ok(Some(stat)) = disk.stat(folder) else {
        return usual;
    };
    let key = (stat.device, stat.identity());
    let answers = ANSWERS.get(Mutex::default);
    if let Some(&answer) = locked(answers).get(&key) {
        return answer;
    }
    let Some(answer) = ask(disk, folder) else {
        return usual;
    };
    locked(answers).insert(key, answer);
    answer
}

/// Returns `None` if the folder holds no name with a letter.
fn ask(disk: &dyn Disk, folder: &Path) -> Option<bool> {
    let other_case = |name: &[u8]| {
        let forms = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        forms.into_iter().find(|form| form != name)
    };
    let exists = |name: &[u8]| matches!(disk.stat(&folder.join(os_name(name))), Ok(Some(_)));
    // This nearly always spares the listing.
    if exists(b".git") && !exists(b".GIT") {
        return Some(false);
    }
    let names = disk.folder(folder).ok()?.names().ok()?;
    let other = names.iter().find_map(|name| other_case(name))?;
    Some(exists(&other) && !names.contains(&other))
}
