//! USM's hashing: deriving keys from passwords, and signing and verifying messages.

use hmac::{Hmac, KeyInit, Mac, digest::Digest};
use zeroize::Zeroizing;

use super::{AuthProtocol, EngineId, keys::Key};

/// A password is repeated to this length and then hashed (RFC 3414 section A.2).
const STRETCHED: usize = 1 << 20;

/// Evaluates `$body` with `$hash` as the protocol's hash.
macro_rules! with_hash {
    ($protocol:expr, $hash:ident => $body:expr) => {
        with_hash!($protocol, $hash => $body; Md5 md5::Md5, Sha1 sha1::Sha1, Sha224 sha2::Sha224,
            Sha256 sha2::Sha256, Sha384 sha2::Sha384, Sha512 sha2::Sha512)
    };
    ($protocol:expr, $hash:ident => $body:expr; $($variant:ident $type:ty),+) => {
        match $protocol {
            $(AuthProtocol::$variant => {
                type $hash = $type;
                $body
            })+
        }
    };
}

impl AuthProtocol {
    /// The zero bytes that fill the digest field while a message's HMAC is computed.
    pub(super) fn blank_digest(self) -> &'static [u8] {
        let len = match self {
            Self::Md5 | Self::Sha1 => 12,
            Self::Sha224 => 16,
            Self::Sha256 => 24,
            Self::Sha384 => 32,
            Self::Sha512 => 48,
        };
        &[0; 48][..len]
    }

    pub(super) fn hash<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
        with_hash!(self, H => {
            let mut hasher = H::new();
            parts.into_iter().for_each(|part| hasher.update(part));
            Key::new(&hasher.finalize())
        })
    }

    /// Derives the master key, which is not yet localised to an engine. The password must not be
    /// empty.
    pub(super) fn master_key(self, password: &[u8]) -> Key {
        let run = Zeroizing::new(password.repeat(4096usize.div_ceil(password.len())));
        let whole_runs = std::iter::repeat_n(&run[..], STRETCHED / run.len());
        self.hash(whole_runs.chain([&run[..STRETCHED % run.len()]]))
    }

    /// Localises a master key to one engine (RFC 3414 section 2.6).
    pub(super) fn localize(self, master: &Key, engine: &EngineId) -> Key {
        self.hash([master.bytes(), engine.as_bytes(), master.bytes()])
    }

    /// Computes the message's HMAC, and writes it over the blank digest at offset `at`.
    pub(super) fn sign(self, key: &Key, message: &mut [u8], at: usize) {
        let len = self.blank_digest().len();
        with_hash!(self, H => {
            let digest = keyed::<Hmac<H>>(key).chain_update(&*message).finalize();
            message[at..at + len].copy_from_slice(&digest.as_bytes()[..len]);
        })
    }

    /// Verifies a message's digest in constant time. The message is given as the bytes before the
    /// digest, the digest, and the bytes after it.
    pub(super) fn verify(self, key: &Key, [before, digest, after]: [&[u8]; 3]) -> bool {
        let blank = self.blank_digest();
        // Require the full length. Otherwise an attacker could send a one-byte digest and guess it.
        digest.len() == blank.len()
            && with_hash!(self, H => {
                let mac = keyed::<Hmac<H>>(key).chain_update(before).chain_update(blank);
                mac.chain_update(after).verify_truncated_left(digest).is_ok()
            })
    }
}

fn keyed<M: KeyInit>(key: &Key) -> M {
    M::new_from_slice(key.bytes()).expect("HMAC takes a key of any length")
}
