//! SHA-256 digests, which name a job's inputs, a held item and a plan's basis.

use derive_more::{Deref, Display, FromStr};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::hex::Hex;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, FromStr, Deref,
)]
#[deref(forward)]
pub struct Digest(Hex<64>);

impl Digest {
    /// Of a value's JSON form. Equal values have equal digests.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).expect("digested values have string keys only"))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        ::hex::encode(Sha256::digest(bytes)).parse().expect("a SHA-256 has 64 hex digits")
    }
}
