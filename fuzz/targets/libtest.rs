#![no_main]

use mergegate_reports::{Runner, locate};

libfuzzer_sys::fuzz_target!(|output: &str| {
    if let Ok(mut tests) = Runner::Cargo.read_output(output).tests {
        assert!(output.contains("test result: "), "results without their totals count");
        locate(&mut tests, ["src/lib.rs".into()], |_| String::new());
    }
});
