//! The command line: one module for each command.

mod check;
pub mod poll;
mod progress;
pub mod sim;

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
    process::ExitCode,
};

use anyhow::Result;
use clap::{Parser, Subcommand};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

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
    /// Poll devices once, and print their values
    Poll(poll::Flags),
    /// Run simulated devices on loopback, and print their inventory
    Sim(sim::Flags),
    /// Validate the settings and files, and predict the load; nothing is sent
    Check(check::Flags),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .init();
    let result = match command {
        Command::Poll(flags) => poll::run(flags),
        Command::Sim(flags) => sim::run(flags),
        Command::Check(flags) => check::run(flags),
    };
    result.unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return PIPE_CLOSED.into();
        }
        // With standard error gone too, the exit code is all that is left to say it with.
        let _ = writeln!(io::stderr(), "error: {error:#}");
        FAILED.into()
    })
}

/// Standard output without the standard library's search for line ends.
fn raw_stdout() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// Runs a command on this thread, and does not wait for lookups that it leaves behind.
fn on_one_thread<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    finish(Builder::new_current_thread().enable_all().build()?, command)
}

fn finish<T>(runtime: Runtime, command: impl Future<Output = T>) -> T {
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Catches SIGTERM and SIGINT from now on. The result ends at the first of them.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
