//! What the events so far say of the store.

use serde::{Deserialize, Serialize};

use crate::model::{EventSeq, Millis};
use crate::store::Extent;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoreLedger {
    pub packs: Vec<Extent>,
    /// It has been damaged and mended.
    pub repaired: bool,
    /// The contents that only earlier events name are no longer kept.
    pub expired_before: EventSeq,
    pub expired_at: Millis,
}

impl StoreLedger {
    pub fn has_expired_contents(&self) -> bool {
        self.expired_before > EventSeq::default()
    }

    pub(super) fn grow(&mut self, pack: Option<Extent>) {
        if let Some(extent) = pack {
            self.packs.pop_if(|last| last.pack == extent.pack);
            self.packs.push(extent);
        }
    }
}
