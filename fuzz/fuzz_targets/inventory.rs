#![no_main]

#[path = "../../service/tests/inputs/properties/inventory.rs"]
mod inventory;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    inventory::check(bytes);
});
