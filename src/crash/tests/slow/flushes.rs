//! The harness can fail: without any one flush, the oracle objects.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::crash::history::{Action, Step};
use crate::crash::rig::Rig;
use crate::crash::setup::Checked;
use crate::crash::tests::damage::sweep_repairs;
use crate::crash::tests::protect::lose_a_repository;
use crate::crash::tests::purge::sweep_purges;
use crate::crash::tests::stories::{act, half_an_undo, kill, stories, write};
use crate::crash::tests::sweep::{both_disks, kills, sweep};
use crate::disk::locked;
use crate::disk::sim::{Flushes, Survival, Traits};

type Probe = Box<dyn Fn(&Arc<Mutex<Flushes>>) -> Checked>;

/// Few power cuts keep a frame and tear the one before it, so this tries many.
fn sweep_foreign_tail(flushes: &Arc<Mutex<Flushes>>) -> Checked {
    let steps = [
        act(Action::BeginTurn),
        Step::Act(true, Action::ReadOnlyCall),
    ];
    let many_cuts = |after| {
        let seeds = 0..64;
        seeds
            .map(|seed| kill(after, Some(Survival::Random(seed))))
            .collect()
    };
    let start = || Rig::new(Traits::default(), flushes.clone()).after(&steps);
    sweep(&start, Action::Append, &many_cuts, &|_| Vec::new()).map(drop)
}

fn probes() -> Vec<Probe> {
    let edited = half_an_undo(Some(write("a", 8)));
    let mut probes: Vec<Probe> = vec![Box::new(move |flushes| {
        Rig::new(Traits::default(), flushes.clone())
            .after(&edited)
            .map(drop)
    })];
    for traits in both_disks() {
        probes.push(Box::new(move |flushes| lose_a_repository(traits, flushes)));
        for (_, steps, action) in stories() {
            probes.push(Box::new(move |flushes| {
                sweep(
                    &|| Rig::new(traits, flushes.clone()).after(&steps),
                    action,
                    &kills,
                    &|_| Vec::new(),
                )
                .map(drop)
            }));
        }
    }
    probes.push(Box::new(sweep_foreign_tail));
    probes.push(Box::new(sweep_repairs));
    probes.push(Box::new(sweep_purges));
    probes
}

#[test]
fn every_flush_is_missed_when_it_is_dropped() {
    let mut reached = BTreeSet::new();
    let mut missed = BTreeSet::new();
    for probe in probes() {
        let flushes = Arc::default();
        probe(&flushes).unwrap();
        for site in std::mem::take(&mut locked(&flushes).seen) {
            reached.insert(site);
            let without = || {
                Arc::new(Mutex::new(Flushes {
                    dropped: Some(site),
                    ..Flushes::default()
                }))
            };
            if let Some(Err(objection)) = (!missed.contains(site)).then(|| probe(&without())) {
                println!("without {site}: {objection:.200}");
                missed.insert(site);
            }
        }
    }
    assert_eq!(
        reached
            .difference(&missed)
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [""; 0],
        "nothing misses these"
    );
    assert!(reached.len() >= 23, "the probes reach only {reached:#?}");
}
