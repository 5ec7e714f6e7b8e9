//! A fault at every disk call of each story, and again at every call of the recovery.

use std::sync::{Arc, LazyLock, Mutex};

use rayon::iter::Either;
use rayon::prelude::*;

use crate::crash::history::Injection;
use crate::crash::rig::Rig;
use crate::crash::tests::stories::{Story, kill, stories};
use crate::crash::tests::sweep::{Tally, both_disks, cuts, kills, sweep};
use crate::disk::locked;
use crate::disk::sim::{Fault, Flushes, Survival, Traits};

/// A story that has been swept on one kind of disk.
pub struct Swept {
    pub traits: Traits,
    pub story: Story,
    pub tally: Tally,
    pub flushes: Arc<Mutex<Flushes>>,
}

/// Every story on both disks, with a kill at every change. Two tests need this, and it runs once.
pub static KILLED: LazyLock<Vec<Swept>> =
    LazyLock::new(|| sweep_all(&both_disks(), |_, _| true, &kills, &|_| Vec::new()));

/// Sweeps the stories that `chosen` accepts, by their name and their disk. Panics if the oracle
/// objects.
fn sweep_all(
    disks: &[Traits],
    chosen: fn(&str, Traits) -> bool,
    injections: &(dyn Fn(u32) -> Vec<Injection> + Sync),
    in_recovery: &(dyn Fn(u32) -> Vec<Injection> + Sync),
) -> Vec<Swept> {
    let mut cases = Vec::new();
    for &traits in disks {
        let stories = stories().into_iter();
        let stories = stories.filter(|(name, ..)| chosen(name, traits));
        cases.extend(stories.map(|story| (traits, story)));
    }
    let sweep_one = |(traits, story): (Traits, Story)| {
        let (name, steps, action) = &story;
        let flushes: Arc<Mutex<Flushes>> = Arc::default();
        let start = Rig::new(traits, flushes.clone());
        match sweep(&start, steps, *action, injections, in_recovery) {
            Ok(tally) if tally.crashes == 0 => Err(format!("no fault struck {name}")),
            Ok(tally) => Ok(Swept {
                traits,
                story,
                tally,
                flushes,
            }),
            Err(why) => Err(format!("{name} on {traits:?}, {why}")),
        }
    };
    let (swept, objections): (Vec<Swept>, Vec<String>) = cases
        .into_par_iter()
        .map(sweep_one)
        .partition_map(|result| result.map_or_else(Either::Right, Either::Left));
    assert!(
        !swept.is_empty() && objections.is_empty(),
        "{}",
        objections.join("\n")
    );
    swept
}

/// Prints how many states a test has checked, and how many all the tests so far. A state that two
/// sweeps reach counts once.
fn report(swept: &[Swept]) {
    static TOTAL: LazyLock<Mutex<Tally>> = LazyLock::new(Mutex::default);
    let mut tally = Tally::default();
    for swept in swept {
        tally.add(&swept.tally);
    }
    let mut total = locked(&TOTAL);
    total.add(&tally);
    println!("{tally}; so far {total}");
}

#[test]
fn a_kill_or_a_power_cut_at_every_change() {
    assert_eq!(KILLED.len(), both_disks().len() * stories().len());
    report(&KILLED);
}

#[test]
fn a_crash_at_every_change_and_again_at_every_change_of_the_recovery() {
    let chosen = |name: &str, traits: Traits| {
        !traits.folds_names
            && [
                "first snapshot",
                "call begin",
                "call end",
                "undo",
                "merging undo",
                "redo",
                "undo of renames",
                "undo of a commit",
                "undo in two workspaces",
            ]
            .contains(&name)
    };
    let crashes = |after| {
        vec![
            kill(after, None),
            kill(after, Some(Survival::Random(after))),
        ]
    };
    report(&sweep_all(&both_disks(), chosen, &crashes, &crashes));
}

/// Crashes every story at every change, and again at every change of the recovery. The round's
/// number chooses the kind of disk, the order of parallel work, and what survives each crash.
fn crash_twice_everywhere(round: u32) -> Vec<Swept> {
    let traits = Traits {
        backdates_birth: false,
        coarse_clock: round & 1 != 0,
        folds_names: round & 2 != 0,
        flushes_in_bulk: round & 4 != 0,
        renames_plainly: round & 8 != 0,
        has_one_device: round & 16 != 0,
        order: round as u8,
    };
    let crash = |after: u32, shift: u32| {
        let cuts = cuts(after + round * 1000);
        vec![kill(after, cuts[(after + shift) as usize % cuts.len()])]
    };
    // Within 25 rounds, each of the five cuts is followed by each of the five.
    let first = |after| crash(after, round);
    let second = |after| crash(after, round + round / 5);
    sweep_all(&[traits], |_, _| true, &first, &second)
}

#[test]
#[ignore = "it is too long for every run"]
fn two_million_crash_states() {
    let mut rounds = 0;
    let mut crashes = 0;
    while crashes < 2_000_000 {
        // The longest story takes much of a round, so a single round would leave a core idle.
        let pair = (rounds..rounds + 2).into_par_iter();
        let swept: Vec<Swept> = pair.flat_map(crash_twice_everywhere).collect();
        crashes += swept.iter().map(|swept| swept.tally.crashes).sum::<u64>();
        rounds += 2;
        print!("Rounds up to {rounds}: ");
        report(&swept);
    }
}

#[test]
fn a_full_disk_at_every_write() {
    let injection = |after, lasting, cut| Injection {
        fault: Fault::Full { lasting },
        after,
        cut,
    };
    let swept = sweep_all(
        &both_disks(),
        |_, _| true,
        &|after| {
            vec![
                injection(after, false, None),
                injection(after, true, Some(Survival::Random(after))),
            ]
        },
        &|_| Vec::new(),
    );
    report(&swept);
}

#[test]
fn an_error_at_every_call() {
    let injection = |after, lasting| Injection {
        fault: Fault::Broken { lasting },
        after,
        cut: None,
    };
    let swept = sweep_all(
        &both_disks(),
        |_, traits| !traits.folds_names,
        &|after| vec![injection(after, false), injection(after, true)],
        &|_| Vec::new(),
    );
    report(&swept);
}
