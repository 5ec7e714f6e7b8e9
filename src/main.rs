//! The `turnback` command: thin fronts over one set of requests, built on the library's public interface.

mod cli;
mod hosts;
mod requests;
mod rpc;
mod web;

fn main() -> std::process::ExitCode {
    cli::main()
}
