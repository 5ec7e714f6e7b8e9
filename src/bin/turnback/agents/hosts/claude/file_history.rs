//! Reading which copies of files Claude Code keeps for its own rewind.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agents::hosts::transcript;

/// A row of a transcript that names copies. Each belongs to the row of a prompt, and holds its file
/// as it was before that prompt's work.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
enum Row {
    /// The files that earlier prompts have edited.
    #[serde(rename = "file-history-snapshot")]
    Snapshot { snapshot: Snapshot },
    /// A file that is edited for the first time.
    #[serde(rename = "file-history-delta")]
    Delta {
        snapshot_message_id: String,
        tracking_path: String,
        backup: Backup,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    message_id: String,
    tracked_file_backups: BTreeMap<String, Backup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Backup {
    /// There is none if the file did not exist.
    backup_file_name: Option<String>,
}

/// For each file that the work after these `prompts` has edited, the copy from before that work.
pub fn copies(transcript: &Path, prompts: &[String]) -> Option<BTreeMap<String, PathBuf>> {
    // A transcript is `projects/PROJECT/ID.jsonl`, and its copies are in `file-history/ID`.
    let settings = transcript.ancestors().nth(3)?;
    let folder = settings.join("file-history").join(transcript.file_stem()?);
    let mut earliest = BTreeMap::new();
    for row in transcript::rows::<Row>(transcript).ok()? {
        let (prompt, backups) = match row {
            Row::Snapshot { snapshot } => (snapshot.message_id, snapshot.tracked_file_backups),
            Row::Delta {
                snapshot_message_id,
                tracking_path,
                backup,
            } => (snapshot_message_id, [(tracking_path, backup)].into()),
        };
        if prompts.contains(&prompt) {
            for (path, backup) in backups {
                earliest.entry(path).or_insert(backup.backup_file_name);
            }
        }
    }
    let copies = earliest
        .into_iter()
        .filter_map(|(path, name)| Some((path, folder.join(name?))));
    Some(copies.filter(|(_, copy)| copy.is_file()).collect())
}
