//! Which new files a call's command may have made out of something that was then lost.

use super::losses::{Losses, Severity};
use crate::model::Change;
use crate::shell::{Dialect, Pipeline, Script};

/// A pipeline that reads something lost.
struct LossReader {
    pipeline: Pipeline,
    /// The severity of the worst loss that it reads.
    severity: Severity,
    /// Whether it may write files that it does not name, as with `unzip` or `cp -r`.
    has_unnamed_output: bool,
}

/// The pipelines of one call's command, sorted by whether they read something lost.
#[derive(Default)]
pub struct Outputs {
    readers: Vec<LossReader>,
    others: Vec<Pipeline>,
}

impl Outputs {
    pub fn of(command: &str, dialect: Dialect, losses: &Losses) -> Self {
        let mut outputs = Self::default();
        for pipeline in Script::parse_as(command, dialect).all_pipelines() {
            let mut read = losses.all.clone();
            // Many programs are given a settings file that they make nothing of.
            read.retain(|loss| loss.severity != Severity::Grown || !pipeline.is_unknown());
            read.retain(|loss| pipeline.reads(&loss.name));
            let Some(severity) = read.iter().map(|loss| loss.severity).max() else {
                outputs.others.push(pipeline.clone());
                continue;
            };
            let reads_folder = read.iter().any(|loss| loss.is_folder());
            let has_unnamed_output = (severity == Severity::Gone && pipeline.is_unknown())
                || (severity >= Severity::Changed && pipeline.copies_many(reads_folder));
            outputs.readers.push(LossReader {
                pipeline: pipeline.clone(),
                severity,
                has_unnamed_output,
            });
        }
        outputs
    }

    pub fn reads_a_loss(&self) -> bool {
        !self.readers.is_empty()
    }

    /// Whether the command itself spells out what is in a file of this name.
    pub fn spells_out(&self, name: &str) -> bool {
        self.others
            .iter()
            .any(|other| other.only_prints() && other.redirects_to(name))
    }

    /// The loss that the new entry of this change may have been made from.
    pub fn source_of(&self, change: &Change, name: &str) -> Option<Severity> {
        if self.readers.is_empty() || self.others.iter().any(|other| other.redirects_to(name)) {
            return None;
        }
        // A folder that nobody names is judged by the files in it.
        let is_unnamed =
            !change.after.is_folder() && !self.others.iter().any(|other| other.writes(name));
        let wrote_it = |reader: &&LossReader| {
            (is_unnamed && reader.has_unnamed_output) || reader.pipeline.writes(name)
        };
        self.readers
            .iter()
            .filter(wrote_it)
            .map(|reader| reader.severity)
            .max()
    }
}
