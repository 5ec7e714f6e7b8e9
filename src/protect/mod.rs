//! Protection: recording more than the default scope.

pub mod save;
pub mod scope;
