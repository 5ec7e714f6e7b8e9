//! A file's bytes: what is visible, what is durable, and the writes between the two.

use crate::model::hash::combine;

/// Decides what survives a power cut.
#[derive(Clone, Copy, Debug, arbitrary::Arbitrary)]
pub enum Survival {
    Nothing,
    /// Every folder entry and none of the data, so a rename lands before its file.
    NamesOnly,
    /// All the data and none of the entries.
    DataOnly,
    Random(u32),
}

impl Survival {
    fn roll(&mut self, sides: usize) -> usize {
        let Self::Random(state) = self else { return 0 };
        *state = combine([u64::from(*state)]) as u32;
        *state as usize % sides
    }

    pub(super) fn keeps_name(&mut self) -> bool {
        matches!(self, Self::NamesOnly) || self.roll(2) == 1
    }

    pub(super) fn keeps_data(&mut self) -> bool {
        matches!(self, Self::DataOnly) || self.roll(2) == 1
    }
}

#[derive(Clone, Hash)]
enum Pending {
    Write(usize, Vec<u8>),
    Length(usize),
}

#[derive(Clone, Default, Hash)]
pub struct Content {
    pub visible: Vec<u8>,
    durable: Vec<u8>,
    pending: Vec<Pending>,
    synced: Option<Synced>,
}

/// What a sync has put in the drive's cache. A power cut treats it like all else that is pending.
#[derive(Clone, Copy, Hash)]
struct Synced {
    /// How many of the pending changes.
    changes: usize,
    length: usize,
}

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        file.resize(file.len().max(offset + bytes.len()), 0);
        file[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Content {
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        put(&mut self.visible, offset, bytes);
        self.pending.push(Pending::Write(offset, bytes.to_vec()));
    }

    pub fn set_len(&mut self, length: usize) {
        self.visible.resize(length, 0);
        self.pending.push(Pending::Length(length));
    }

    pub fn sync(&mut self) {
        self.synced = Some(Synced {
            changes: self.pending.len(),
            length: self.visible.len(),
        });
    }

    /// Makes durable what was synced, and nothing that was written since.
    pub fn land_synced(&mut self) {
        if let Some(synced) = self.synced {
            let later = self.pending.split_off(synced.changes);
            self.settle(&mut Survival::DataOnly);
            self.durable.resize(synced.length, 0);
            self.pending = later;
        }
    }

    /// Writes out what `survival` allows. The rest stays visible, but no later flush writes it.
    pub fn settle(&mut self, survival: &mut Survival) {
        self.synced = None;
        for pending in std::mem::take(&mut self.pending) {
            match pending {
                Pending::Length(length) if survival.keeps_data() => self.durable.resize(length, 0),
                Pending::Length(_) => {}
                Pending::Write(offset, bytes) if survival.keeps_data() => {
                    put(&mut self.durable, offset, &bytes);
                }
                Pending::Write(offset, bytes) => {
                    let tear = survival.roll(bytes.len() + 1);
                    match survival.roll(4) {
                        0 => {}
                        1 => put(&mut self.durable, offset, &bytes[..tear]),
                        2 => put(&mut self.durable, offset + tear, &bytes[tear..]),
                        _ => self
                            .durable
                            .resize(self.durable.len().max(offset + bytes.len()), 0),
                    }
                }
            }
        }
    }

    /// Returns whether the file now reads differently.
    pub fn cut_power(&mut self, survival: &mut Survival) -> bool {
        self.settle(survival);
        let differs = self.visible != self.durable;
        self.visible.clone_from(&self.durable);
        differs
    }
}
