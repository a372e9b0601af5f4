//! Damaged files, held to the properties that the fuzz targets check.

use std::fs;

use cablewatch_service::profile::{Catalogue, Profile};
use proptest::{prelude::*, sample::select};

use crate::{
    damage::{damaged, seeded},
    profile::CUSTOM,
    properties::{inventory, profile, record},
};

const INVENTORIES: [&str; 3] = [
    include_str!("../../samples/modems.csv"),
    "sep=;\r\nModems\r\n IP ;Site;Community\r\n# old\r\n010.0.1.0; \"Köln;\n\"\"A\"\"\";c\r\n[::1]:162\r\n",
    "CM.example # lab\n2001:db8::1\n10.0.0.1:1161",
];

const ARGUMENTS: &str = "sysName ifDescr.3 .1.3.9.0\nifType IF-MIB::ifXTable iso.3.7";

const MODULE: &str = include_str!("../../samples/mibs/EXAMPLE-AMPLIFIER-MIB.txt");

/// One section, whose counter grew by 200 in 20 s.
const RECORD: &[u8] = b"\0\0\x01a\0\xa0\x9c\x01\x89\x27\
    \x08\x01\0\x01\x2b\x07\x06\xc9\x01\x07\x01\0\x01\x2b\x05\x06\x01\0\xb9\x17";

fn any_of(texts: &[&str]) -> impl Strategy<Value = Vec<u8>> + use<> {
    select(Vec::from_iter(texts.iter().map(|text| text.as_bytes().to_vec())))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn an_inventory_is_read_alike_in_every_form_or_refused(file in damaged(any_of(&INVENTORIES))) {
        inventory::check(&file);
    }

    #[test]
    fn a_record_gives_sound_rates_or_none(body in damaged(Just(RECORD.to_vec()))) {
        record::check(&body);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_profile_survives_being_saved_or_is_refused(file in damaged(any_of(&[CUSTOM, ARGUMENTS]))) {
        profile::check(&file);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn what_is_left_of_a_mib_can_be_stored_and_printed(file in damaged(any_of(&[MODULE]))) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("module"), file).unwrap();
        let (known, _) = Catalogue::read_mibs(&[folder.path().into()]).unwrap();
        let walk = Profile::ad_hoc_with(&[""; 0], &["enterprises"], &known).unwrap();
        assert_eq!(Profile::from_toml(&walk.to_toml()).unwrap(), walk);
        Profile::from_toml(&known.template(&["enterprises"]).unwrap()).unwrap();
    }
}

#[test]
fn the_undamaged_record_has_its_rate() {
    assert_eq!(record::check(RECORD), 1);
}

#[test]
fn control_characters_in_a_modules_name_are_not_printed() {
    profile::check(b"\x1b::ifXTable");
    profile::check(b"name = 'a'\n[[table]]\nname = 'b'\nobjects = [\"\\u001b::ifXTable\"]");
}
