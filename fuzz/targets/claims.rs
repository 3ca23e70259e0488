#![no_main]

use mergegate_policy::{Claim, find_claims};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let claims = find_claims(&format!("Task: first\n\n{text}"), Some("acme/widget"));
    assert!(claims.contains(&Claim::Id("first".into())), "what follows a claim has hidden it");
});
