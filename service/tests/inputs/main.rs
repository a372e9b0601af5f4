//! Device ids, profiles and inventories, as users write them.

mod device_id;
mod docsis;
mod inventory;
mod pasted;
mod plant;
mod profile;

fn shown<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
