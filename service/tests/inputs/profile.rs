use std::{fs, time::Duration};

use cablewatch::{OidBuf, Value};
use cablewatch_service::profile::{Access, Catalogue, Object, Profile};

use crate::shown;

pub const CUSTOM: &str = r#"
include = ["system", "docsis-modem"]

[[scalars]]
name = "load"
every = "15m"
objects = [
  { name = "load1", oid = "1.3.6.1.4.1.2021.10.1.5", instance = "1", scale = 0.01 },
  { name = "load5", oid = "1.3.6.1.4.1.2021.10.1.5", instance = "2", scale = 0.01 },
  { name = "fan", oid = ".1.3.6.1.4.1.32473.1.0", enum = { -1 = "absent", 1 = "on" } },
  { name = "sysName", help = "Où \"ça\"" },
  "ifDescr.3",
]

[[table]]
name = "peers"
index = [{ name = "peer", type = "ipv4" }, { name = "role", type = "implied-string" }]
objects = [{ name = "peerAge", oid = "1.3.6.1.4.1.32473.2.1.1", scale = 60, unit = "s" }]

[[subtree]]
name = "vendor"
oid = "1.3.6.1.4.1.32473.9"
"#;

fn requests(profile: &Profile) -> Vec<String> {
    shown(profile.objects().map(|object| match &object.access {
        Access::Get(name) => format!("get {name}"),
        Access::Column => format!("walk {}", object.oid),
        Access::Subtree => format!("tree {}", object.oid),
    }))
}

fn built_in(name: &str) -> &'static Object {
    &Catalogue::built_in().by_name(name).unwrap().object
}

/// The name, then the decoded index in brackets or else the raw arcs.
fn describe(catalogue: &Catalogue, text: &str) -> Option<String> {
    let oid = catalogue.oid(text).unwrap();
    let found = catalogue.lookup(oid.as_oid())?;
    Some(match found.decode_index() {
        Some(values) => format!("{}[{}]", found.object.name, shown(values).join(",")),
        None => format!("{}.{}", found.object.name, shown(found.arcs).join(".")),
    })
}

#[test]
fn the_modem_profile_is_the_benchmark_workload() {
    let workload = include_str!("../../../tests/data/workload-modem.txt");
    assert_eq!(requests(&Profile::load("docsis-modem").unwrap()), shown(workload.lines()));
}

#[test]
fn profiles_survive_being_saved() {
    let long = format!("1.3{}", ".4000000000".repeat(30));
    let gets = ["ifDescr.3", "ifDescr.4", "1.3.9.0", "1.3.9", "sysName.1", &long];
    let ad_hoc = Profile::ad_hoc(&gets, &["ifType", "ifXTable", "1.3.7"]).unwrap();
    let built_in = Profile::built_in_names().map(|name| Profile::load(name).unwrap());
    for profile in built_in.chain([ad_hoc, Profile::from_toml(CUSTOM).unwrap()]) {
        assert_eq!(Profile::from_toml(&profile.to_toml()).unwrap(), profile);
    }
}

#[test]
fn a_file_extends_and_overrides_the_built_ins() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("edge.toml");
    let utf16 = CUSTOM.replace('\n', "\r\n");
    fs::write(&path, utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let profile = Profile::load(&path).unwrap();
    assert_eq!(profile.name, "edge");
    assert_eq!(profile.sections[0].every, Some(Duration::from_secs(900)));
    let sections = shown(profile.sections.iter().map(|section| &section.name)).join(" ");
    assert_eq!(sections, "load system peers downstream signalQuality upstream vendor");
    assert_eq!(requests(&profile)[2], "get 1.3.6.1.4.1.32473.1.0");

    let catalogue = Catalogue::with_profiles([&profile]);
    let object = |name| &catalogue.by_name(name).unwrap().object;
    assert_eq!(object("sysName").help.as_deref(), Some("Où \"ça\""));
    assert_eq!(object("fan").label(Value::Integer(-1)), Some("absent"));
    assert_eq!(object("peerAge").number(Value::Gauge32(2)), Some(120.0));
    assert_eq!(describe(&catalogue, "1.3.6.1.4.1.2021.10.1.5.2").unwrap(), "load5.2");
    assert_eq!(describe(&catalogue, "1.3.6.1.4.1.2021.10.1.5.3"), None);
    assert_eq!(describe(&catalogue, "ifDescr.3").unwrap(), "ifDescr[3]");
    assert_eq!(describe(&catalogue, "peerAge.10.0.0.1.104.105").unwrap(), "peerAge[10.0.0.1,hi]");
}

#[test]
fn an_index_is_decoded_only_if_all_of_it_is_used() {
    let describe = |text: &str| describe(Catalogue::built_in(), text).unwrap();
    let node = "docsIf3MdNodeStatusMdDsSgId";
    assert_eq!(describe(&format!("{node}.7.2.70.78.1")), format!("{node}[7,FN,1]"));
    assert_eq!(describe("docsIfCmtsCmPtr.0.0.94.0.83.1"), "docsIfCmtsCmPtr[00:00:5e:00:53:01]");
    for arcs in
        ["7.70.78.1", "7.2.70.78", "7.2.70.78.1.1", "7.1.256.1", "7.4294967295.1", "7.2.70.0.1"]
    {
        assert_eq!(describe(&format!("{node}.{arcs}")), format!("{node}.{arcs}"));
    }
}

#[test]
fn numbers_are_scaled_without_float_noise() {
    let snr = built_in("docsIfSigQSignalNoise");
    for tenths in -1000..1000 {
        assert_eq!(snr.number(Value::Integer(tenths)), format!("{tenths}e-1").parse().ok());
    }
    assert_eq!(built_in("sysUpTime").number(Value::TimeTicks(86400123)), Some(864001.23));
    assert_eq!(snr.number(Value::OctetString(b"34")), None);
}

#[test]
fn bytes_are_shown_by_declared_type() {
    let text = |name, bytes| {
        built_in(name).format.text(Value::OctetString(bytes)).map(|it| it.to_string())
    };
    assert_eq!(text("ifPhysAddress", b"ABCDEF").unwrap(), "41:42:43:44:45:46");
    assert_eq!(text("sysName", b"ABCDEF").unwrap(), "ABCDEF");
    assert_eq!(text("sysName", b"\xff\x01"), None);
    assert_eq!(text("docsIf3CmtsCmRegStatusIPv4Addr", b"ABCD").unwrap(), "65.66.67.68");
    assert_eq!(text("docsIf3UsChSetChList", b"AB").unwrap(), "4142");
    let time = b"\x07\xea\x01\x02\x03\x04\x05\x06-\x05\x00";
    assert_eq!(text("docsDevDateTime", time).unwrap(), "2026-01-02T03:04:05.6-05:00");
    assert_eq!(text("docsDevDateTime", &[0; 8]), None);
    let most = built_in("ifHCInOctets").format.text(Value::Counter64(u64::MAX)).unwrap();
    assert_eq!(most.to_string(), "18446744073709551615");
}

#[test]
fn arguments_are_merged() {
    let gets =
        ["sysDescr", "SNMPv2-MIB::sysDescr.0", ".1.3.6.1.2.1.1.1.0", "ifDescr.3", "ifName.1"];
    let walks = ["ifDescr", "ifAlias", "ifXTable", "iso.3.6.1.2.1.2.2.1.2", "sysName", "ifType.2"];
    let profile = Profile::ad_hoc(&gets, &walks).unwrap();
    let expected = "get 1.3.6.1.2.1.1.1.0, get 1.3.6.1.2.1.1.5.0, get 1.3.6.1.2.1.2.2.1.3.2, \
        walk 1.3.6.1.2.1.2.2.1.2, tree 1.3.6.1.2.1.31.1.1";
    assert_eq!(requests(&profile).join(", "), expected);
    assert_eq!(profile.sections.len(), 3);
}

#[test]
fn bad_arguments_get_advice() {
    let refusal = |get| Profile::ad_hoc(&[get], &[""; 0]).unwrap_err().to_string();
    assert_eq!(
        refusal("sysuptime.0"),
        "\"sysuptime\" is not a built-in name, and no --mibs folder is given; did you mean sysUpTime?"
    );
    assert!(refusal("ifDescr").contains("give an instance"));
    assert!(refusal("system").contains("walk it"));
    assert!(refusal("1.3.x").contains("not an OID"));
    assert!(Profile::load("docsis").unwrap_err().to_string().contains("docsis-modem"));
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (object, cause) in [
        (r#""ifDescr""#, "the name ifDescr is used twice"),
        (r#""ifDescrr""#, "did you mean ifDescr?"),
        (r#""sysName""#, "list it under [[scalars]]"),
        (r#""docsDevEvText""#, "indexed unlike"),
        (r#"{ name = "all", oid = "1.3.6.1.2.1.2" }"#, "all and ifDescr would fetch the same"),
        (r#"{ name = "rx-power", oid = "1.3.9" }"#, "cannot be a name"),
        (r#"{ name = "ifMtu", scael = 2 }"#, "unknown field `scael`"),
        (r#"{ name = "ifMtu", scale = nan }"#, "size of a scale"),
        (r#"{ name = "ifMtu", enum = { up = "1" } }"#, "not a whole number"),
    ] {
        let text = format!("[[table]]\nname = \"t\"\nobjects = [\n\"ifDescr\",\n{object},\n]");
        let error = Profile::from_toml(&text).unwrap_err().to_string();
        assert!(error.starts_with("profile, line 5: ") && error.contains(cause), "{error}");
    }
    assert!(Profile::from_toml("").unwrap_err().to_string().contains("nothing to poll"));
}

#[test]
fn an_unknown_key_is_repeated_with_its_control_characters_escaped() {
    let error = Profile::from_toml(r#""\u001b[2J\n" = 1"#).unwrap_err().to_string();
    assert!(error.starts_with(r"profile, line 1: unknown field `\u{1b}[2J\n`, "), "{error:?}");
}

#[test]
fn a_period_that_would_overflow_is_refused() {
    let every = |period: &str| {
        Profile::from_toml(&format!("[[subtree]]\nname = 'a'\noid = '1.3'\nevery = '{period}'"))
    };
    let in_small_parts = "99999999999y".repeat(5) + "84542046095y 19767615s 1000000000ns";
    for period in ["18446744073709551615s 1000000000ns", &in_small_parts, "101y"] {
        let error = every(period).unwrap_err().to_string();
        assert!(error.starts_with("profile, line 4: ") && error.contains("unit"), "{error}");
    }
    assert!(every("98years 11months 30days 9h 59m 59s 999ms 999us 999ns").is_ok());
}

#[test]
fn the_catalogue_agrees_with_the_mib_extract() {
    let table = include_str!("docsis-objects.tsv");
    assert_eq!(table.lines().skip(1).count(), 165);
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let [name, oid, syntax, scale, index, _] = cells[..] else { panic!("{row}") };
        let entry = Catalogue::built_in().by_name(name).expect(name);
        assert_eq!(entry.object.oid, oid.parse::<OidBuf>().unwrap());
        let parts = match entry.object.access {
            Access::Get(_) => "scalar (append .0)".to_owned(),
            _ => shown(entry.index.iter().map(|part| &part.name)).join(", "),
        };
        assert_eq!(parts, index, "{name}");
        let factor = match scale.split_once("raw/") {
            Some((_, rest)) => 1.0 / rest.split([' ', ',']).next().unwrap().parse::<f64>().unwrap(),
            None if scale.contains("raw*6.25/64") => 6.25 / 64.0,
            None => scale.strip_suffix(" ps").map_or(1.0, |it| it.parse().unwrap()),
        };
        assert_eq!(entry.object.number(Value::Integer(1)), Some(factor), "{name}");
        if let Some((_, labels)) = syntax.split_once("INTEGER {") {
            let ours = shown(entry.object.enums.iter().map(|(key, it)| format!("{it}({key})")));
            assert_eq!(ours.join(","), labels.replace([' ', '}'], ""), "{name}");
        }
    }
}
