//! The `turnback` command: thin fronts over the library's protocol.

mod agents;
mod answer;
mod cli;
mod client;
mod dialog;
mod error;
mod helper;
mod serve;
mod show;
mod state;
mod terminal;
mod web;

fn main() -> std::process::ExitCode {
    turnback::for_command::assume_no_posix_locks();
    cli::main()
}
