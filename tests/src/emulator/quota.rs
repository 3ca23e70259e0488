//! The installation's rate limits, and the conditional requests that spare them.

use std::time::Instant;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::auth::INSTALLATION_ID;
use super::http::{Body, Reply, Request};
use super::model::now;

const HOURLY_LIMIT: u64 = 5000;
/// So many checks, comments and reviews may be created in so many seconds.
const CREATION_LIMITS: [(usize, u64); 2] = [(80, 60), (500, 3600)];

#[derive(Default)]
pub struct Quota {
    /// Counted once a call is answered, so that a free one never shows for a moment.
    pub spent: u64,
    /// Outside a window the quota never runs out, so that long tests need not care.
    pub window: Option<Window>,
    created: Vec<Instant>,
}

pub struct Window {
    pub remaining: u64,
    pub reset: Timestamp,
}

impl Quota {
    fn open_window(&mut self) -> Option<&mut Window> {
        self.window.as_mut().filter(|window| window.reset > Timestamp::now())
    }

    pub fn spend(&mut self) -> Result<(), Reply> {
        if let Some(window) = self.open_window() {
            window.remaining = window.remaining.checked_sub(1).ok_or_else(|| {
                Reply::error(403, format!("API rate limit exceeded for installation ID {INSTALLATION_ID}."))
            })?;
        }
        Ok(())
    }

    pub fn create(&mut self) -> Result<(), Reply> {
        let within = |seconds| self.created.iter().filter(|at| at.elapsed().as_secs() < seconds).count();
        if CREATION_LIMITS.into_iter().any(|(most, seconds)| within(seconds) >= most) {
            let message = "You have exceeded a secondary rate limit and have been temporarily blocked from content creation.";
            return Err(Reply::error(403, message).with_header("retry-after", 60));
        }
        self.created.push(Instant::now());
        Ok(())
    }

    pub fn refund(&mut self) {
        if let Some(window) = self.open_window() {
            window.remaining += 1;
        }
    }

    pub fn with_headers(&mut self, reply: Reply) -> Reply {
        let (remaining, reset) = match self.open_window() {
            Some(window) => (window.remaining, window.reset.as_second()),
            None => (HOURLY_LIMIT - 1, now().as_second() + 3600),
        };
        reply
            .with_header("x-ratelimit-limit", HOURLY_LIMIT.max(remaining))
            .with_header("x-ratelimit-remaining", remaining)
            .with_header("x-ratelimit-used", HOURLY_LIMIT.saturating_sub(remaining))
            .with_header("x-ratelimit-reset", reset)
            .with_header("x-ratelimit-resource", "core")
    }
}

/// Tags a successful read, or answers 304 if the caller has it already.
pub fn conditional(request: &Request, reply: Reply) -> Reply {
    let ("GET", 200, Body::Json(body)) = (request.method.as_str(), reply.status, &reply.body) else {
        return reply;
    };
    // GitHub's replies vary by credentials, so a client must not count on a tag outliving its token.
    let credentials = request.header("authorization").unwrap_or_default();
    let tag = format!("\"{}\"", hex::encode(Sha256::digest(format!("{credentials}:{body}"))));
    let mut known = request.header("if-none-match").unwrap_or_default().split(',');
    let unchanged = known.any(|known| known.trim().trim_start_matches("W/") == tag);
    if unchanged { Reply::raw(304, "") } else { reply }.with_header("etag", format!("W/{tag}"))
}
