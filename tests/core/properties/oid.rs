//! Any bytes as a packed OID, and as the text or the BER of an SNMP name, against plain parsers.

use std::hash::{BuildHasher, RandomState};

use cablewatch::{
    Oid, OidBuf, PackedOid,
    oid::{MAX_ARCS, OidText},
};

use super::message::assert_printable;

pub fn check(bytes: &[u8]) {
    check_packed(bytes);
    check_text(bytes);
    check_ber(bytes);

    // Two inputs that start alike, to be compared.
    let [cut, shared, rest @ ..] = bytes else { return };
    let (a, tail) = rest.split_at(usize::from(*cut) % (rest.len() + 1));
    let b = &[&a[..usize::from(*shared) % (a.len() + 1)], tail].concat();
    if let (Some(a), Some(b)) = (check_packed(a), check_packed(b)) {
        assert_eq!((a.0.cmp(&b.0), a.0 == b.0), (a.1.cmp(&b.1), a.1 == b.1));
    }
    if let (Some(a), Some(b)) = (check_ber(a), check_ber(b)) {
        assert_eq!((a.0.cmp(&b.0), a.0 == b.0), (a.1.cmp(&b.1), a.1 == b.1));
        assert_eq!(b.0.starts_with(a.0), b.1.starts_with(&a.1));
        let index = b.0.strip_prefix(a.0).map(Vec::from_iter);
        assert_eq!(index.as_deref(), b.1.strip_prefix(&a.1[..]));
    }
}

fn check_packed(text: &[u8]) -> Option<(PackedOid, Vec<u32>)> {
    let expected = numbers(text).filter(|it| it.len() <= 5 && it.iter().all(|&it| it < 1000));
    let id = PackedOid::parse(text).map_err(assert_printable).ok();
    let packed = |it: &Vec<u32>| it.iter().rfold(0, |packed, &it| packed * 1000 + u64::from(it));
    assert_eq!(id.map(PackedOid::get), expected.as_ref().map(packed));

    let (id, mut sections) = id.zip(expected)?;
    sections.resize(5, 0);
    assert_eq!(id.text().as_str(), dotted(&sections).trim_end_matches(".0"));
    assert_eq!(id.text().parse(), Ok(id));
    Some((id, sections))
}

fn check_text(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let expected = numbers(bytes.strip_prefix(b".").unwrap_or(bytes)).filter(|arcs| {
        arcs.len() <= MAX_ARCS && matches!(arcs[..], [0 | 1, ..40, ..] | [2, _, ..])
    });
    let name = text.parse::<OidBuf>().map_err(assert_printable).ok();
    assert_eq!(name.map(|name| check_ber(name.as_ber()).unwrap().1), expected);
}

fn check_ber(ber: &[u8]) -> Option<(Oid<'_>, Vec<u32>)> {
    let (name, expected) = (Oid::from_ber(ber).map_err(assert_printable).ok(), arcs_of(ber));
    assert_eq!(name.map(|name| name.arcs().collect()), expected);

    let (name, arcs) = name.zip(expected)?;
    let (text, owned, hasher) = (dotted(&arcs), name.to_buf(), RandomState::new());
    assert_eq!((&*name.to_string(), OidText::new().render(name)), (&*text, &*text));
    // Owned names compare as bytes, so this also shows that the padding is gone.
    assert_eq!(text.parse().as_ref(), Ok(&owned));
    assert_eq!(hasher.hash_one(name), hasher.hash_one(&owned));
    Some((name, arcs))
}

/// X.690 section 8.19, with the library's limits, and with padding allowed.
pub fn arcs_of(ber: &[u8]) -> Option<Vec<u32>> {
    let mut numbers = ber.split_inclusive(|&byte| byte < 0x80).map(|bytes| {
        bytes.iter().try_fold(0u64, |it, byte| Some(it.checked_mul(128)? + u64::from(byte & 0x7f)))
    });
    let both = numbers.next()??;
    let first = (both / 40).min(2);
    let arcs = [Some(first), Some(both - 40 * first)].into_iter().chain(numbers);
    let arcs: Vec<u32> = arcs.map(|arc| arc?.try_into().ok()).collect::<Option<_>>()?;
    (*ber.last()? < 0x80 && arcs.len() <= MAX_ARCS).then_some(arcs)
}

fn numbers(text: &[u8]) -> Option<Vec<u32>> {
    let sections = str::from_utf8(text).ok()?.split('.');
    sections.map(|it| it.parse().ok().filter(|_| !it.starts_with('+'))).collect()
}

fn dotted(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}
