#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    skidway_mysql::fuzzing::transcode(input);
});
