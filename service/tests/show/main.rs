//! `show` over HTTP on loopback, on databases that a real writer has filled.

/// Makes two tests of each function that takes an empty [`world::World`]: one on each back end.
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                super::$test(crate::world::World::empty());
            }
        )*}

        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                let server = crate::postgres::Postgres::shared();
                super::$test(crate::world::World::at(&server.create_database()));
            }
        )*}
    };
}

mod consumers;
#[path = "../../../tests/support/damage.rs"]
mod damage;
mod events;
mod expansion;
mod fleet;
mod graphql;
mod lifecycle;
mod limits;
mod lookups;
mod modems;
mod paging;
mod plant;
mod plant_history;
mod rankings;
mod records;
mod reload;
mod request_property;
mod scope;
mod scrape;
mod scrape_options;
mod shards;
mod stream;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod world;

use support::{client, postgres, wait};
