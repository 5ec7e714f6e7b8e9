//! Objects that an operation has verified and is about to write, so that they are unpacked only once.

use std::collections::HashMap;

use super::Id;

const BUDGET: usize = 24 << 20;

#[derive(Default)]
pub struct Kept {
    objects: HashMap<Id, Vec<u8>>,
    spent: usize,
}

impl Kept {
    /// Does nothing once the budget is spent.
    pub fn offer(&mut self, id: Id, bytes: Vec<u8>) {
        if self.spent + bytes.len() <= BUDGET {
            self.spent += bytes.len();
            self.objects.insert(id, bytes);
        }
    }

    pub fn take(&mut self, id: &Id) -> Option<Vec<u8>> {
        self.objects.remove(id)
    }
}
