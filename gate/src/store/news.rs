//! A webhook, as far as it is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::{CommitId, Digest};
use mergegate_policy::Claim;
use tokio::sync::oneshot;

use super::error::StoreError;

pub(crate) struct Delivery {
    pub(crate) id: String,
    pub(crate) event: String,
    pub(crate) action: Option<String>,
    pub(crate) repository_id: Option<u64>,
    pub(crate) news: Option<News>,
    pub(crate) received_at: Timestamp,
}

/// What a webhook tells and no later read of the REST API could. Bodies are given as digests.
pub(crate) enum News {
    Rerun { head: CommitId },
    CommentEdited { id: u64 },
    Reviewed { review: u64, head: CommitId },
    BodyEditedByBot { pull: u64, body: Digest, earlier_body: Digest, earlier_claims: BTreeSet<Claim> },
    BodyWrittenByOwner { pull: u64, body: Digest },
}

/// Tells the sender whether it is stored.
type Receipt = oneshot::Sender<Result<(), Arc<StoreError>>>;

/// Deliveries that wait for the disk. Those that come during one write share the next.
#[derive(Default)]
pub(super) struct Waiting {
    pub(super) deliveries: Vec<(Delivery, Receipt)>,
    pub(super) has_writer: bool,
}
