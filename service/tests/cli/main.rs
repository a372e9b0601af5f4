//! The `cablewatch` binary, run as a user runs it. `-- --ignored` adds comparisons with net-snmp.

mod agents;
mod completions;
mod formats;
mod limits;
mod mibs;
mod net_snmp;
mod net_snmp_habits;
mod outcomes;
mod pipes;
mod settings;
#[path = "../../../tests/interop/snmpd.rs"]
mod snmpd;
mod snmptranslate;
mod support;
mod users;
