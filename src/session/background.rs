//! Awaiting work that blocks, on any async runtime.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use crate::disk::locked;

/// Starts `work` on a thread of its own. If the system has no thread to spare, it is done here.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    let work = Arc::new(Mutex::new(Some(work)));
    let run = move || {
        let work = locked(&work).take();
        if let Some(work) = work {
            work();
        }
    };
    let thread = std::thread::Builder::new().name("turnback-call".into());
    if thread.spawn(run.clone()).is_err() {
        run();
    }
}

/// Does `work` on a thread of its own. It is finished even if the future is dropped.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let shared = Arc::new(Mutex::new((None, None::<Waker>)));
    let for_thread = shared.clone();
    spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        let (_, waker) = std::mem::replace(&mut *locked(&for_thread), (Some(result), None));
        if let Some(waker) = waker {
            waker.wake();
        }
    });
    let result = std::future::poll_fn(|context| {
        let (result, waker) = &mut *locked(&shared);
        *waker = Some(context.waker().clone());
        result.take().map_or(Poll::Pending, Poll::Ready)
    });
    result.await.unwrap_or_else(|panic| resume_unwind(panic))
}
