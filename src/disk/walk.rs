//! A bounded walk through a folder, for all that lies outside the scanner's tree.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use super::interface::Disk;
use crate::model::Stat;

/// Yields a path and what lies below it, nearest first, each with its stat. It follows no link, and
/// goes only into the folders that it is told to [enter](Walk::enter).
pub struct Walk<'a> {
    disk: &'a dyn Disk,
    waiting: VecDeque<PathBuf>,
    /// How many more paths may join those.
    room: usize,
    is_cut_short: bool,
}

impl<'a> Walk<'a> {
    /// A walk that yields `top`, and at most `limit` paths below it.
    pub fn new(disk: &'a dyn Disk, top: &Path, limit: usize) -> Self {
        Self {
            disk,
            waiting: VecDeque::from([top.to_owned()]),
            room: limit,
            is_cut_short: false,
        }
    }

    /// Adds what is in `folder`, as far as the limit allows.
    pub fn enter(&mut self, folder: &Path) -> io::Result<()> {
        if !self.is_cut_short {
            let mut inside = self.disk.list(folder)?;
            self.is_cut_short = inside.len() > self.room;
            inside.truncate(self.room);
            self.room -= inside.len();
            self.waiting.extend(inside);
        }
        Ok(())
    }

    /// Whether the limit has kept some path out.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }
}

impl Iterator for Walk<'_> {
    type Item = io::Result<(PathBuf, Stat)>;

    /// The next path that is still there.
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let path = self.waiting.pop_front()?;
            if let Some(stat) = self.disk.stat(&path).transpose() {
                return Some(stat.map(|stat| (path, stat)));
            }
        }
    }
}
