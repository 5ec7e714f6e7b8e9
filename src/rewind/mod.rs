//! Undo, redo, revert and restore.

pub mod beyond_choices;
pub mod beyond_plan;
pub mod bring_back;
pub mod choices;
pub mod databases;
pub mod git_plan;
pub mod git_write;
pub mod operation;
pub mod other_sessions;
pub mod outcome;
pub mod perform;
pub mod planning;
pub mod revert;
pub mod schedule;
pub mod settle;
pub mod undo;
