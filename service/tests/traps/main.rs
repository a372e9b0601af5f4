//! Traps and informs, from the socket of the real program to its store and its API.

mod net_snmp;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod watch;

use support::{postgres, process, wait, world};

/// Runs each of these functions, which take a database's location, on both back ends.
macro_rules! on_both_back_ends {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(folder.path().join("events.db").to_str().unwrap());
            })+
        }

        mod postgresql {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                let server = crate::postgres::Postgres::shared();
                super::$test(&server.create_database());
            })+
        }
    };
}
use on_both_back_ends;
