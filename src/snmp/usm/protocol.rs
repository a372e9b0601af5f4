//! The security levels and algorithms, under the names that net-snmp gives them.

use std::{fmt, str::FromStr};

/// The error for an unknown name of a security level or protocol. Its message lists the valid
/// names. It does not repeat the input, which may be a misplaced password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}", .0.join(", "))]
pub struct UnknownName(&'static [&'static str]);

macro_rules! named {
    (
        $(#[$doc:meta])+ $kind:ident {
            $($(#[$variant_doc:meta])+ $variant:ident $name:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$doc])+
        ///
        /// It prints as its name in net-snmp, and is parsed from that in any case, with or without
        /// hyphens.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($(#[$variant_doc])+ $variant,)+
        }

        impl $kind {
            /// All variants.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name,)+
                })
            }
        }

        impl FromStr for $kind {
            type Err = UnknownName;

            fn from_str(text: &str) -> Result<Self, UnknownName> {
                $(if [$name $(, $alias)*].iter().any(|name| letters(name).eq(letters(text))) {
                    return Ok(Self::$variant);
                })+
                Err(UnknownName(&[$($name,)+]))
            }
        }
    };
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|&byte| byte != b'-').map(|byte| byte.to_ascii_lowercase())
}

named! {
    /// How well a message is protected, from least to most.
    #[derive(PartialOrd, Ord)]
    Level {
        /// Not at all.
        NoAuthNoPriv "noAuthNoPriv" | "noauth" | "nanp",
        /// It is signed.
        AuthNoPriv "authNoPriv" | "auth" | "anp",
        /// It is signed and encrypted.
        AuthPriv "authPriv" | "priv" | "ap",
    }
}

named! {
    /// The hash used to sign messages, and to derive keys from both passwords.
    #[non_exhaustive]
    AuthProtocol {
        /// HMAC-MD5-96 (RFC 3414).
        Md5 "MD5",
        /// HMAC-SHA-96 (RFC 3414).
        Sha1 "SHA" | "SHA-1",
        /// HMAC-SHA-224, cut to 128 bits (RFC 7860).
        Sha224 "SHA-224",
        /// HMAC-SHA-256, cut to 192 bits.
        Sha256 "SHA-256",
        /// HMAC-SHA-384, cut to 256 bits.
        Sha384 "SHA-384",
        /// HMAC-SHA-512, cut to 384 bits.
        Sha512 "SHA-512",
    }
}

named! {
    /// The cipher with which messages are encrypted.
    #[non_exhaustive]
    PrivProtocol {
        /// CBC-DES (RFC 3414).
        Des "DES",
        /// CFB-AES-128 (RFC 3826).
        Aes128 "AES" | "AES-128",
        /// CFB-AES-192. A short hash's key is extended as in draft-blumenthal-aes-usm-04.
        Aes192 "AES-192",
        /// CFB-AES-256, likewise.
        Aes256 "AES-256",
        /// CFB-AES-192. A short hash's key is extended as in draft-reeder-snmpv3-usm-3desede-00,
        /// which is what Cisco does.
        Aes192Cisco "AES-192-C",
        /// CFB-AES-256, likewise.
        Aes256Cisco "AES-256-C",
    }
}
