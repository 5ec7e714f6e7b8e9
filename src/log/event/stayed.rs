//! What an undo has left of the agent's work, which the model must be told of.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stayed {
    /// For each repository, its `.git` and the work in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<String>,
    /// The first few paths that were kept, or could not be taken back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The names of the folders in which packages were installed or removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<String>,
}

impl Stayed {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// One phrase for each thing.
    pub fn phrases(&self) -> impl Iterator<Item = String> {
        let groups = [
            ("the work in", &self.git),
            ("the change to", &self.paths),
            ("the packages installed or removed in", &self.packages),
            ("the background", &self.jobs),
        ];
        let groups = groups.into_iter();
        groups.flat_map(|(lead, items)| items.iter().map(move |item| format!("{lead} {item}")))
    }
}
