//! A lease on a name, for work that only one watcher may do at a time.

use std::time::{Duration, Instant};

use crate::store::{Connection, StoreError, Token};

/// A named lease. SQLite allows only one watcher, so there the lease is always granted.
#[derive(Debug)]
pub struct Lease {
    name: String,
    token: Token,
    term: Duration,
    /// The time just before the request was sent. Counting from it makes the lease expire locally
    /// before it expires in the database.
    asked_at: Instant,
}

impl Lease {
    /// Acquires the lease. Returns `None` if it is already held.
    pub fn acquire(
        connection: &Connection,
        name: &str,
        term: Duration,
    ) -> Result<Option<Self>, StoreError> {
        // An expiry more than two terms ahead was written before the clock was set back, and counts
        // as expired.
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

    /// Extends the lease by another term. Returns false if another watcher has taken it.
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

    /// How much longer the holder may work. A tenth of the term is held back, in case our clock and
    /// the database's run at different rates.
    pub fn remaining(&self) -> Duration {
        (self.term * 9 / 10).saturating_sub(self.asked_at.elapsed())
    }

    /// Checks that we still hold the lease. Call it first in a transaction that writes: if it
    /// returns true, no other watcher can take the lease until that transaction ends.
    pub fn check(&self, connection: &Connection) -> Result<bool, StoreError> {
        self.finds(connection, "SELECT 1 FROM named_lease WHERE name = $1 AND token = $2 FOR SHARE")
    }

    pub fn release(self, connection: &Connection) -> Result<(), StoreError> {
        let sql =
            "UPDATE named_lease SET expires_at = 0 WHERE name = $1 AND token = $2 RETURNING 1";
        self.finds(connection, sql).map(drop)
    }

    /// Runs a statement with this lease's name and token, and returns whether it gave a row. Always
    /// true on SQLite.
    fn finds(&self, connection: &Connection, sql: &str) -> Result<bool, StoreError> {
        Ok(!connection.is_postgres()
            || connection.first(sql, &[&self.name, &self.token], |_| Ok(()))?.is_some())
    }
}
