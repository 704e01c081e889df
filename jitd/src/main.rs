//! The `jitd` command: the daemon, the tools that ask it what the host's JITs are doing, and the
//! tools that track down a wrong result.
//!
//! Each subcommand starts in [`commands`]. `serve` and `run` host the [`daemon`], which keeps
//! profiles in the [`store`]. Most others ask a daemon through the [`client`], and show the answer
//! as a [`report`]. `jitd profile` samples with [`profile`], `jitd bisect` searches with
//! [`bisect`], and `jitd compile` shows a dumped unit with [`replay`].

#![deny(unsafe_code)]

mod bisect;
mod client;
mod commands;
mod config;
mod daemon;
mod logging;
mod output;
mod pids;
mod profile;
mod replay;
mod report;
mod rlimits;
mod scratch;
mod source;
mod store;
mod table;
mod x86_64;

use clap::{CommandFactory, Parser};
use commands::{code, compile, deopts, manual, run, serve, set, top};
use std::io::{self, Write};
use std::process::ExitCode;

/// Shows what the JITs on this host are doing.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the daemon, which collects from agents and serves Prometheus metrics
    Serve(serve::Arguments),
    /// Run a command under a private daemon, then report on it and its children
    Run(run::Arguments),
    /// Watch where processes spend their time, and what their JITs cost
    Top(top::Arguments),
    /// Say what costs time and what to change, and where code falls back to the interpreter
    Deopts(deopts::Arguments),
    /// Sample the stacks of a process or a service, or compare two profiles
    Profile(commands::profile::Arguments),
    /// Show the machine code of a function in a running process
    Code(code::Arguments),
    /// Switch the JIT, its perf map or its log in a process or a service
    Set(set::Arguments),
    /// List, export, import or clear the profiles that processes start warm from
    Store(commands::store::Arguments),
    /// Find the function and the pass that change a command's output
    Bisect(commands::bisect::Arguments),
    /// Compile a dumped unit again, and show its IR, times and machine code
    Compile(compile::Arguments),
    /// Print the script that completes this command in a shell
    Completions(manual::Completions),
    /// Write this command's man pages
    Manual(manual::Pages),
    #[command(name = profile::events::PROBE, hide = true)]
    Probe,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(arguments) => serve::main(arguments),
        Command::Run(arguments) => run::main(arguments),
        Command::Top(arguments) => top::main(arguments),
        Command::Deopts(arguments) => deopts::main(arguments),
        Command::Profile(arguments) => commands::profile::main(arguments),
        Command::Code(arguments) => code::main(arguments),
        Command::Probe => Ok(profile::events::probe()),
        Command::Set(arguments) => set::main(arguments),
        Command::Store(arguments) => commands::store::main(arguments),
        Command::Bisect(arguments) => commands::bisect::main(arguments),
        Command::Compile(arguments) => compile::main(arguments),
        Command::Completions(shell) => manual::print_completions(Command::command(), shell),
        Command::Manual(pages) => manual::write_pages(Command::command(), pages),
    };
    outcome.unwrap_or_else(|error| {
        for line in format!("jitd: {error:#}").lines() {
            _ = writeln!(io::stderr(), "{}", jitd_proto::printable(line));
        }
        ExitCode::FAILURE
    })
}
