//! Random histories, garbled input, and the fuzzers' corpus.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{TestRunner, contextualize_config};

use crate::crash::tests::seeded::{noise, seeded};
use crate::crash::{decoders, run_history};

/// `PROPTEST_CASES` makes it run longer.
#[test]
fn random_histories_meet_the_oracle() {
    let states = Cell::new(0);
    let run = |seed| {
        states.update(|states| states + run_history(&noise(seed, 300)));
        Ok(())
    };
    TestRunner::new(contextualize_config(seeded(400)))
        .run(&any::<u64>(), run)
        .unwrap();
    println!("{} crash states met the oracle", states.get());
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn decoders_survive_garbled_input(sample: prop::sample::Index, garbles: [(prop::sample::Index, u8); 2]) {
        let (name, mut bytes) = sample.get(&decoders::samples()).clone();
        for (place, byte) in garbles {
            *place.get_mut(&mut bytes) = byte;
        }
        decoder(name)(&bytes);
    }
}

#[test]
fn a_stored_path_outside_the_root_counts_only_if_a_call_named_it() {
    for (name, bytes) in decoders::samples() {
        let redirected = String::from_utf8_lossy(&bytes)
            .replace(r#""path":"work/beyond/n/a""#, r#""path":"work/outside/a""#);
        assert!(name != "log" || redirected.contains("work/outside/a"));
        decoder(name)(redirected.as_bytes());
    }
}

fn decoder(name: &str) -> fn(&[u8]) {
    match name {
        "history" => |bytes| _ = run_history(bytes),
        "journal" => decoders::journal,
        "log" => decoders::log,
        "pack" => decoders::pack,
        "shell" => decoders::shell,
        "git" => decoders::git,
        "stat_cache" => decoders::stat_cache,
        _ => panic!("there is no fuzz target {name}"),
    }
}

/// The corpus holds every input with which a fuzzer has found a fault.
#[test]
fn the_seed_corpus_passes() {
    for name in [
        "history",
        "journal",
        "log",
        "pack",
        "stat_cache",
        "shell",
        "git",
    ] {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fuzz/corpus")
            .join(name);
        for entry in fs_err::read_dir(folder).unwrap() {
            decoder(name)(&fs_err::read(entry.unwrap().path()).unwrap());
        }
    }
}
