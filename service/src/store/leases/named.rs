//! A lease on a name, for work that only one watcher may do at a time.

use std::time::{Duration, Instant};

use crate::store::{Connection, StoreError, Token};

/// On SQLite, which has one watcher, it is always granted.
#[derive(Debug)]
pub struct Lease {
    name: String,
    token: Token,
    term: Duration,
    /// Taken before the database was asked, so that the lease ends here before it does there.
    asked_at: Instant,
}

impl Lease {
    /// Takes the lease, unless somebody holds it.
    pub fn acquire(
        connection: &Connection,
        name: &str,
        term: Duration,
    ) -> Result<Option<Self>, StoreError> {
        // An expiry that is two terms away was written before the clock was set back.
        let sql = "INSERT INTO named_lease AS old VALUES ($1, 1, $2, lease_clock() + $2)
                   ON CONFLICT (name) DO UPDATE
                   SET token = old.token + 1, term = $2, expires_at = lease_clock() + $2
                   WHERE old.expires_at - lease_clock() NOT BETWEEN 1 AND 2 * old.term
                   RETURNING token";
        let asked_at = Instant::now();
        let token = match connection.is_postgres() {
            true => connection.first(sql, &[&name, &term], |row| row.get(0))?,
            false => Some(Token::default()),
        };
        Ok(token.map(|token| Self { name: name.into(), token, term, asked_at }))
    }

    /// Starts another term, unless somebody else has taken the lease.
    pub fn renew(&mut self, connection: &Connection) -> Result<bool, StoreError> {
        let asked_at = Instant::now();
        let is_held = self.finds(
            connection,
            "UPDATE named_lease SET expires_at = lease_clock() + term
             WHERE name = $1 AND token = $2 RETURNING 1",
        )?;
        match is_held {
            true => self.asked_at = asked_at,
            false => self.term = Duration::ZERO,
        }
        Ok(is_held)
    }

    /// How long the work may go on. A tenth of the term is kept back for clocks that differ in rate.
    pub fn remaining(&self) -> Duration {
        (self.term * 9 / 10).saturating_sub(self.asked_at.elapsed())
    }

    /// The fence: call it first in a write's transaction. If it passes, nobody can take the lease
    /// until that ends.
    pub fn check(&self, connection: &Connection) -> Result<bool, StoreError> {
        self.finds(connection, "SELECT 1 FROM named_lease WHERE name = $1 AND token = $2 FOR SHARE")
    }

    pub fn release(self, connection: &Connection) -> Result<(), StoreError> {
        let sql =
            "UPDATE named_lease SET expires_at = 0 WHERE name = $1 AND token = $2 RETURNING 1";
        self.finds(connection, sql).map(drop)
    }

    /// Whether a statement on this name and token gives a row.
    fn finds(&self, connection: &Connection, sql: &str) -> Result<bool, StoreError> {
        Ok(!connection.is_postgres()
            || connection.first(sql, &[&self.name, &self.token], |_| Ok(()))?.is_some())
    }
}
