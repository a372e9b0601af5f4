//! Device ids, profiles and inventories, as users write them.

#[path = "../../../tests/support/damage.rs"]
mod damage;
mod damaged;
mod device_id;
mod docsis;
mod inventory;
mod pasted;
mod plant;
mod profile;
mod properties;

fn shown<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
