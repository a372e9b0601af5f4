//! Names and indexes agree with net-snmp's, on the MIBs that Debian ships with it.

use std::collections::{BTreeMap, BTreeSet};

use cablewatch::OidBuf;
use cablewatch_service::profile::{Profile, SectionKind};

use crate::{
    snmpd::{Snmpd, net_snmp},
    support::{Folder, run},
};

const DEBIAN: &str = "/usr/share/snmp/mibs";
/// Debian leaves out the IETF's modules. Most string indexes need this one type from them.
const FRAMEWORK: &str = r#"SNMP-FRAMEWORK-MIB DEFINITIONS ::= BEGIN
IMPORTS TEXTUAL-CONVENTION FROM SNMPv2-TC;
SnmpAdminString ::= TEXTUAL-CONVENTION
    DISPLAY-HINT "255t" STATUS current DESCRIPTION "Text." SYNTAX OCTET STRING (SIZE (0..255))
END
"#;

/// A folder whose `base` has the modules that Debian's import.
fn folder() -> Folder {
    let folder = Folder::new();
    let built_in = mib_rs::Loader::new().modules(["SNMPv2-SMI"]).load().unwrap();
    for module in built_in.modules() {
        folder.write(&format!("base/{}", module.name()), module.source().unwrap().bytes());
    }
    folder.write("base/SNMP-FRAMEWORK-MIB", FRAMEWORK);
    folder
}

fn snmptranslate(folder: &Folder, arguments: impl IntoIterator<Item: AsRef<str>>) -> String {
    let home = folder.program("snmptranslate").get_current_dir().unwrap().to_owned();
    let mut command = net_snmp("snmptranslate", &home);
    command.current_dir(home).args(["-M", &format!("base:{DEBIAN}"), "-m", "ALL"]);
    run(command.args(arguments.into_iter().map(|it| it.as_ref().to_owned()))).exits(0).out
}

fn cablewatch(folder: &Folder, arguments: &str) -> String {
    folder.run(&format!("{arguments} --mibs base --mibs {DEBIAN}")).exits(0).out
}

/// The names below `enterprises` in lines of a name and an OID.
fn names(listing: &str) -> BTreeSet<(String, OidBuf)> {
    let lines = listing.replace('"', "").replace('-', "_");
    let pairs = lines.lines().filter_map(|line| line.split_once(char::is_whitespace));
    let pairs = pairs.filter(|(_, oid)| oid.trim().starts_with("1.3.6.1.4.1."));
    pairs.map(|(name, oid)| (name.to_owned(), oid.trim().parse().unwrap())).collect()
}

#[test]
#[ignore = "needs net-snmp"]
fn every_name_has_the_same_oid() {
    let folder = folder();
    let listing = cablewatch(&folder, "profile --list ::");
    let bare = listing.lines().map(|line| format!("{}\n", line.split_once("::").unwrap().1));
    let (ours, theirs) =
        (names(&bare.collect::<String>()), names(&snmptranslate(&folder, ["-Tz"])));
    assert!(ours.len() > 350, "only {} names", ours.len());
    assert_eq!(ours.difference(&theirs).next(), None);
    // We leave out only what cannot be polled.
    for (name, oid) in theirs.difference(&ours) {
        let definition = snmptranslate(&folder, ["-Td", &format!(".{oid}")]);
        // type_23 is net-snmp's word for NOTIFICATION-GROUP.
        let kinds = ["type_23", "NOTIFICATION-TYPE", "TRAP-TYPE", "-GROUP", "MODULE-COMPLIANCE"];
        assert!(kinds.iter().any(|it| definition.contains(it)), "{name} is missing: {definition}");
    }
}

#[test]
#[ignore = "needs net-snmp"]
fn every_table_has_the_same_index() {
    let folder = folder();
    let profile = Profile::from_toml(&cablewatch(&folder, "profile netSnmp ucdavis")).unwrap();
    let tables = profile.sections.iter().filter(|it| it.kind == SectionKind::Table);
    let mut indexes = BTreeMap::new();
    for table in tables {
        let column = table.objects[0].oid.to_string();
        let row = format!(".{}", column.rsplit_once('.').unwrap().0);
        let clause = |row: &str, keyword: &str| {
            let definition = snmptranslate(&folder, ["-Td", row]);
            let line = definition.lines().find_map(|line| line.trim().strip_prefix(keyword))?;
            Some(line.replace("IMPLIED", "").replace(['{', '}', ' ', '\t'], ""))
        };
        let oid = |name: String| snmptranslate(&folder, ["-IR", "-On", &name]).trim().to_owned();
        let row = clause(&row, "AUGMENTS\t").map_or(row, oid);
        let ours = Vec::from_iter(table.index.iter().map(|part| part.name.as_str())).join(",");
        indexes.insert(table.name.as_str(), (ours, clause(&row, "INDEX\t").unwrap()));
    }
    // This index has objects from a missing module, so its encoding is not known.
    assert_eq!(indexes.remove("nsVacmAccessTable").unwrap().0, "");
    assert!(indexes.len() >= 20, "only {indexes:?}");
    indexes.iter().for_each(|(table, (ours, theirs))| assert_eq!(ours, theirs, "{table}"));
}

#[test]
#[ignore = "needs net-snmp"]
fn the_rows_of_a_live_agent_have_the_same_names() {
    let folder = folder();
    let snmpd = Snmpd::start("rocommunity public 127.0.0.1\nextend greeting /bin/echo hello");
    let poll = |flags: &str| cablewatch(&folder, &format!("poll {} {flags}", snmpd.address()));
    assert!(poll("--walk laTable").contains("\nlaErrorFlag.3 = INTEGER: noError(0)\n"));

    let walks = "--walk laTable --walk memory --walk nsExtendObjects --walk nsLoggingTable";
    // net-snmp leaves out an IMPLIED string that is empty, and puts any other in single quotes.
    let text = poll(walks).replace(".\"\" = ", " = ");
    let ours = Vec::from_iter(text.lines().map(|line| line.split_once(" = ").unwrap().0));
    assert!(ours.contains(&"nsExtendOutLine.\"greeting\".1"), "{text}");
    let csv = poll(&format!("{walks} --output csv"));
    let oids = csv.lines().skip(1).map(|row| format!(".{}", row.split(',').nth(5).unwrap()));
    let theirs = snmptranslate(&folder, ["-Os".into()].into_iter().chain(oids)).replace('\'', "\"");
    // It also gives an enumerated part of an index its label, where we keep the number.
    let theirs = theirs.replace(".debug.", ".7.");
    assert_eq!(ours, Vec::from_iter(theirs.lines().filter(|line| !line.is_empty())));
}
