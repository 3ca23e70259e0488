#![no_main]

use mergegate_reports::{Tests, locate, read_junit};

libfuzzer_sys::fuzz_target!(|xml: &[u8]| {
    let mut tests = Tests::default();
    match read_junit(xml, &mut tests) {
        Ok(()) => locate(&mut tests, ["tests/test_a.py".into()], |_| String::new()),
        Err(why) => assert!(!why.to_string().is_empty()),
    }
});
