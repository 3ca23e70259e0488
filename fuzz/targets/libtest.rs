#![no_main]

#[path = "../../tests/tests/properties/private.rs"]
mod private;

use private::{git, github, report};

libfuzzer_sys::fuzz_target!(|output: &str| {
    if let Ok(mut tests) = report::read_libtest(output) {
        assert!(output.contains("test result: "), "results without their totals count");
        report::locate_failures(&mut tests, &git::Listing(&["src/lib.rs"]));
    }
});
