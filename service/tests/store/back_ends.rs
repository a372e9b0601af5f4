//! Running one test on SQLite, on PostgreSQL, and on a coordinator with two shards.

use std::{cell::Cell, path::Path, sync::Arc};

use cablewatch_service::store::{self, Location, Settings};
use tempfile::TempDir;

use crate::postgres::Postgres;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackEnd {
    Sqlite,
    Postgres,
    Shards,
}

thread_local! {
    /// Where [`scratch`] puts this test's databases.
    pub static BACK_END: Cell<BackEnd> = const { Cell::new(BackEnd::Sqlite) };
}

/// Makes three tests of each of these functions.
macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {
        $crate::back_ends::on_every_back_end!(@ sqlite Sqlite [test] $($test)*);
        $crate::back_ends::on_every_back_end!(@ postgres Postgres [test, ignore = "needs PostgreSQL"] $($test)*);
        $crate::back_ends::on_every_back_end!(@ shards Shards [test, ignore = "needs PostgreSQL"] $($test)*);
    };
    (@ $module:ident $back_end:ident $attributes:tt $($test:ident)*) => {
        mod $module {
            $($crate::back_ends::on_every_back_end!(@@ $back_end $attributes $test);)*
        }
    };
    (@@ $back_end:ident [$($attribute:meta),*] $test:ident) => {
        $(#[$attribute])*
        fn $test() {
            $crate::back_ends::BACK_END.set($crate::back_ends::BackEnd::$back_end);
            super::$test();
        }
    };
}

pub(crate) use on_every_back_end;

/// What keeps a test's database in being.
pub struct Scratch {
    folder: TempDir,
    _server: Option<Arc<Postgres>>,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The settings of a database that has no devices, and unless it has shards no schema either.
pub fn scratch() -> (Scratch, Settings) {
    let folder = tempfile::tempdir().unwrap();
    let server = (BACK_END.get() != BackEnd::Sqlite).then(Postgres::shared);
    let db = server.as_ref().map_or_else(
        || Location::from(folder.path().join("a b?%.db")),
        |server| server.create_database().into(),
    );
    if let (Some(server), BackEnd::Shards) = (&server, BACK_END.get()) {
        store::init(&db, &[(); 2].map(|()| server.create_database().into())).unwrap();
    }
    (Scratch { folder, _server: server }, Settings::at(db))
}
