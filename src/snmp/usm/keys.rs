//! Key material, which is wiped when it is dropped and never printed.

use std::fmt;

use zeroize::Zeroize;

use super::{AuthProtocol, Level, PrivProtocol};

/// A user's keys for one engine, from [`User::localize`](super::User::localize).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    pub(super) auth: Option<(AuthProtocol, Key)>,
    /// Set only if `auth` is set.
    pub(super) privacy: Option<(PrivProtocol, Key)>,
}

impl Keys {
    /// The keys for messages that are neither signed nor encrypted.
    pub const NONE: Self = Self { auth: None, privacy: None };

    /// The highest security level that these keys support.
    pub fn level(&self) -> Level {
        match (&self.auth, &self.privacy) {
            (None, _) => Level::NoAuthNoPriv,
            (Some(_), None) => Level::AuthNoPriv,
            (Some(_), Some(_)) => Level::AuthPriv,
        }
    }

    pub(super) fn auth_at(&self, level: Level) -> Option<&(AuthProtocol, Key)> {
        self.auth.as_ref().filter(|_| level >= Level::AuthNoPriv)
    }

    pub(super) fn privacy_at(&self, level: Level) -> Option<&(PrivProtocol, Key)> {
        self.privacy.as_ref().filter(|_| level == Level::AuthPriv)
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys")
            .field("auth", &self.auth.as_ref().map(|(protocol, _)| protocol))
            .field("privacy", &self.privacy.as_ref().map(|(protocol, _)| protocol))
            .finish_non_exhaustive()
    }
}

/// A key of up to 64 bytes, the output size of the longest hash.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    bytes: [u8; 64],
    len: u8,
}

impl Key {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let mut key = Self { bytes: [0; 64], len: bytes.len() as u8 };
        key.bytes[..bytes.len()].copy_from_slice(bytes);
        key
    }

    pub(super) fn append(&mut self, more: &Self) {
        self.bytes[self.len.into()..][..more.len.into()].copy_from_slice(more.bytes());
        self.len += more.len;
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.bytes.zeroize();
    }
}

#[cfg(test)]
mod tests {
    use super::{AuthProtocol::*, PrivProtocol::*, *};
    use crate::snmp::usm::{EngineId, User};

    const PASSWORD: &str = "maplesyrup";

    fn hex(key: &Key) -> String {
        key.bytes().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The localised authentication and privacy keys, for the engine id that the published test
    /// vectors use.
    fn localized(auth: AuthProtocol, privacy: PrivProtocol) -> (String, String) {
        let engine: EngineId = "000000000000000000000002".parse().unwrap();
        let user = User::new("u").unwrap().with_auth(auth, PASSWORD).unwrap();
        let keys = user.with_privacy(privacy, PASSWORD).unwrap().localize(&engine);
        (hex(&keys.auth.unwrap().1), hex(&keys.privacy.unwrap().1))
    }

    #[test]
    fn keys_are_those_of_rfc_3414_appendix_a_3() {
        for (auth, master, local) in [
            (Md5, "9faf3283884e92834ebc9847d8edd963", "526f5eed9fcce26f8964c2930787d82b"),
            (
                Sha1,
                "9fb5cc0381497b3793528939ff788d5d79145211",
                "6695febc9288e36282235fc7151f128497b38f3f",
            ),
        ] {
            assert_eq!(hex(&auth.master_key(PASSWORD.as_bytes())), master);
            assert_eq!(localized(auth, Des), (local.into(), local[..32].into()));
        }
    }

    /// Appendix A.1 of Blumenthal's draft, and appendix B of Reeder's.
    #[test]
    fn extended_keys_are_those_of_the_drafts() {
        for (auth, privacy, key) in [
            (Sha1, Aes256, "6695febc9288e36282235fc7151f128497b38f3f505e07eb9af25568fa1f5dbe"),
            (Sha1, Aes192, "6695febc9288e36282235fc7151f128497b38f3f505e07eb"),
            (Md5, Aes256Cisco, "526f5eed9fcce26f8964c2930787d82b79eff44a90650ee0a3a40abfac5acc12"),
            (Sha1, Aes256Cisco, "6695febc9288e36282235fc7151f128497b38f3f9b8b6d78936ba6e7d19dfd9c"),
            (Sha1, Aes192Cisco, "6695febc9288e36282235fc7151f128497b38f3f9b8b6d78"),
        ] {
            assert_eq!(localized(auth, privacy).1, key, "{auth} {privacy}");
        }
    }
}
