#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cablewatch_fuzz::oid::check(bytes);
});
