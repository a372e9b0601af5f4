//! The command line: one module for each command.

mod absent;
mod check;
mod completions;
mod db;
mod demo;
mod discover;
mod export;
mod log;
mod poll;
mod process;
mod profile;
mod progress;
mod show;
mod sim;
mod status;
mod watch;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use self::log::Log;
use crate::support::{build_info, essential};

/// A usage or input error, or any other reason why a command could not do its work.
const FAILED: u8 = 2;
/// What a shell reports for a program that SIGPIPE ended.
const PIPE_CLOSED: u8 = 141;

/// Polls SNMP devices by the million, and serves what it finds.
#[derive(Debug, Parser)]
#[command(name = "cablewatch", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run a simulated fleet, watch and show in one process
    Demo(demo::Flags),
    /// Poll devices once, and print their values
    Poll(poll::Flags),
    /// Poll a fleet on a schedule, and keep the results in a database
    Watch(watch::Flags),
    /// Serve the database as GraphQL and Prometheus text; never polls
    Show(show::Flags),
    /// Print the database's devices or their history
    Export(export::Flags),
    /// Run simulated devices on loopback, and print their inventory
    Sim(sim::Flags),
    /// Validate the files and the flags that watch would take, and predict the load; nothing is
    /// sent
    Check(check::Flags),
    /// Walk the configured CMTSes, and print their modems as an inventory; nothing is sent to
    /// modems
    Discover(discover::Flags),
    /// Print a profile for objects, tables or MIB modules, or list the known names
    Profile(profile::Flags),
    /// List the watchers, their partitions and the fleet's freshness, or say why a device is stale
    Status(status::Flags),
    /// Set up PostgreSQL and its shards, or copy a database into it
    Db(db::Flags),
    /// Print a script that completes commands and flags in your shell
    Completions(completions::Flags),
}

pub fn main() -> ExitCode {
    let command = Cli::try_parse().unwrap_or_else(|error| without_password(error).exit()).command;
    let mut log = match command {
        Command::Watch(_) | Command::Show(_) | Command::Demo(_) => {
            let log = Log::queued();
            tracing::info!("starting cablewatch {}", build_info::VERSION);
            log
        }
        _ => Log::direct(),
    };
    let result = match command {
        Command::Poll(flags) => poll::run(flags),
        Command::Demo(flags) => demo::run(flags),
        Command::Watch(flags) => watch::run(flags),
        Command::Show(flags) => show::run(flags),
        Command::Export(flags) => export::run(flags),
        Command::Sim(flags) => sim::run(flags),
        Command::Check(flags) => check::run(flags),
        Command::Discover(flags) => discover::run(flags),
        Command::Profile(flags) => profile::run(flags),
        Command::Status(flags) => status::run(flags),
        Command::Db(flags) => db::run(flags),
        Command::Completions(flags) => completions::run(flags, Cli::command()),
    };
    // If an essential thread has panicked, report that: it is the cause of any other failure.
    essential::check().and(result).unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return PIPE_CLOSED.into();
        }
        log.error(&error);
        FAILED.into()
    })
}

/// Removes the password from a database URL that clap's error quotes as a misplaced argument.
fn without_password(mut error: clap::Error) -> clap::Error {
    use clap::error::{ContextKind, ContextValue};
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && text.starts_with("postgres")
        {
            let shown = crate::store::Location::from(text).to_string();
            error.insert(kind, ContextValue::String(shown));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
