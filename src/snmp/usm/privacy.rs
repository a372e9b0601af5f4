//! Encrypting the scoped PDU, in place.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use aes::{
    Aes128Enc, Aes192Enc, Aes256Enc,
    cipher::{Array, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit},
};
use des::Des;
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{AuthProtocol, EngineId, EngineTime, PrivProtocol, keys::Key};

const DES_BLOCK: usize = 8;
const FITS: &str = "a key is cut to its cipher's length when it is made";

/// The salt (msgPrivacyParameters), which makes each message's initialisation vector unique.
pub(super) type Salt = [u8; 8];

/// A new salt. One counter serves the whole process, so no salt is used twice, even by different
/// pollers for devices that share a key. The counter starts at a random value, so that different
/// processes do not collide either.
pub(super) fn next_salt() -> Salt {
    static NEXT: LazyLock<AtomicU64> =
        LazyLock::new(|| AtomicU64::new(StdRng::from_os_rng().random()));
    NEXT.fetch_add(1, Relaxed).to_be_bytes()
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Encrypt,
    Decrypt,
}

impl PrivProtocol {
    /// Localises a privacy key to one engine, and extends it if the hash is shorter than the
    /// cipher's key.
    pub(super) fn localize(self, hash: AuthProtocol, master: &Key, engine: &EngineId) -> Key {
        let len = match self {
            // DES uses 8 bytes as its key, and the other 8 for the initialisation vector.
            Self::Des | Self::Aes128 => 16,
            Self::Aes192 | Self::Aes192Cisco => 24,
            Self::Aes256 | Self::Aes256Cisco => 32,
        };
        let mut key = hash.localize(master, engine);
        // The shortest hash is half as long as the longest key, so one extension is enough.
        if key.bytes().len() < len {
            key.append(&match self {
                Self::Aes192Cisco | Self::Aes256Cisco => {
                    hash.localize(&hash.master_key(key.bytes()), engine)
                }
                _ => hash.hash([key.bytes()]),
            });
        }
        Key::new(&key.bytes()[..len])
    }

    /// The length of `len` bytes once they are encrypted.
    pub(super) fn padded(self, len: usize) -> usize {
        if self == Self::Des { len.next_multiple_of(DES_BLOCK) } else { len }
    }

    /// Encrypts or decrypts `data`, which is [`padded`](Self::padded).
    pub(super) fn apply(
        self,
        direction: Direction,
        key: &Key,
        time: EngineTime,
        salt: Salt,
        data: &mut [u8],
    ) {
        let cipher = match self {
            Self::Des => return des(direction, key.bytes(), salt, data),
            Self::Aes128 => aes::<Aes128Enc>,
            Self::Aes192 | Self::Aes192Cisco => aes::<Aes192Enc>,
            Self::Aes256 | Self::Aes256Cisco => aes::<Aes256Enc>,
        };
        // RFC 3826 section 3.1.2.1.
        let iv = u128::from(time.boots) << 96
            | u128::from(time.seconds) << 64
            | u128::from(u64::from_be_bytes(salt));
        cipher(direction, key.bytes(), &iv.to_be_bytes(), data);
    }
}

fn aes<C: BlockCipherEncrypt + KeyInit>(
    direction: Direction,
    key: &[u8],
    iv: &[u8],
    data: &mut [u8],
) {
    match direction {
        Direction::Encrypt => {
            cfb_mode::Encryptor::<C>::new_from_slices(key, iv).expect(FITS).encrypt(data)
        }
        Direction::Decrypt => {
            cfb_mode::Decryptor::<C>::new_from_slices(key, iv).expect(FITS).decrypt(data)
        }
    }
}

/// RFC 3414 section 8.1.1.1.
fn des(direction: Direction, key: &[u8], salt: Salt, data: &mut [u8]) {
    let (key, pre_iv) = key.split_at(DES_BLOCK);
    let iv: Salt = std::array::from_fn(|at| pre_iv[at] ^ salt[at]);
    let (blocks, _) = Array::slice_as_chunks_mut(data);
    match direction {
        Direction::Encrypt => {
            cbc::Encryptor::<Des>::new_from_slices(key, &iv).expect(FITS).encrypt_blocks(blocks)
        }
        Direction::Decrypt => {
            cbc::Decryptor::<Des>::new_from_slices(key, &iv).expect(FITS).decrypt_blocks(blocks)
        }
    }
}
