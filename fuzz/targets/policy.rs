#![no_main]

use mergegate_policy::Policy;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match Policy::parse(bytes) {
    Ok(policy) => {
        assert!(!policy.oracles.is_empty());
        assert!(policy.oracles.iter().flat_map(|oracle| &oracle.needs).all(|id| policy.oracle(id).is_some()));
    }
    Err(problems) => assert!(!problems.to_string().is_empty()),
});
