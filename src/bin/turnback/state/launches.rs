//! Which call launched each job, for an agent whose notices name only the job.

use std::collections::BTreeMap;
use std::path::Path;

use super::file;

const FILE: &str = "launches";

/// The id of the call, by the agent's id for the job.
fn read(store: &Path) -> BTreeMap<String, String> {
    file::read_json(&store.join(FILE)).unwrap_or_default()
}

/// Notes a launch. If that fails, the job's notice only reaches the model as any other does.
pub fn note(store: &Path, job: &str, call: &str) {
    let mut launches = read(store);
    launches.insert(job.into(), call.into());
    let _ = file::write(&store.join(FILE), serde_json::json!(launches).to_string());
}

/// The calls that launched these jobs. It is empty unless all are known.
pub fn calls_of(store: &Path, jobs: &[String]) -> Vec<String> {
    let launches = read(store);
    let calls = jobs.iter().map(|job| launches.get(job).cloned());
    calls.collect::<Option<_>>().unwrap_or_default()
}
