//! Recording turns and calls.

pub mod agent;
pub mod baseline;
pub mod call;
pub mod capture;
pub mod describe;
pub mod expiry;
pub mod first_snapshot;
pub mod format1;
pub mod git_record;
pub mod jobs;
pub mod late_result;
pub mod notices;
pub mod probes;
pub mod targets;
pub mod turn;
pub mod workspace;
pub mod write_evidence;
