//! The harness can fail: without any one flush, the oracle objects.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::sweeps::KILLED;
use crate::crash::history::{Action, Injection, Step};
use crate::crash::rig::Rig;
use crate::crash::setup::Checked;
use crate::crash::tests::damage::sweep_repairs;
use crate::crash::tests::hard_links::rescue_an_edit;
use crate::crash::tests::last_instant::cut_power_after_a_save;
use crate::crash::tests::protect::lose_a_repository;
use crate::crash::tests::purge::sweep_purges;
use crate::crash::tests::stories::{Story, act, half_an_undo, kill, stories, write};
use crate::crash::tests::sweep::{both_disks, kills, sweep};
use crate::disk::locked;
use crate::disk::sim::{FlushSite, Flushes, Survival, Traits};

/// Runs some crashes on a disk that keeps count of its flushes, and gives the oracle's answer.
type Probe = Box<dyn Fn(&Arc<Mutex<Flushes>>) -> Checked + Send + Sync>;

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
    let start = Rig::new(Traits::default(), flushes.clone());
    sweep(&start, &steps, Action::Append, &many_cuts, &|_| Vec::new()).map(drop)
}

/// Sweeps one story with these injections.
fn sweep_story(traits: Traits, story: Story, injections: fn(u32) -> Vec<Injection>) -> Probe {
    let (_, steps, action) = story;
    Box::new(move |flushes| {
        let start = Rig::new(traits, flushes.clone());
        sweep(&start, &steps, action, &injections, &|_| Vec::new()).map(drop)
    })
}

/// The probes that take little time. Most flushes are missed by a power cut at a story's very end.
fn short_probes() -> Vec<Probe> {
    let edited = half_an_undo(Some(write("a", 8)));
    let mut probes: Vec<Probe> = vec![Box::new(move |flushes| {
        Rig::new(Traits::default(), flushes.clone())
            .after(&edited)
            .map(drop)
    })];
    for traits in both_disks() {
        probes.push(Box::new(move |flushes| lose_a_repository(traits, flushes)));
        let cut_at_the_end = |story| sweep_story(traits, story, |_| kills(u32::MAX));
        probes.extend(stories().into_iter().map(cut_at_the_end));
    }
    probes.push(Box::new(rescue_an_edit));
    probes.push(Box::new(cut_power_after_a_save));
    probes.push(Box::new(sweep_repairs));
    probes.push(Box::new(sweep_purges));
    probes.push(Box::new(sweep_foreign_tail));
    probes
}

/// Every probe, the shorter ones first, with the flushes that it reaches. Each has passed with no
/// flush dropped.
fn passing_probes() -> Vec<(Probe, BTreeSet<FlushSite>)> {
    let run = |probe: Probe| {
        let flushes = Arc::default();
        probe(&flushes).unwrap();
        let reached = locked(&flushes).seen.clone();
        (probe, reached)
    };
    let mut probes: Vec<_> = short_probes().into_par_iter().map(run).collect();
    let mut sweeps: Vec<_> = KILLED.iter().collect();
    sweeps.sort_by_key(|swept| swept.tally.crashes);
    for swept in sweeps {
        let probe = sweep_story(swept.traits, swept.story.clone(), kills);
        probes.push((probe, locked(&swept.flushes).seen.clone()));
    }
    probes
}

#[test]
fn every_flush_is_missed_when_it_is_dropped() {
    let probes = passing_probes();
    let reached: BTreeSet<FlushSite> = probes
        .iter()
        .flat_map(|(_, sites)| sites)
        .copied()
        .collect();
    let is_missed = |site: FlushSite| {
        let without_it = Arc::new(Mutex::new(Flushes {
            dropped: Some(site),
            ..Flushes::default()
        }));
        let mut reaching = probes.iter().filter(|(_, sites)| sites.contains(site));
        let objection = reaching.find_map(|(probe, _)| probe(&without_it).err());
        objection
            .inspect(|objection| println!("without {site}: {objection:.200}"))
            .is_some()
    };
    let needless = reached.par_iter().filter(|site| !is_missed(site));
    let needless: Vec<_> = needless.map(ToString::to_string).collect();
    assert_eq!(needless, [""; 0], "nothing misses these");
    assert!(reached.len() >= 23, "the probes reach only {reached:#?}");
}
