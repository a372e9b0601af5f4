//! A device's id, and its canonical text.

use std::{fmt, str::FromStr, sync::Arc};

use cablewatch::PackedOid;

/// The longest name, in bytes.
pub const MAX_NAME: usize = 255;

/// The longest name that fits in 24 bytes, beside the enum's tag and the length.
const INLINE: usize = 22;

/// A MAC address, a [`PackedOid`], or else any name; tried in that order.
///
/// Two ids are equal exactly when they print alike. MACs sort first, then packed ids, then names.
/// Names are compared byte for byte, without Unicode normalisation.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceId(Kind);

const _: () = assert!(size_of::<DeviceId>() <= 24);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Kind {
    Mac([u8; 6]),
    Packed(PackedOid),
    Name(Name),
}

/// The length alone decides the variant, so the derived equality is that of the text.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Inline { len: u8, bytes: [u8; INLINE] },
    Shared(Arc<str>),
}

impl DeviceId {
    /// Calls `read` with the id's canonical text, without allocating.
    pub fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match &self.0 {
            Kind::Mac(mac) => {
                let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
                let text = mac.map(|byte| [b':', digit(byte >> 4), digit(byte & 15)]);
                read(str::from_utf8(&text.as_flattened()[1..]).expect("hex digits are ASCII"))
            }
            Kind::Packed(packed) => read(&packed.text()),
            Kind::Name(name) => read(name.as_str()),
        }
    }

    pub fn from_mac(mac: [u8; 6]) -> Self {
        Self(Kind::Mac(mac))
    }
}

/// Whitespace around the text is ignored.
impl FromStr for DeviceId {
    type Err = DeviceIdError;

    fn from_str(text: &str) -> Result<Self, DeviceIdError> {
        let text = text.trim();
        if let Some(mac) = parse_mac(text) {
            return Ok(Self::from_mac(mac));
        }
        // Packing drops trailing zero sections, which would make 10.0.1.0 and 10.0.1 one device.
        let last_section = text.rsplit('.').next().unwrap_or(text);
        if last_section.bytes().any(|digit| digit != b'0')
            && let Ok(packed) = PackedOid::parse(text)
        {
            return Ok(Self(Kind::Packed(packed)));
        }
        Name::new(text).map(|name| Self(Kind::Name(name)))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl fmt::Debug for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.debug_tuple("DeviceId").field(&text).finish())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceIdError {
    #[error("a device id cannot be empty")]
    Empty,
    #[error("a device id has at most {MAX_NAME} bytes, and this one has {0}")]
    TooLong(usize),
    #[error("a device id cannot hold a line break or another control character")]
    Control,
}

impl Name {
    fn new(text: &str) -> Result<Self, DeviceIdError> {
        match text.len() {
            0 => Err(DeviceIdError::Empty),
            len if len > MAX_NAME => Err(DeviceIdError::TooLong(len)),
            _ if text.contains(char::is_control) => Err(DeviceIdError::Control),
            len @ ..=INLINE => {
                let mut bytes = [0; INLINE];
                bytes[..len].copy_from_slice(text.as_bytes());
                Ok(Self::Inline { len: len as u8, bytes })
            }
            _ => Ok(Self::Shared(text.into())),
        }
    }

    fn as_str(&self) -> &str {
        match self {
            Self::Inline { len, bytes } => {
                str::from_utf8(&bytes[..usize::from(*len)]).expect("copied whole from a str")
            }
            Self::Shared(text) => text,
        }
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// Reads twelve hex digits in one, two, three or six equal groups.
fn parse_mac(text: &str) -> Option<[u8; 6]> {
    if !(11..=17).contains(&text.len()) {
        return None;
    }
    let text = text.strip_prefix("0x").filter(|digits| digits.len() == 12).unwrap_or(text);
    let separator = text.bytes().find(|byte| !byte.is_ascii_hexdigit()).unwrap_or(b':');
    let groups = text.as_bytes().split(|&byte| byte == separator);
    let width = match (groups.clone().count(), separator) {
        (count @ (1 | 2 | 3 | 6), b':' | b'-') => 12 / count,
        // Two dotted groups are a decimal number, such as 123456.789012.
        (count @ (3 | 6), b'.' | b' ') => 12 / count,
        _ => return None,
    };
    // net-snmp and BSD's arp drop a byte's leading zero, but only between colons.
    let narrowest = if width == 2 && separator == b':' { 1 } else { width };
    let mut mac = 0u64;
    for group in groups {
        if !(narrowest..=width).contains(&group.len()) {
            return None;
        }
        mac <<= 4 * (width - group.len());
        for &digit in group {
            mac = mac << 4 | u64::from(char::from(digit).to_digit(16)?);
        }
    }
    mac.to_be_bytes().last_chunk().copied()
}
