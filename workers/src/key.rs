use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use mergegate_oracles::EvidenceKey;

const SHORTEST: usize = 32;

/// What the gate and its workers share. It has no `Debug`, so it cannot slip into a log.
#[derive(Clone)]
pub struct WorkerKey {
    pub(crate) evidence: EvidenceKey,
    /// The same in every version, so that two versions can tell each other that they differ.
    /// GCM-SIV, because years of random nonces under one key would be too many for plain GCM.
    cipher: Arc<LessSafeKey>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected at least {SHORTEST} characters; `openssl rand -hex 32` makes a good key")]
pub struct ShortKey;

/// Sealed into a message, so that a call cannot pass for a reply.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    Call = 1,
    Reply = 2,
}

impl FromStr for WorkerKey {
    type Err = ShortKey;

    fn from_str(secret: &str) -> Result<Self, ShortKey> {
        let secret = secret.trim().as_bytes();
        if secret.len() < SHORTEST {
            return Err(ShortKey);
        }
        let root = Salt::new(HKDF_SHA256, b"mergegate workers").extract(secret);
        let derived = root.expand(&[b"messages"], &AES_256_GCM_SIV).expect("HKDF can give 32 bytes");
        let cipher = Arc::new(LessSafeKey::new(UnboundKey::from(derived)));
        Ok(Self { evidence: EvidenceKey::new(secret), cipher })
    }
}

impl WorkerKey {
    pub(crate) fn seal(&self, way: Way, mut bytes: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
        let mut nonce = [0; NONCE_LEN];
        aws_lc_rs::rand::fill(&mut nonce)?;
        self.cipher.seal_in_place_append_tag(Nonce::from(&nonce), Aad::from([way as u8]), &mut bytes)?;
        bytes.extend(nonce);
        Ok(bytes)
    }

    pub(crate) fn open(&self, way: Way, sealed: &[u8]) -> Option<Vec<u8>> {
        let (bytes, nonce) = sealed.split_last_chunk::<NONCE_LEN>()?;
        let mut bytes = bytes.to_vec();
        let length =
            self.cipher.open_in_place(Nonce::from(nonce), Aad::from([way as u8]), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_opens_only_unaltered_with_its_key_and_on_its_way() {
        let [key, other] = ["a", "b"].map(|letter| letter.repeat(SHORTEST).parse::<WorkerKey>().unwrap());
        let sealed = key.seal(Way::Call, b"token".to_vec()).unwrap();
        assert_eq!(key.open(Way::Call, &sealed).unwrap(), b"token");
        assert_ne!(sealed, key.seal(Way::Call, b"token".to_vec()).unwrap());
        assert_eq!((other.open(Way::Call, &sealed), key.open(Way::Reply, &sealed)), (None, None));
        for at in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[at] ^= 1;
            assert_eq!((key.open(Way::Call, &altered), key.open(Way::Call, &sealed[..at])), (None, None));
        }
    }
}
