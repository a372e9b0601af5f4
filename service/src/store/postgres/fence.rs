//! Fencing: stops a partition's previous owners from writing to it.
//!
//! The `fence` table is on the same server as the devices, and holds each partition's highest
//! token. A new owner raises the token before it reads anything. Every write locks the fence rows
//! of its partitions and checks their tokens. So an old owner's write either commits before the new
//! owner's first read, or is refused.

use crate::store::{
    Connection, Partition, Partitions, Poll, Result, Row, StoreError, Token, partition::Ownerships,
    write::inventory_sync::Scope,
};

pub struct Fence {
    /// The partitions that this server holds.
    partitions: Partitions,
    ownerships: Ownerships,
    /// The tokens in the `fence` table, as last read.
    seen: [Option<Token>; Partition::COUNT],
    has_raised: bool,
}

impl Fence {
    pub fn new(partitions: Partitions) -> Self {
        Self { partitions, ownerships: [None; _], seen: [None; _], has_raised: false }
    }

    /// Records which partitions this watcher owns. Returns those that it has gained, or now owns
    /// under a new token.
    pub fn set_tenures(&mut self, new: &Ownerships) -> Partitions {
        let old = std::mem::replace(&mut self.ownerships, *new);
        let token =
            |ownerships: &Ownerships, of: &Partition| ownerships[of.index()].map(|it| it.token);
        let has_gained =
            |it: &Partition| token(new, it).is_some() && token(new, it) != token(&old, it);
        self.partitions.iter().filter(has_gained).collect()
    }

    /// The partitions that this watcher may write to: those where its token is the one last seen in
    /// the `fence` table.
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        for partition in self.partitions.iter() {
            let ownership = self.ownerships[partition.index()];
            if let Some(ownership) =
                ownership.filter(|it| self.seen[partition.index()] == Some(it.token))
            {
                scope.held.insert(partition);
                if ownership.prunes {
                    scope.pruned.insert(partition);
                }
            }
        }
        scope
    }

    /// The owned partitions whose stored token is higher than ours, each with that stored token.
    pub fn higher(&self) -> Vec<(Partition, Token)> {
        let higher = |partition: Partition| {
            let (ownership, seen) =
                (self.ownerships[partition.index()]?, self.seen[partition.index()]?);
            (seen > ownership.token).then_some((partition, seen))
        };
        self.partitions.iter().filter_map(higher).collect()
    }

    /// Whether the poll was made under its partition's highest token. Call [`raise`](Self::raise)
    /// first.
    pub fn admits(&self, poll: &Poll) -> bool {
        self.seen[poll.key.partition().index()] == Some(poll.token)
    }

    /// Raises each partition's stored token to the highest token of our ownership and of these
    /// polls. A stored token is never lowered.
    pub fn raise<'a>(
        &mut self,
        connection: &Connection,
        polls: impl Iterator<Item = &'a Poll>,
    ) -> Result<()> {
        let mut wanted = self.ownerships.map(|ownership| ownership.map(|it| it.token));
        for poll in polls {
            let highest = &mut wanted[poll.key.partition().index()];
            *highest = Some(poll.token).max(*highest);
        }
        let (partitions, tokens): (Vec<Partition>, Vec<Token>) = (self.partitions.iter())
            .filter(|it| wanted[it.index()] > self.seen[it.index()])
            .filter_map(|it| Some((it, wanted[it.index()]?)))
            .unzip();
        if partitions.is_empty() {
            return Ok(());
        }
        // Rows are locked in the order of their partitions, both here and in `check`, so watchers
        // cannot deadlock.
        let sql = "
            UPDATE fence
            SET token = greatest(token, ($2::bigint[])[array_position($1::smallint[], part)])
            WHERE part = ANY(ARRAY(
                SELECT part FROM fence WHERE part = ANY($1::smallint[]) ORDER BY part FOR UPDATE))
            RETURNING part, token";
        let stored = connection.all(sql, &[&partitions, &tokens], read)?;
        self.has_raised = true;
        self.note(stored, partitions.len()).map(drop)
    }

    /// Whether this watcher has taken over any partition since the last call.
    pub fn take_raised(&mut self) -> bool {
        std::mem::take(&mut self.has_raised)
    }

    /// Locks these partitions' fence rows until the transaction ends. Returns whether their tokens
    /// are unchanged since they were last read.
    pub fn check(&mut self, connection: &Connection, partitions: Partitions) -> Result<bool> {
        let sql = "SELECT part, token FROM fence WHERE part = ANY($1) ORDER BY part FOR SHARE";
        self.note(connection.all(sql, &[&partitions], read)?, partitions.len())
    }

    fn note(&mut self, stored: Vec<(Partition, Token)>, expected: usize) -> Result<bool> {
        if stored.len() != expected {
            let cause = format!("the server for partitions {} does not hold them", self.partitions);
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
