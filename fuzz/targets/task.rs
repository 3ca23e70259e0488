#![no_main]

use mergegate_policy::Task;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match Task::parse("feature", bytes) {
    Ok(task) => assert!(!task.title.is_empty() && (task.sealed.is_none() || task.verification_cmd.is_some())),
    Err(broken) => assert!(!broken.to_string().is_empty()),
});
