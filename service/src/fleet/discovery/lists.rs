//! An in-memory copy of the stored lists of modems, one for each CMTS.

use std::{collections::BTreeMap, sync::Arc};

use crate::store::{
    self, Connection, StoreError,
    discovered::{self, CmtsState, Modem},
};

/// Each CMTS's modems, in key order. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Lists(BTreeMap<String, List>);

#[derive(Clone, Debug)]
struct List {
    generation: u64,
    modems: Arc<[Modem]>,
}

impl Lists {
    /// Reads the lists from the store. They are empty if no watcher has created the store yet.
    pub fn load(settings: &store::Settings) -> Result<Self, StoreError> {
        let mut lists = Self::default();
        match Connection::open(settings) {
            Ok(mut connection) => {
                let states = discovered::cmtses(&mut connection)?;
                lists.follow(&mut connection, &states)?;
            }
            Err(StoreError::Missing(_) | StoreError::Older { found: 0, .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(lists)
    }

    pub fn of(&self, cmts: &str) -> &[Modem] {
        self.0.get(cmts).map_or(&[], |list| &list.modems)
    }

    /// Sets a list that did not come from the store.
    pub fn set(&mut self, cmts: &str, modems: Vec<Modem>) {
        self.0.insert(cmts.into(), List { generation: 0, modems: modems.into() });
    }

    /// Reads the lists that have changed, and returns whether there were any. After an error, no
    /// list is updated.
    pub(super) fn follow(
        &mut self,
        connection: &mut Connection,
        states: &[CmtsState],
    ) -> Result<bool, StoreError> {
        let (mut lists, mut has_changed) = (BTreeMap::new(), states.len() != self.0.len());
        for &CmtsState { ref name, generation, .. } in states {
            let list = match self.0.get(name).filter(|it| it.generation == generation) {
                Some(list) => list.clone(),
                None => {
                    has_changed = true;
                    List { generation, modems: discovered::modems(connection, name)?.into() }
                }
            };
            lists.insert(name.clone(), list);
        }
        self.0 = lists;
        Ok(has_changed)
    }
}
