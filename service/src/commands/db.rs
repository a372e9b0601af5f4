//! `cablewatch db`: sets up PostgreSQL, or copies an SQLite file into it.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;

use crate::{
    config::{ConfigFlag, DbFlag},
    store::{self, Copied, Location, Placement},
};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Debug, clap::Subcommand)]
enum Command {
    /// Create the schema in PostgreSQL, and print which server holds which partitions
    Init {
        #[command(flatten)]
        db: DbFlag,
        /// An empty database to take an equal share of the devices; --db becomes the coordinator
        #[arg(long, value_name = "URL", num_args = 1..)]
        shard: Vec<Location>,
        #[command(flatten)]
        config: ConfigFlag,
    },
    /// Copy an SQLite file, history included, into an empty PostgreSQL database
    Copy {
        /// The SQLite file, which is not changed
        #[arg(long, value_name = "FILE")]
        from: Location,
        /// The database, or its coordinator
        #[arg(long, value_name = "URL")]
        to: Location,
        #[command(flatten)]
        config: ConfigFlag,
    },
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    match flags.command {
        Command::Init { db, shard, config } => {
            let mut config = config.read()?;
            db.apply(&mut config);
            for Placement { partitions, db } in store::init(&config.store.db, &shard)? {
                writeln!(io::stdout(), "partitions {partitions} on {db}")?;
            }
        }
        Command::Copy { from, to, config } => {
            let from = store::Settings { db: from, ..config.read()?.store };
            for Copied { table, rows } in store::copy(&from, &to)? {
                writeln!(io::stdout(), "{rows:>12} rows of {table}")?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
