#![no_main]

#[cfg(feature = "service")]
#[path = "../../service/tests/inputs/properties/record.rs"]
mod record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cablewatch_fuzz::snapshot::check(bytes);
    #[cfg(feature = "service")]
    record::check(bytes);
});
