#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| foxaudit_fuzz::audit(text));
