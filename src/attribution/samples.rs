//! What the agent's processes have written over time, as plain values.

use std::collections::HashMap;

use crate::disk::{Sample, Written};
use crate::model::Nanos;

/// When there are this many busy stretches, as after hours of a job, the older half is forgotten.
const MOST_STRETCHES: usize = 100_000;

/// A stretch of time between two samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}

/// The samples of one watch.
#[derive(Clone)]
pub struct Samples {
    /// From the first sample to the last.
    covered: Span,
    /// The stretches in which something was written, in order.
    busy: Vec<(Span, Writing)>,
    /// The inodes that tools have had open for writing, each with the latest time it may have been.
    open_files: HashMap<u64, Nanos>,
    last_open_files: Vec<u64>,
}

/// What was written in some stretch of time, at most.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Writing {
    /// By the processes that the agent has started.
    pub tools: Written,
    /// By the agent's own process, which also draws its screen and saves its transcript.
    pub agent: Written,
    /// Whether a job's processes were among the tools that wrote.
    pub job_wrote: bool,
}

impl Samples {
    pub fn starting_at(start: Nanos) -> Self {
        Self {
            covered: Span { start, end: start },
            busy: Vec::new(),
            open_files: HashMap::new(),
            last_open_files: Vec::new(),
        }
    }

    /// Adds a sample, whose counters were read at some time within `taken`.
    pub fn add(&mut self, taken: Span, sample: Sample) {
        // A file that is closed by now may still have been written since the last sample.
        let earlier = std::mem::replace(&mut self.last_open_files, sample.open_files);
        for &inode in earlier.iter().chain(&self.last_open_files) {
            self.open_files.insert(inode, taken.end);
        }
        let writing = Writing {
            tools: sample.tools,
            agent: sample.agent,
            job_wrote: sample.job_wrote,
        };
        if writing != Writing::default() {
            let since_last = Span {
                start: self.covered.end,
                end: taken.end,
            };
            self.busy.push((since_last, writing));
        }
        self.covered.end = taken.start;
        if self.busy.len() >= MOST_STRETCHES {
            let forgotten = self.busy.drain(..MOST_STRETCHES / 2).next_back();
            self.covered.start = forgotten.map_or(self.covered.start, |(span, _)| span.end);
        }
    }

    /// From when on they tell what was written.
    pub fn start(&self) -> Nanos {
        self.covered.start
    }

    /// Whether a tool had this inode open for writing at `time`, or has had since.
    pub fn was_open(&self, inode: u64, time: Nanos) -> bool {
        let until = self.open_files.get(&inode);
        until.is_some_and(|&until| time <= until)
    }

    /// What was written from `start` to `end`, at most. `None` if `start` was not watched.
    pub fn between(&self, start: Nanos, end: Nanos) -> Option<Writing> {
        if start < self.covered.start || self.covered.end < start {
            return None;
        }
        let mut total = Writing::default();
        for (_, writing) in self.since(start).take_while(|(span, _)| span.start <= end) {
            total.tools.add(writing.tools);
            total.agent.add(writing.agent);
            total.job_wrote |= writing.job_wrote;
        }
        Some(total)
    }

    /// The stretches since `start` in which tools wrote to files, or may have.
    pub fn file_writes_since(&self, start: Nanos) -> Vec<Span> {
        let wrote = |writing: &Writing| writing.tools.dirtied || writing.tools.hidden;
        let busy = self.since(start).filter(|(_, writing)| wrote(writing));
        busy.map(|(span, _)| *span).collect()
    }

    fn since(&self, start: Nanos) -> impl Iterator<Item = &(Span, Writing)> {
        let first = self.busy.partition_point(|(span, _)| span.end < start);
        self.busy[first..].iter()
    }
}
