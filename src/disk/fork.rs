//! State that a forked child must not share with its parent.
//!
//! The child has none of the parent's other threads, and a mutex that one of them held stays
//! locked. Its descriptors share their locks with the parent's.

use std::ops::Deref;

use once_cell::race::OnceBox;

/// A static of which each process makes its own. It takes no lock that a fork could leave held.
pub struct PerProcess<T>(OnceBox<Slot<T>>);

struct Slot<T> {
    pid: u32,
    value: T,
    in_child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// Two threads may both call `make`. One of the values is then dropped.
    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let pid = std::process::id();
        let slot = self.0.get_or_init(|| {
            Box::new(Slot {
                pid,
                value: make(),
                in_child: Self::new(),
            })
        });
        if slot.pid == pid {
            &slot.value
        } else {
            slot.in_child.get(make)
        }
    }
}

/// A value that only the process that made it drops. In a child, that would wait for threads that
/// are not there, and release the parent's locks.
pub struct ProcessBound<T> {
    pid: u32,
    /// It is `None` only during the drop.
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self {
            pid: std::process::id(),
            value: Some(value),
        }
    }

    pub fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only the drop takes the value")
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}
