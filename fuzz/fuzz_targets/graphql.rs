#![no_main]

#[path = "../../service/tests/show/request_property.rs"]
mod request;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    request::check(bytes);
});
