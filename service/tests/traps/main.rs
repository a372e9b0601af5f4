//! Traps and informs, from the socket of the real program to its store and its API.

#![allow(dead_code, reason = "the harness is shared with other tests")]

#[path = "../show/client.rs"]
mod client;
mod net_snmp;
#[path = "../support/postgres.rs"]
mod postgres;
#[path = "../service/process.rs"]
mod process;
mod site;
mod watch;
#[path = "../service/world.rs"]
mod world;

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
