//! Makes each published verdict's proof, which only adds to its text. No conclusion waits for it, or rests on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use mergegate_oracles::{Assignment, Evidence, Executor, Memo, Prepared, SavedRun, evaluate};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::Inbox;
use super::outlets::Outlets;
use crate::github::CheckKey;

pub(super) struct Proofs {
    inbox: Arc<Inbox>,
    outlets: Arc<Outlets>,
    under_way: BTreeMap<CheckKey, AbortOnDropHandle<()>>,
}

impl Proofs {
    pub(super) fn new(inbox: &Arc<Inbox>, outlets: &Arc<Outlets>) -> Self {
        Self { inbox: Arc::clone(inbox), outlets: Arc::clone(outlets), under_way: BTreeMap::new() }
    }

    /// `memo` has the runs of the verdict. The run comes back through the inbox, with its proofs.
    pub(super) fn start(&mut self, key: &CheckKey, mut run: SavedRun, prepared: Prepared, memo: Arc<Memo>) {
        let (inbox, own_key) = (Arc::clone(&self.inbox), key.clone());
        let executor = OneAtATime { memo, outlets: Arc::clone(&self.outlets) };
        let task = tokio::spawn(async move {
            let verdict =
                evaluate(&prepared.with_proof(), &executor, &CancellationToken::new(), &|_| {}).await;
            run.record.proofs.clone_from(&verdict.record().proofs);
            if !run.record.proofs.is_empty() {
                inbox.post(|mail| mail.proved.push((own_key, run)));
            }
        });
        self.under_way.insert(key.clone(), AbortOnDropHandle::new(task));
    }

    pub(super) fn stop(&mut self, key: &CheckKey) {
        self.under_way.remove(key);
    }
}

/// All the gate's proofs share one slot, and leave the others to verdicts.
struct OneAtATime {
    memo: Arc<Memo>,
    outlets: Arc<Outlets>,
}

#[async_trait]
impl Executor for OneAtATime {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        assignment.confirmed().await;
        let _turn = self.outlets.proving.lock().await;
        self.memo.run(assignment).await
    }
}
