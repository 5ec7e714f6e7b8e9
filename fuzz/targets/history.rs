#![no_main]

use std::sync::atomic::{AtomicU64, Ordering};

static STATES: AtomicU64 = AtomicU64::new(0);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let more = turnback::crash::run_history(bytes);
    let before = STATES.fetch_add(more, Ordering::Relaxed);
    if (before + more) / 5000 > before / 5000 {
        eprintln!("{} crash states have met the oracle", before + more);
    }
});
