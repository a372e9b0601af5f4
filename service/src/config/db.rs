//! The `--db` flag.

use super::Config;
use crate::store::Location;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct DbFlag {
    /// The SQLite file, or postgres://USER@HOST/DATABASE [default: cablewatch.db]
    #[arg(long, value_name = "FILE|URL")]
    pub db: Option<Location>,
}

impl DbFlag {
    pub fn apply(self, config: &mut Config) {
        if let Some(db) = self.db {
            config.store.db = db;
        }
    }
}
