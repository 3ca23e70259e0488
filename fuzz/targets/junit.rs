#![no_main]

#[path = "../../tests/tests/properties/private.rs"]
mod private;

use private::{git, github, read_junit, report};

libfuzzer_sys::fuzz_target!(|xml: &[u8]| match read_junit(xml) {
    Ok(mut tests) => report::locate_failures(&mut tests, &git::Listing(&["tests/test_a.py"])),
    Err(why) => assert!(why.starts_with("the report")),
});
