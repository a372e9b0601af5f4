//! The `--db` flag.

use std::path::PathBuf;

use super::Config;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct DbFlag {
    /// The SQLite file [default: cablewatch.db]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
}

impl DbFlag {
    pub fn apply(self, config: &mut Config) {
        if let Some(db) = self.db {
            config.store.db = db;
        }
    }
}
