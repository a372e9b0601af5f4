//! DuckDB reads a Parquet export, and finds the same in it as in the CSV.

use std::{fs, process::Command};

use nix::sys::signal::Signal::SIGTERM;

use crate::world::World;

fn duckdb(world: &World, sql: &str) -> String {
    let mut command = Command::new("duckdb");
    command.args(["-csv", "-noheader", "-c", &format!("SET TimeZone = 'UTC'; {sql}")]);
    let output = command.current_dir(&world.folder).output().expect("duckdb on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn export(world: &World, flags: &str, name: &str) -> u64 {
    let file = fs::File::create(world.path(name)).unwrap();
    assert!(world.command(&format!("export {flags}")).stdout(file).status().unwrap().success());
    world.path(name).metadata().unwrap().len()
}

#[test]
#[ignore = "needs DuckDB"]
fn duckdb_agrees_with_the_csv_and_runs_the_guides_query() {
    let world = World::new(300);
    let inventory = world.inventory("cm", 0..300).replace(",group\n", ",node\n");
    // The last device never answers, and so has a row without values.
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    world.write("fleet.csv", &format!("{inventory}dead,{},,\n", silent.local_addr().unwrap()));
    world.configure("profile = 'docsis-modem'\nstore.history.step = '1s'");
    let mut watch = world.watch("--max-age 2s");
    // This is more than one row group.
    watch.reaches("cablewatch_store_history_points_total", 1600);
    watch.stop(SIGTERM);

    for flags in ["", "--history"] {
        let csv = export(&world, &format!("{flags} --output csv"), "history.csv");
        let parquet = export(&world, &format!("{flags} --output parquet"), "history.parquet");
        assert!(parquet * 10 <= csv, "{parquet} bytes of Parquet, and {csv} of CSV");
        let rows = fs::read_to_string(world.path("history.csv")).unwrap().lines().count() - 1;
        let compare = "
            CREATE TABLE p AS FROM 'history.parquet';
            CREATE TABLE c AS FROM p LIMIT 0;
            INSERT INTO c BY NAME FROM read_csv('history.csv', all_varchar = true);
            SELECT count(*), (SELECT count(*) FROM (FROM p EXCEPT ALL FROM c)) FROM p";
        assert_eq!(duckdb(&world, compare), format!("{rows},0"));
    }
    let types = "SELECT typeof(collected_at), typeof(number), typeof(counter), count(rate) > 0
                 FROM 'history.parquet' GROUP BY ALL";
    assert_eq!(duckdb(&world, types), "TIMESTAMP WITH TIME ZONE,DOUBLE,UBIGINT,true");

    let guide = include_str!("../../../docs/guide/consumers.md");
    let query = guide.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    let means = duckdb(&world, query);
    for node in ["even", "odd"] {
        let row = means.lines().find(|line| line.contains(node)).unwrap();
        let snr: f64 = row.rsplit(',').next().unwrap().parse().unwrap();
        assert!((25.0..50.0).contains(&snr), "{means}");
    }
}
