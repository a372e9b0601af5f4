//! The credentials of SNMPv3.

use std::{fmt, sync::Arc};

use super::{AuthProtocol, EngineId, Keys, Level, PrivProtocol, keys::Key};

/// RFC 3414 section 2.4.
pub(super) const LONGEST_NAME: usize = 32;
/// The maximum length of an SnmpAdminString.
const LONGEST_CONTEXT: usize = 255;
/// RFC 3414 section 11.2.
const SHORTEST_PASSWORD: usize = 8;

/// A user's name, protocols and keys, and the context that it reads.
///
/// Deriving the key from a password hashes a megabyte, and the password itself is not kept. So
/// create a user once and clone it for every device, which is cheap. `Debug` shows no key.
///
/// ```
/// use cablewatch::snmp::usm::{Level, User};
///
/// let user = User::new("noc")?
///     .with_auth("SHA-256".parse()?, "auth secret")?
///     .with_privacy("AES".parse()?, "priv secret")?;
/// assert_eq!(user.level(), Level::AuthPriv);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct User(Arc<UserData>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct UserData {
    name: Box<[u8]>,
    context: Box<[u8]>,
    /// The master keys, which are not yet localised to an engine.
    master: Keys,
}

/// Why a [`User`] cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UserError {
    /// The name is empty or too long.
    #[error("a user's name has from 1 to {LONGEST_NAME} bytes")]
    Name,
    /// The context's name is too long.
    #[error("a context's name has at most {LONGEST_CONTEXT} bytes")]
    Context,
    /// The authentication password is too short.
    #[error("the authentication password needs at least {SHORTEST_PASSWORD} characters")]
    ShortAuthPassword,
    /// The privacy password is too short.
    #[error("the privacy password needs at least {SHORTEST_PASSWORD} characters")]
    ShortPrivPassword,
    /// Privacy was added before authentication. The privacy key is derived with the authentication
    /// hash, so that must be set first.
    #[error("privacy needs authentication, which must be given first")]
    PrivacyWithoutAuth,
}

impl User {
    /// A user at the level noAuthNoPriv, in the default context.
    ///
    /// # Errors
    ///
    /// Unless the name has from 1 to 32 bytes.
    pub fn new(name: impl AsRef<[u8]>) -> Result<Self, UserError> {
        let name: Box<[u8]> = name.as_ref().into();
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return Err(UserError::Name);
        }
        Ok(Self(Arc::new(UserData { name, context: Box::default(), master: Keys::NONE })))
    }

    /// Raises the level to authNoPriv, or to authPriv once [`with_privacy`](Self::with_privacy)
    /// follows.
    ///
    /// # Errors
    ///
    /// If the password has fewer than 8 bytes, or the user already has privacy.
    pub fn with_auth(
        mut self,
        protocol: AuthProtocol,
        password: impl AsRef<[u8]>,
    ) -> Result<Self, UserError> {
        if self.level() == Level::AuthPriv {
            return Err(UserError::PrivacyWithoutAuth);
        }
        let key = master_key(protocol, password.as_ref()).ok_or(UserError::ShortAuthPassword)?;
        Arc::make_mut(&mut self.0).master.auth = Some((protocol, key));
        Ok(self)
    }

    /// Raises the level from authNoPriv to authPriv.
    ///
    /// # Errors
    ///
    /// If the password has fewer than 8 bytes, or the user has no authentication yet.
    pub fn with_privacy(
        mut self,
        protocol: PrivProtocol,
        password: impl AsRef<[u8]>,
    ) -> Result<Self, UserError> {
        let &(hash, _) = self.0.master.auth.as_ref().ok_or(UserError::PrivacyWithoutAuth)?;
        let key = master_key(hash, password.as_ref()).ok_or(UserError::ShortPrivPassword)?;
        Arc::make_mut(&mut self.0).master.privacy = Some((protocol, key));
        Ok(self)
    }

    /// The same user in another context. Nothing is hashed again.
    ///
    /// # Errors
    ///
    /// If the context's name has more than 255 bytes.
    pub fn with_context(mut self, context: impl AsRef<[u8]>) -> Result<Self, UserError> {
        if context.as_ref().len() > LONGEST_CONTEXT {
            return Err(UserError::Context);
        }
        Arc::make_mut(&mut self.0).context = context.as_ref().into();
        Ok(self)
    }

    /// The name, which every message carries in the clear.
    pub fn name(&self) -> &[u8] {
        &self.0.name
    }

    /// The context's name, which is empty for the default one.
    pub fn context(&self) -> &[u8] {
        &self.0.context
    }

    /// The security level at which this user sends messages, and the lowest that it accepts.
    pub fn level(&self) -> Level {
        self.0.master.level()
    }

    /// The user's keys, localised to one engine.
    ///
    /// This costs two short hashes, except where Cisco's AES needs a longer key than the hash
    /// gives. That costs a megabyte of hashing for each engine, so keep the result.
    pub fn localize(&self, engine: &EngineId) -> Keys {
        let auth = self.auth_key(engine);
        let privacy = auth
            .as_ref()
            .zip(self.0.master.privacy.as_ref())
            .map(|(&(hash, _), (cipher, master))| (*cipher, cipher.localize(hash, master, engine)));
        Keys { auth, privacy }
    }

    pub(super) fn auth_key(&self, engine: &EngineId) -> Option<(AuthProtocol, Key)> {
        let (hash, master) = self.0.master.auth.as_ref()?;
        Some((*hash, hash.localize(master, engine)))
    }
}

fn master_key(hash: AuthProtocol, password: &[u8]) -> Option<Key> {
    (password.len() >= SHORTEST_PASSWORD).then(|| hash.master_key(password))
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User")
            .field("name", &String::from_utf8_lossy(self.name()))
            .field("context", &String::from_utf8_lossy(self.context()))
            .field("keys", &self.0.master)
            .finish()
    }
}
