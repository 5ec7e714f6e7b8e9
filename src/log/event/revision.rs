//! Verdicts that the end of a call has revised.
//!
//! A change may be logged while its call is still open, and only the end tells when the tool ran
//! and what it printed. The log is append-only, so the end lists what follows from that, and every
//! reader gets the earlier events with those revisions applied.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::{Claim, EventSeq};

/// A new claim on some of the changes in one event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub event: EventSeq,
    /// Their positions in the event. All of a repository's changes share one claim, at 0.
    pub changes: Range<usize>,
    pub claim: Claim,
}

impl Revision {
    /// Adds the revision of one change to a list, joining it to the last one where it can.
    pub fn push(revisions: &mut Vec<Self>, event: EventSeq, index: usize, claim: Claim) {
        match revisions.last_mut() {
            Some(last)
                if last.event == event && last.changes.end == index && last.claim == claim =>
            {
                last.changes.end += 1;
            }
            _ => revisions.push(Self {
                event,
                changes: index..index + 1,
                claim,
            }),
        }
    }
}
