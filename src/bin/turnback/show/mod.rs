//! Results as a person reads them.

pub mod choices;
pub mod history;
mod left;
pub mod lists;
mod lock_files;
pub mod machine;
pub mod names;
pub mod next_step;
pub mod outcome;
pub mod spelling;
pub mod status;
pub mod upkeep;
