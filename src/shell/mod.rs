//! What a command line will do, as far as its text tells.
//!
//! [`Script::parse_as`] reads the text once (`script`). Each command in it loses its wrappers
//! (`command`) and finds its row in the one table (`programs`). The questions are methods of
//! [`Script`], in `effects`, `foresight`, `mentions`, `targets` and `test_run`. PowerShell is
//! first translated into bash (`powershell`). `file_text` gives a command the form in which it is logged.

mod arguments;
mod command;
mod conditions;
mod dialect;
mod effects;
mod expand;
mod file_text;
mod foresight;
mod literals;
mod makefile;
mod mentions;
mod powershell;
mod program;
mod programs;
mod script;
mod targets;
mod test_output;
mod test_run;
mod written_in_output;

pub use dialect::Dialect;
pub use expand::{Shell, literal};
pub use file_text::without_file_text;
pub use script::{Pipeline, Script, command_in};
pub use targets::{Extent, Target};
pub use test_output::verdict_of_output;
pub use test_run::TestRun;
pub use written_in_output::WrittenInOutput;
