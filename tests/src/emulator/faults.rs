//! Failures that a test injects between a client and the emulator.

use std::time::Duration;

use super::http::{Reply, Request};

/// Applies `effect` to the next `times` requests that match, git's included.
#[derive(Clone, Debug)]
pub struct Fault {
    /// An HTTP method, or `*` for any.
    pub method: String,
    pub path_contains: String,
    pub body_contains: &'static str,
    pub times: usize,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    /// Answers without acting. `retry_after` is in seconds.
    Refuse { status: u16, retry_after: Option<u64> },
    /// Acts, then answers as if it had not.
    ActThenFail { status: u16 },
    /// Answers as usual, but only once the faults are cleared or 50 seconds have passed.
    Stall,
    /// Answers as usual, after so long.
    Delay(Duration),
}

impl Fault {
    /// A fault that strikes once.
    pub fn new(method: &str, path_contains: &str, effect: Effect) -> Self {
        Self {
            method: method.to_owned(),
            path_contains: path_contains.to_owned(),
            body_contains: "",
            times: 1,
            effect,
        }
    }

    pub fn refuse(method: &str, path_contains: &str, status: u16) -> Self {
        Self::new(method, path_contains, Effect::Refuse { status, retry_after: None })
    }

    /// A secondary rate limit: 403 with `retry-after`, while quota remains.
    pub fn rate_limit(method: &str, path_contains: &str, seconds: u64) -> Self {
        Self::new(method, path_contains, Effect::Refuse { status: 403, retry_after: Some(seconds) })
    }

    pub fn act_then_fail(method: &str, path_contains: &str, status: u16) -> Self {
        Self::new(method, path_contains, Effect::ActThenFail { status })
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes until the faults are cleared.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    fn matches(&self, request: &Request) -> bool {
        self.times > 0
            && (self.method == "*" || self.method.eq_ignore_ascii_case(&request.method))
            && request.path.contains(&self.path_contains)
            && (self.body_contains.is_empty() || request.json.to_string().contains(self.body_contains))
    }
}

pub(super) fn apply(effect: Option<Effect>, act: impl FnOnce() -> Reply) -> Reply {
    match effect {
        None | Some(Effect::Stall) => act(),
        Some(Effect::Delay(pause)) => {
            std::thread::sleep(pause);
            act()
        }
        Some(Effect::Refuse { status, retry_after: Some(seconds) }) => {
            Reply::error(status, "You have exceeded a secondary rate limit.")
                .with_header("retry-after", seconds)
        }
        Some(Effect::Refuse { status, retry_after: None }) => Reply::error(status, "Injected fault"),
        Some(Effect::ActThenFail { status }) => {
            act();
            Reply::error(status, "Injected fault")
        }
    }
}

pub(super) fn strike(faults: &mut [Fault], request: &Request) -> Option<Effect> {
    let fault = faults.iter_mut().find(|fault| fault.matches(request))?;
    fault.times -= 1;
    Some(fault.effect)
}
