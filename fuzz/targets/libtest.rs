#![no_main]

use mergegate_reports::{Runner, locate_failures};

libfuzzer_sys::fuzz_target!(|output: &str| {
    if let Ok(mut tests) = Runner::Cargo.read_output(output).tests {
        assert!(output.contains("test result: "), "results without their totals count");
        locate_failures(&mut tests, ["src/lib.rs".into()]);
    }
});
