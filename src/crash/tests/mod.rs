//! The drivers that run under `cargo test`.

mod damage;
mod fidelity;
mod flushes;
mod stories;
mod sweep;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{decoders, run_history};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

fn noise(seed: u64, length: u64) -> Vec<u8> {
    (0..length).map(|index| crate::disk::mix([seed, index]) as u8).collect()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn random_histories_meet_the_oracle(seed: u64) {
        run_history(&noise(seed, 300));
    }

    #[test]
    fn decoders_survive_garbled_input(sample: prop::sample::Index, garbles: [(prop::sample::Index, u8); 2]) {
        let (name, mut bytes) = sample.get(&decoders::samples()).clone();
        for (place, byte) in garbles {
            *place.get_mut(&mut bytes) = byte;
        }
        decoder(name)(&bytes);
    }
}

fn decoder(name: &str) -> fn(&[u8]) {
    match name {
        "history" => |bytes| _ = run_history(bytes),
        "journal" => decoders::journal,
        "log" => decoders::log,
        "pack" => decoders::pack,
        "stat_cache" => decoders::stat_cache,
        _ => panic!("there is no fuzz target {name}"),
    }
}

/// The corpus holds every input with which a fuzzer has found a fault.
#[test]
fn the_seed_corpus_passes() {
    for name in ["history", "journal", "log", "pack", "stat_cache"] {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/corpus").join(name);
        for entry in fs_err::read_dir(folder).unwrap() {
            decoder(name)(&fs_err::read(entry.unwrap().path()).unwrap());
        }
    }
}

#[test]
#[ignore]
fn explore() {
    let number = |name| std::env::var(name).unwrap().parse::<u64>().unwrap();
    let (mut failed, mut states) = (0, 0);
    for seed in number("FROM")..number("TO") {
        match std::panic::catch_unwind(|| run_history(&noise(seed, 300))) {
            Ok(count) => states += count,
            Err(_) => {
                failed += 1;
                println!("seed {seed}")
            }
        }
        if failed >= 12 {
            break;
        }
    }
    println!("{failed} failed, {states} states");
}

#[test]
#[ignore]
fn write_corpus() {
    for (index, (name, bytes)) in decoders::samples().into_iter().enumerate() {
        std::fs::write(format!("fuzz/corpus/{name}/seed-{index}"), bytes).unwrap();
    }
    for seed in [82, 195, 239, 271, 1155, 1273, 1552, 1639] {
        std::fs::write(format!("fuzz/corpus/history/seed-{seed}"), noise(seed, 300)).unwrap();
    }
}
