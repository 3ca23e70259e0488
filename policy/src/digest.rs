use serde::Serialize;
use sha2::{Digest, Sha256};

/// The SHA-256 of a value's JSON form, in hex. Equal values have equal digests.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("digested values have string keys only");
    sha256(&json)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
