//! Keeping a partition's earlier owners from writing to it.
//!
//! The `fence` table lies beside the devices, and has each partition's highest token. A new owner
//! raises it before reading anything. Every write locks the rows of its partitions and checks them, so
//! it is either committed before the new owner's first read, or refused.

use crate::store::{
    Connection, Partition, Partitions, Poll, Result, Row, StoreError, Token, partition::Tenures,
    write::inventory_sync::Scope,
};

pub struct Fence {
    /// The partitions of this server.
    share: Partitions,
    tenures: Tenures,
    /// The stored tokens, as last seen.
    seen: [Option<Token>; Partition::COUNT],
}

impl Fence {
    pub fn new(share: Partitions) -> Self {
        Self { share, tenures: [None; _], seen: [None; _] }
    }

    /// Returns the partitions that are newly held.
    pub fn set_tenures(&mut self, new: &Tenures) -> Partitions {
        let old = std::mem::replace(&mut self.tenures, *new);
        let token = |tenures: &Tenures, of: &Partition| tenures[of.index()].map(|it| it.token);
        let has_gained =
            |it: &Partition| token(new, it).is_some() && token(new, it) != token(&old, it);
        self.share.iter().filter(has_gained).collect()
    }

    /// The partitions whose tenure is not known to be over.
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        for partition in self.share.iter() {
            let tenure = self.tenures[partition.index()];
            if let Some(tenure) = tenure.filter(|it| self.seen[partition.index()] == Some(it.token))
            {
                scope.held.insert(partition);
                if tenure.prunes {
                    scope.pruned.insert(partition);
                }
            }
        }
        scope
    }

    /// The stored tokens that are higher than those of the tenures.
    pub fn higher(&self) -> Vec<(Partition, Token)> {
        let higher = |partition: Partition| {
            let (tenure, seen) = (self.tenures[partition.index()]?, self.seen[partition.index()]?);
            (seen > tenure.token).then_some((partition, seen))
        };
        self.share.iter().filter_map(higher).collect()
    }

    /// Whether a poll's token is the highest, after [`raise`](Self::raise).
    pub fn admits(&self, poll: &Poll) -> bool {
        self.seen[poll.key.partition().index()] == Some(poll.token)
    }

    /// Raises the stored tokens to those of our tenures and of these polls, where they are lower.
    pub fn raise<'a>(
        &mut self,
        connection: &Connection,
        polls: impl Iterator<Item = &'a Poll>,
    ) -> Result<()> {
        let mut wanted = self.tenures.map(|tenure| tenure.map(|it| it.token));
        for poll in polls {
            let highest = &mut wanted[poll.key.partition().index()];
            *highest = Some(poll.token).max(*highest);
        }
        let (partitions, tokens): (Vec<Partition>, Vec<Token>) = (self.share.iter())
            .filter(|it| wanted[it.index()] > self.seen[it.index()])
            .filter_map(|it| Some((it, wanted[it.index()]?)))
            .unzip();
        if partitions.is_empty() {
            return Ok(());
        }
        // Rows are locked in order, here and in `check`, so watchers cannot deadlock.
        let sql = "
            UPDATE fence
            SET token = greatest(token, ($2::bigint[])[array_position($1::smallint[], part)])
            WHERE part = ANY(ARRAY(
                SELECT part FROM fence WHERE part = ANY($1::smallint[]) ORDER BY part FOR UPDATE))
            RETURNING part, token";
        let stored = connection.all(sql, &[&partitions, &tokens], read)?;
        self.note(stored, partitions.len()).map(drop)
    }

    /// Locks these partitions' tokens until the transaction ends, and says whether they are still
    /// those that were last seen.
    pub fn check(&mut self, connection: &Connection, partitions: Partitions) -> Result<bool> {
        let sql = "SELECT part, token FROM fence WHERE part = ANY($1) ORDER BY part FOR SHARE";
        self.note(connection.all(sql, &[&partitions], read)?, partitions.len())
    }

    fn note(&mut self, stored: Vec<(Partition, Token)>, expected: usize) -> Result<bool> {
        if stored.len() != expected {
            let cause = format!("the server for partitions {} does not hold them", self.share);
            return Err(StoreError::Database(cause));
        }
        let mut is_unchanged = true;
        for (partition, token) in stored {
            is_unchanged &= self.seen[partition.index()].replace(token) == Some(token);
        }
        Ok(is_unchanged)
    }
}

fn read(row: &Row<'_>) -> Result<(Partition, Token)> {
    Ok((row.get(0)?, row.get(1)?))
}
