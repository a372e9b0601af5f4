#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cablewatch_fuzz::message::check(bytes);
    cablewatch_fuzz::reply::check(bytes);
    cablewatch_fuzz::trap::check(bytes);
});
