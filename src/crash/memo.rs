//! Answers that have been worked out once. A sweep meets the same state of the disk many times.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

use super::setup::Checked;

pub fn hash_of(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// The answers of one function, by a hash of all that they depend on.
#[derive(Default)]
pub struct Memo<T>(RefCell<HashMap<u128, T>>);

impl<T: Clone> Memo<T> {
    /// Calls `work` unless it has succeeded for this `key` before.
    pub fn get(&self, key: impl Hash, work: impl FnOnce() -> Checked<T>) -> Checked<T> {
        let key = hash_of(key);
        if let Some(answer) = self.0.borrow().get(&key) {
            return Ok(answer.clone());
        }
        let answer = work()?;
        self.0.borrow_mut().insert(key, answer.clone());
        Ok(answer)
    }
}
