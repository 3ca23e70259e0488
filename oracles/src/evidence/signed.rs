//! The one way that evidence leaves the process: as signed bytes, bound to what they answer.

use hmac::{Hmac, KeyInit, Mac};
use mergegate_core::Digest;
use mergegate_policy::Job;
use sha2::Sha256;

use super::Evidence;

const SIGNATURE_BYTES: usize = 32;

/// Whoever holds it can make any evidence. It has no `Debug`, so it cannot slip into a log.
#[derive(Clone)]
pub struct EvidenceKey(Hmac<Sha256>);

#[derive(Debug, thiserror::Error)]
#[error("it is not signed with this key, for this job, by this version of mergegate")]
pub struct Forged;

impl EvidenceKey {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    fn mac(&self, subject: &[&str], body: &[u8]) -> Hmac<Sha256> {
        let subject = Digest::of(&(env!("CARGO_PKG_VERSION"), subject));
        self.0.clone().chain_update(&*subject).chain_update(body)
    }

    /// `subject` says what the bytes are, and what they are about. It is signed, and not sent.
    pub fn sign(&self, subject: &[&str], body: &[u8]) -> Vec<u8> {
        [&self.mac(subject, body).finalize().into_bytes(), body].concat()
    }

    pub fn verify<'a>(&self, subject: &[&str], signed: &'a [u8]) -> Result<&'a [u8], Forged> {
        let (signature, body) = signed.split_at_checked(SIGNATURE_BYTES).ok_or(Forged)?;
        self.mac(subject, body).verify_slice(signature).map(|()| body).map_err(|_| Forged)
    }
}

impl Evidence {
    /// `ticket` names one request to run the job, so that the bytes cannot answer a later one.
    pub fn to_signed(&self, key: &EvidenceKey, ticket: &str) -> Vec<u8> {
        self.sign_as(key, &["evidence", &self.job.digest(), ticket])
    }

    pub fn from_signed(key: &EvidenceKey, job: &Job, ticket: &str, signed: &[u8]) -> Result<Self, Forged> {
        Self::verify_as(key, &["evidence", &job.digest(), ticket], job, signed)
    }
}

/// Writes and reads the fields as a tuple, since `Evidence` itself must not be serializable. One list serves both
/// ways, so that no two can be swapped, and one that is left out does not compile.
macro_rules! signed_fields {
    ($($field:ident),+) => {
        impl Evidence {
            pub(crate) fn sign_as(&self, key: &EvidenceKey, subject: &[&str]) -> Vec<u8> {
                key.sign(subject, &serde_json::to_vec(&($(&self.$field),+)).unwrap_or_default())
            }

            pub(crate) fn verify_as(
                key: &EvidenceKey,
                subject: &[&str],
                job: &Job,
                signed: &[u8],
            ) -> Result<Self, Forged> {
                let ($($field),+) = serde_json::from_slice(key.verify(subject, signed)?).map_err(|_| Forged)?;
                Ok(Self { job: Box::new(job.clone()), $($field),+ })
            }
        }
    };
}

signed_fields! {
    ending, log, service_logs, artifacts, bad_outputs, notes, tests, coverage, leftovers, grade, signs, plugins,
    runs, duration, flaky, reused
}

#[cfg(test)]
mod tests {
    use mergegate_core::CommitId;
    use mergegate_policy::{JobId, TreeSpec};
    use mergegate_sandbox::Ending;

    use super::*;

    #[test]
    fn wall_2_signed_evidence_answers_only_its_own_job_and_ticket() {
        let job = |digit: &str| {
            let revision: mergegate_core::Revision = digit.repeat(40).parse::<CommitId>().unwrap().into();
            Job::new(JobId::Setup("default".into()), TreeSpec::from(revision))
        };
        let (key, other_key) = (EvidenceKey::new(b"one"), EvidenceKey::new(b"other"));
        let signed = Evidence::new(&job("a"), Ending::Exited(1)).to_signed(&key, "first");
        assert_eq!(
            Evidence::from_signed(&key, &job("a"), "first", &signed).unwrap().ending,
            Ending::Exited(1)
        );

        let at = signed.windows(10).position(|part| part == b"\"Exited\":1").unwrap() + 9;
        let altered = [&signed[..at], b"0", &signed[at + 1..]].concat();
        assert!(Evidence::from_signed(&key, &job("a"), "first", &altered).is_err());
        assert!(Evidence::from_signed(&other_key, &job("a"), "first", &signed).is_err());
        assert!(Evidence::from_signed(&key, &job("b"), "first", &signed).is_err());
        assert!(Evidence::from_signed(&key, &job("a"), "second", &signed).is_err());
        assert!(Evidence::from_signed(&key, &job("a"), "first", &signed[..20]).is_err());
    }
}
