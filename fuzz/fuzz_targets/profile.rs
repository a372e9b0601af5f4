#![no_main]

#[path = "../../service/tests/inputs/properties/profile.rs"]
mod profile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    profile::check(bytes);
});
