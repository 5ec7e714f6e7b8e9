//! Randomness that is the same in every run.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

pub fn noise(seed: u64, length: u64) -> Vec<u8> {
    (0..length)
        .map(|index| crate::model::hash::combine([seed, index]) as u8)
        .collect()
}
