//! Spreading work over the cores, where the disk allows it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::ThreadPool;
use rayon::prelude::*;

use super::fork::PerProcess;
use super::interface::Disk;

impl dyn Disk + '_ {
    /// Maps `items` in order, on all cores if there are more than `batch` of them.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        batch: usize,
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        if items.len() > batch
            && let Some(pool) = self.pool()
        {
            let items = items.par_iter().with_min_len(batch.div_ceil(2));
            return run_in(pool, || items.map(&work).collect());
        }
        let Some(order) = self.order_of(items.len()) else {
            return items.iter().map(work).collect();
        };
        let mut done: Vec<_> = order
            .into_iter()
            .map(|index| (index, work(&items[index])))
            .collect();
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// Does two things, at once if it may.
    pub fn both<A: Send, B: Send>(
        &self,
        one: impl FnOnce() -> A + Send,
        other: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self.pool() {
            Some(pool) => run_in(pool, || rayon::join(one, other)),
            None => (one(), other()),
        }
    }

    fn pool(&self) -> Option<&'static ThreadPool> {
        static POOL: PerProcess<Option<ThreadPool>> = PerProcess::new();
        if self.is_parallel() {
            POOL.get(new_pool).as_ref()
        } else {
            None
        }
    }
}

fn new_pool() -> Option<ThreadPool> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // Two spare threads keep the cores busy while others wait for files that are not in memory.
    let threads = cores + 2;
    // On APFS, more than four threads mostly wait for each other.
    let threads = threads.min(if cfg!(target_os = "macos") { 4 } else { 16 });
    // A sweep recurses once for each level of folders, and a waiting thread takes on other levels.
    let stack = 64 << 20;
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|_| "turnback-sweep".into())
        .stack_size(stack)
        .build()
        .ok()
}

fn run_in<R: Send>(pool: &ThreadPool, work: impl FnOnce() -> R + Send) -> R {
    if rayon::current_thread_index().is_none() || pool.current_thread_index().is_some() {
        return pool.install(work);
    }
    // A thread of the host's own pool would take on the host's next job while it waited, and that
    // job may want the session's lock, which this thread holds.
    std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Locks a mutex whose data stays sound if a holder panics.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
