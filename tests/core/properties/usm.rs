//! Any bytes as a v3 message.
//!
//! A fuzzer cannot guess a digest. So the input is treated as a message that has not been sealed
//! yet, and a second implementation of RFC 3414 and 3826 encrypts and signs it in place, however
//! malformed it is.

use std::{
    hash::{DefaultHasher, Hasher},
    ops::Range,
    sync::LazyLock,
    time::{Duration, Instant},
};

use aes::cipher::{Array, BlockModeEncrypt, KeyIvInit};
use cablewatch::{
    User,
    snmp::{Encoder, Pdu, usm::*},
    trap::Gate,
};
use hmac::{Hmac, KeyInit, Mac};
use sha1::{Digest, Sha1};

use super::{
    message::{assert_printable, assert_same, pairs},
    trap,
};

const ENGINE: &[u8] = b"\x80\0\0\0\x05fuzz";
const PASSWORD: &[u8] = b"maplesyrup";
/// The largest valid value of an engine's boots and of its seconds.
const MOST: u32 = i32::MAX as u32;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority {
    engine: EngineId::new(ENGINE).unwrap(),
    time: EngineTime { boots: 3, seconds: 100 },
});

/// Keys that sign, and keys that also encrypt. The first two pairs are those of [`seal`].
static KEYS: LazyLock<[[Keys; 2]; 4]> = LazyLock::new(|| {
    use {AuthProtocol::*, PrivProtocol::*};
    [(Sha1, Des), (Sha1, Aes128), (Md5, Aes256), (Sha512, Aes192)].map(|(hash, cipher)| {
        let signing = User::new("noc").unwrap().with_auth(hash, PASSWORD).unwrap();
        let private = signing.clone().with_privacy(cipher, PASSWORD).unwrap();
        [signing, private].map(|user| user.localize(&AUTHORITY.engine))
    })
});

/// A receiver's users: one name, with every set of keys that [`seal`] uses.
static USERS: LazyLock<[User; 4]> = LazyLock::new(|| {
    let plain = User::new("noc").unwrap();
    let signing = plain.clone().with_auth(AuthProtocol::Sha1, PASSWORD).unwrap();
    let [des, aes] = [PrivProtocol::Des, PrivProtocol::Aes128]
        .map(|cipher| signing.clone().with_privacy(cipher, PASSWORD).unwrap());
    [plain, signing, des, aes]
});

/// RFC 3414 section A.2.2.
static KEY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let master = Sha1::digest(&PASSWORD.repeat(1 << 17)[..1 << 20]);
    Sha1::digest([&master, ENGINE, &master].concat()).to_vec()
});

/// Returns whether the message was opened.
pub fn check(input: &[u8]) -> bool {
    let envelope = match Sealed::parse(input) {
        Ok(sealed) => sealed.envelope,
        Err(error) => {
            assert_printable(error);
            return false;
        }
    };
    let (fields, level, choice) = (Fields::find(input).unwrap(), envelope.level, envelope.id.0);
    let keys_of = |pair: i32| match level {
        Level::NoAuthNoPriv => &Keys::NONE,
        _ => &KEYS[pair as usize][usize::from(level == Level::AuthPriv)],
    };
    let (keys, is_des) = (keys_of(choice & 1), choice & 1 == 0);
    let mut datagram = input.to_vec();
    let refusal = seal(&mut datagram, &fields, &envelope, is_des).err();

    let (sealed, mut scratch) = (Sealed::parse(&datagram).unwrap(), Vec::new());
    assert_eq!(sealed.envelope, envelope);
    check_authority(&sealed, keys, datagram.len());
    if level > Level::NoAuthNoPriv {
        check_change_is_noticed(&datagram[..fields.end], keys);
    }
    let opened = sealed.open(keys, &mut scratch).inspect_err(|it| assert_printable(it));
    check_receivers(&datagram, opened.as_ref().ok(), keys);
    if refusal.is_some() {
        assert_eq!(opened.err(), refusal);
        return false;
    }

    // After verification and decryption, the PDU must decode as it would have in plain text.
    let (plain, mut unused) = (unsealed(0, Level::NoAuthNoPriv, &input[fields.data]), Vec::new());
    let expected = Sealed::parse(&plain).unwrap().open(&Keys::NONE, &mut unused);
    let (opened, expected) = match (opened, expected) {
        (Ok(opened), Ok(expected)) => (opened, expected),
        (Err(Refusal::Undecryptable), Err(_)) if level == Level::AuthPriv => return false,
        (opened, expected) => {
            assert_eq!(opened.err(), expected.err());
            return false;
        }
    };
    assert_same_contents(&opened, &expected);

    let (keys, mut buffer) = (keys_of(choice & 3), vec![0; datagram.len() + 100]);
    let mut encoder = Encoder::new(&mut buffer);
    encoder.push_all(&opened.message.varbinds()).unwrap();
    let again = encoder.seal(&envelope, keys, opened.context, opened.message.header.pdu).unwrap();
    if level > Level::NoAuthNoPriv {
        check_change_is_noticed(again, keys);
    }
    let mut scratch = Vec::new();
    let again = Sealed::parse(again).unwrap().open(keys, &mut scratch).unwrap();
    assert_eq!(again.envelope, envelope);
    assert_same_contents(&again, &opened);
    true
}

fn assert_same_contents(a: &Opened<'_>, b: &Opened<'_>) {
    assert_eq!((a.context, a.message.header), (b.context, b.message.header));
    assert_same(&pairs(&a.message), &pairs(&b.message));
}

/// Changes one byte, at a position derived from the message.
fn check_change_is_noticed(message: &[u8], keys: &Keys) {
    let (mut changed, mut hasher) = (message.to_vec(), DefaultHasher::new());
    hasher.write(message);
    let pick = hasher.finish();
    changed[(pick >> 8) as usize % message.len()] ^= (pick as u8).max(1);
    if let Ok(sealed) = Sealed::parse(&changed) {
        let refusal = sealed.open(keys, &mut Vec::new()).err();
        assert!(matches!(refusal, Some(Refusal::WrongDigest | Refusal::UnsupportedLevel)));
        assert!(AUTHORITY.accept(&sealed, Some(keys), &mut Vec::new()).is_err());
    }
}

/// What is accepted is for this engine at this time. A refusal's Report can be read, and is small.
fn check_authority(sealed: &Sealed<'_>, keys: &Keys, len: usize) {
    let Envelope { id, engine, level, time, reportable, .. } = sealed.envelope;
    let Err(refusal) = AUTHORITY.accept(sealed, Some(keys), &mut Vec::new()).map(drop) else {
        let is_recent = time.boots == 3 && time.seconds <= 250;
        return assert!(engine == AUTHORITY.engine && (is_recent || level == Level::NoAuthNoPriv));
    };
    let mut buffer = [0; 300];
    let report = AUTHORITY.report(sealed, refusal, 1, Some(keys), &mut buffer);
    assert_eq!(report.is_some(), reportable && !matches!(refusal, Refusal::Malformed(_)));
    if let Some(report) = report {
        assert!(report.len() <= len + 80);
        let answer = Sealed::parse(report).unwrap().envelope;
        assert_eq!((answer.id, answer.reportable), (id, false));
    }
}

/// A receiver with the keys' engine id accepts any timely notification. Any other receiver accepts
/// only a trap.
fn check_receivers(datagram: &[u8], opened: Option<&Opened<'_>>, keys: &Keys) {
    for engine in [AUTHORITY.engine, EngineId::new(b"\x80\0\0\0\x05else").unwrap()] {
        let is_entitled = |opened: &&Opened<'_>| {
            let Envelope { engine: named, level, time, user, .. } = opened.envelope;
            let (is_signed, is_trap) =
                (level > Level::NoAuthNoPriv, matches!(opened.message.header.pdu, Pdu::Trap(_)));
            let is_in_order = match named == engine {
                true => !is_signed || (time.boots == 3 && time.seconds <= 250),
                false => {
                    is_trap
                        && !named.is_empty()
                        && (!is_signed || (time.boots < MOST && time.seconds <= MOST))
                }
            };
            user == b"noc" && (!is_signed || named == AUTHORITY.engine) && is_in_order
        };
        let (mut config, start) = (trap::config(), Instant::now());
        (config.engine, config.boots) = (engine, 3);
        config.credentials.users.extend(USERS.clone());
        let mut gate = Gate::new(config, start);
        let verdict = gate.handle(start + Duration::from_secs(100), trap::SENDER.into(), datagram);
        let entitled = opened.filter(is_entitled).map(|it| &it.message);
        if let Some((response, inform)) = trap::check_verdict(verdict, entitled).zip(entitled) {
            let mut scratch = Vec::new();
            let response = Sealed::parse(response).unwrap().open(keys, &mut scratch).unwrap();
            trap::assert_answers(&response.message, inform);
        }
    }
}

/// Encrypts and signs a message in place. If its fields have no room for that, returns the refusal
/// to expect.
fn seal(
    datagram: &mut [u8],
    fields: &Fields,
    envelope: &Envelope<'_>,
    is_des: bool,
) -> Result<(), Refusal> {
    if envelope.level == Level::NoAuthNoPriv {
        return Ok(());
    }
    if fields.digest.len() != 12 {
        return Err(Refusal::WrongDigest);
    }
    let (salt, data) = (datagram[fields.salt.clone()].to_vec(), &mut datagram[fields.data.clone()]);
    let mut result = Ok(());
    match envelope.level {
        Level::AuthPriv if salt.len() != 8 || (is_des && data.len() % 8 != 0) => {
            result = Err(Refusal::Undecryptable);
        }
        Level::AuthPriv if is_des => {
            let iv = Vec::from_iter(KEY[8..16].iter().zip(salt).map(|(a, b)| a ^ b));
            let mut cipher = cbc::Encryptor::<des::Des>::new_from_slices(&KEY[..8], &iv).unwrap();
            cipher.encrypt_blocks(Array::slice_as_chunks_mut(data).0);
        }
        Level::AuthPriv => {
            let EngineTime { boots, seconds } = envelope.time;
            let iv = [&boots.to_be_bytes()[..], &seconds.to_be_bytes(), &salt].concat();
            let cipher = cfb_mode::Encryptor::<aes::Aes128Enc>::new_from_slices(&KEY[..16], &iv);
            cipher.unwrap().encrypt(data);
        }
        _ => {}
    }
    datagram[fields.digest.clone()].fill(0);
    let mac = Hmac::<Sha1>::new_from_slice(&KEY).unwrap().chain_update(&datagram[..fields.end]);
    datagram[fields.digest.clone()].copy_from_slice(&mac.finalize().as_bytes()[..12]);
    result
}

/// A message around a scoped PDU, with a blank digest and nothing encrypted. An even `id` picks
/// DES.
pub fn unsealed(id: u8, level: Level, scoped: &[u8]) -> Vec<u8> {
    let wrap = |tag: u8, parts: &[&[u8]]| {
        let contents = parts.concat();
        [&[tag, 0x83], &(contents.len() as u32).to_be_bytes()[1..], &contents].concat()
    };
    let (flags, data) = match level {
        Level::NoAuthNoPriv => (4, scoped.to_vec()),
        Level::AuthNoPriv => (5, scoped.to_vec()),
        Level::AuthPriv => (7, wrap(4, &[scoped, &[0; 7][..scoped.len().wrapping_neg() % 8]])),
    };
    let global = [0x30, 13, 2, 1, id, 2, 2, 5, 0xdc, 4, 1, flags, 2, 1, 3];
    let time_and_user = b"\x02\x01\x03\x02\x01\x64\x04\x03noc";
    let usm = [&[4, 9], ENGINE, time_and_user, &[4, 12], &[0; 12], b"\x04\x08saltsalt"];
    wrap(0x30, &[&[2, 1, 3], &global, &wrap(4, &[&wrap(0x30, &usm)]), &data])
}

/// Where the parts of a message lie.
pub struct Fields {
    digest: Range<usize>,
    salt: Range<usize>,
    /// The scoped PDU and whatever follows it.
    pub data: Range<usize>,
    end: usize,
}

impl Fields {
    pub fn find(datagram: &[u8]) -> Option<Self> {
        // The contents of the value that starts at `at`.
        let contents = |at: usize| {
            let (start, len) = match usize::from(*datagram.get(at + 1)?) {
                short @ ..0x80 => (at + 2, short),
                long => {
                    let bytes = datagram.get(at + 2..)?.get(..long - 0x80)?;
                    (at + 2 + bytes.len(), bytes.iter().fold(0, |len, &it| len << 8 | it as usize))
                }
            };
            Some(start..start + len)
        };
        let nth = |at: usize, n| (0..n).try_fold(contents(at)?, |last, _| contents(last.end));
        let message = contents(0)?;
        let flags = datagram[nth(nth(message.start, 1)?.start, 2)?.start];
        let security = nth(message.start, 2)?;
        let usm = contents(security.start)?.start;
        let data = if flags & 2 == 0 { security.end..message.end } else { contents(security.end)? };
        Some(Self { digest: nth(usm, 4)?, salt: nth(usm, 5)?, data, end: message.end })
    }
}
