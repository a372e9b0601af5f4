//! Servers behind PgBouncer in session mode.

use super::*;
use crate::postgres::{Postgres, psql};

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn shards_get_their_planner_settings_whatever_a_pooler_does_with_options() {
    let server = Postgres::start();
    let (strict, lax) = (server.pooler(""), server.pooler("ignore_startup_parameters = options"));
    let [main, refusing, ignoring, direct] = [(); 4].map(|()| server.create_database());
    let tenant = format!(
        "CREATE ROLE tenant LOGIN PASSWORD '{PASSWORD}'; CREATE SCHEMA cablewatch AUTHORIZATION tenant"
    );
    psql(&ignoring, &tenant);
    let ignoring = ignoring.replace("//postgres:", "//tenant:");
    let via = |port, url: &str| url.replace(&format!(":{}/", server.port()), &format!(":{port}/"));
    let (main, one, two) =
        (via(strict.port, &main), via(strict.port, &refusing), via(lax.port, &ignoring));
    succeed(&mut cablewatch(&["db", "init", "--db", &main, "--shard", &one, &two, &direct]));
    fill(&main, &ids(100));
    assert_eq!(succeed(&mut export(&main)).lines().count(), 100);

    let sql = "SELECT srvoptions::text LIKE '%enable_material=off%' FROM pg_foreign_server
               ORDER BY srvname";
    assert_eq!(psql(&main, sql), "f\nf\nt");
    let defaults = [refusing, ignoring, direct].map(|url| psql(&url, "SHOW enable_material"));
    assert_eq!(defaults, ["off", "off", "on"]);
    let with_options = format!("{main}?options=-cjit=off");
    assert_refused(&mut export(&with_options), "unsupported startup parameter");
}
