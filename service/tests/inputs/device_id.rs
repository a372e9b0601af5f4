use cablewatch_service::support::device_id::{DeviceId, DeviceIdError};

fn canonical(text: &str) -> String {
    let id: DeviceId = text.parse().unwrap();
    assert_eq!(id.to_string().parse().as_ref(), Ok(&id));
    id.to_string()
}

#[test]
fn every_notation_of_a_mac_is_one_id() {
    let notations = "00:00:5E:00:53:01,00-00-5e-00-53-01,0000.5e00.5301,00005E005301,0:0:5e:0:53:1,\
        00005e-005301,0000-5e00-5301,00 00 5E 00 53 01,0x00005e005301, 00.00.5e.00.53.01 ";
    for text in notations.split(',') {
        assert_eq!(canonical(text), "00:00:5e:00:53:01", "{text}");
    }
    assert_eq!(canonical("0001.0002.0003"), "00:01:00:02:00:03");
    assert_eq!(canonical("001122334455"), "00:11:22:33:44:55");
}

#[test]
fn packed_ids_lose_only_leading_zeros() {
    assert_eq!(canonical("999.000.09"), "999.0.9");
    assert_eq!(canonical("007"), "7");
}

#[test]
fn addresses_and_other_names_print_unchanged() {
    let names = "10.0.1.0 10.0.1 0 7.00 192.168.100.200 0.0.0.0 1.2.3.4.5.6 1-2-3-4-5-6 1000 \
        123456.789012 12345678901 1::2:3:4:5 00:00-5e:00:53:01 +0:00:5e:00:53:01 Köln-Süd-éééé \
        exactly-twenty-two-123 exactly-twenty-three-12";
    for text in names.split(' ').chain([&*"x".repeat(255)]) {
        assert_eq!(canonical(text), text);
    }
}

#[test]
fn names_sort_as_text_whatever_their_length() {
    assert!("a".repeat(40).parse::<DeviceId>().unwrap() < "b".parse().unwrap());
}

#[test]
fn unusable_names_are_refused() {
    assert_eq!(" ".parse::<DeviceId>(), Err(DeviceIdError::Empty));
    assert_eq!("x".repeat(256).parse::<DeviceId>(), Err(DeviceIdError::TooLong(256)));
    assert_eq!("a\x1b[2J".parse::<DeviceId>(), Err(DeviceIdError::Control));
}
