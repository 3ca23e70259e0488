//! Reads with ETags. Every read still asks GitHub, but one that finds nothing new costs no quota.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::error::GitHubError;
use super::tokens::Scope;
use super::transport::{Call, Reply};
use crate::lock;

const MAX_BYTES: usize = 128 << 20;
/// For its key, its headers and its place in the map.
const BYTES_BESIDE_A_BODY: usize = 2 << 10;

type Key = (Option<Scope>, String);

#[derive(Default)]
pub(super) struct KnownReplies(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Each with the time of its last use.
    replies: HashMap<Key, (Arc<Reply>, Instant)>,
    bytes: usize,
}

impl KnownReplies {
    pub(super) async fn revalidate(
        &self,
        scope: Option<Scope>,
        call: Call,
        send: impl AsyncFnOnce(Call) -> Result<Reply, GitHubError>,
    ) -> Result<Arc<Reply>, GitHubError> {
        let Some(key) = call.path_of_read().map(|path| (scope, path.to_owned())) else {
            return send(call).await.map(Arc::new);
        };
        let known = self.known().replies.get(&key).map(|(reply, _)| Arc::clone(reply));
        let reply = send(call.unless_still(known.as_ref().and_then(|known| known.etag()))).await?;
        let reply = known.filter(|_| reply.is_unchanged()).unwrap_or_else(|| Arc::new(reply));
        if reply.etag().is_some() {
            self.known().keep(key, Arc::clone(&reply));
        }
        Ok(reply)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.0)
    }
}

impl Known {
    fn keep(&mut self, key: Key, reply: Arc<Reply>) {
        let weight = |reply: &Reply| reply.size() + BYTES_BESIDE_A_BODY;
        self.bytes += weight(&reply);
        self.bytes -=
            self.replies.insert(key, (reply, Instant::now())).map_or(0, |(older, _)| weight(&older));
        if self.bytes > MAX_BYTES {
            let mut uses: Vec<Instant> = self.replies.values().map(|(_, used)| *used).collect();
            let quarter = uses.len() / 4;
            let (_, oldest_kept, _) = uses.select_nth_unstable(quarter);
            self.replies.retain(|_, (_, used)| used > oldest_kept);
            self.bytes = self.replies.values().map(|(reply, _)| weight(reply)).sum();
        }
    }
}
