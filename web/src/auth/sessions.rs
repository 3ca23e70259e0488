//! Who is signed in. They are kept in memory only, so no person's token reaches the disk.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mergegate_core::Digest;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::github::Person;

/// As long as GitHub's token for a person lasts.
pub const LONGEST_SESSION: Duration = Duration::from_secs(8 * 3600);
const MOST_SESSIONS: usize = 5000;
/// So that one account cannot push out everyone else.
const MOST_OF_ONE_ACCOUNT: usize = 10;

pub struct Session {
    /// `None` for whoever typed the admin token.
    pub person: Option<Person>,
    pub form_token: String,
    started: Instant,
}

/// By the digest of their id, so that the time of a look-up says nothing about an id.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Digest, Arc<Session>>>);

impl Session {
    fn login(&self) -> Option<&str> {
        Some(&self.person.as_ref()?.login)
    }

    fn is_live(&self) -> bool {
        self.started.elapsed() < LONGEST_SESSION && !self.person.as_ref().is_some_and(Person::has_revoked)
    }
}

impl Sessions {
    /// Returns its id.
    pub fn start(&self, person: Option<Person>) -> String {
        let (id, new) = (new_secret(), Session { person, form_token: new_secret(), started: Instant::now() });
        let mut sessions = self.0.lock();
        sessions.retain(|_, session| session.is_live());
        let is_own = |session: &Session| session.login() == new.login();
        let has_too_many = sessions.values().filter(|session| is_own(session)).count() >= MOST_OF_ONE_ACCOUNT;
        let is_full = sessions.len() >= MOST_SESSIONS;
        let may_go =
            sessions.iter().filter(|(_, session)| if has_too_many { is_own(session) } else { is_full });
        if let Some(oldest) = may_go.min_by_key(|(_, session)| session.started).map(|(key, _)| *key) {
            sessions.remove(&oldest);
        }
        sessions.insert(Digest::of(&id), Arc::new(new));
        id
    }

    pub fn find(&self, id: &str) -> Option<Arc<Session>> {
        self.0.lock().get(&Digest::of(&id)).filter(|session| session.is_live()).cloned()
    }

    pub fn end(&self, id: &str) {
        self.0.lock().remove(&Digest::of(&id));
    }
}

/// 244 random bits, as 64 hex digits.
pub fn new_secret() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    async fn start(sessions: &Sessions, login: &str) -> String {
        advance(Duration::from_millis(1)).await;
        sessions.start(Some(Person::new(login.into(), String::new())))
    }

    #[tokio::test(start_paused = true)]
    async fn a_session_ends_with_age() {
        let sessions = Sessions::default();
        let id = sessions.start(None);
        advance(LONGEST_SESSION - Duration::from_secs(1)).await;
        assert!(sessions.find(&id).is_some());
        advance(Duration::from_secs(1)).await;
        assert!(sessions.find(&id).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn an_account_pushes_out_its_own_sessions_and_only_a_crowd_those_of_others() {
        let sessions = Sessions::default();
        let (other, first) = (start(&sessions, "other").await, start(&sessions, "eager").await);
        for _ in 0..MOST_OF_ONE_ACCOUNT {
            start(&sessions, "eager").await;
        }
        assert!(sessions.find(&other).is_some() && sessions.find(&first).is_none());

        let filler = sessions.find(&start(&sessions, "filler").await).unwrap();
        let room = MOST_SESSIONS - sessions.0.lock().len();
        sessions.0.lock().extend((0..room).map(|key| (Digest::of(&key), Arc::clone(&filler))));
        start(&sessions, "last").await;
        assert!(sessions.find(&other).is_none());
        assert_eq!(sessions.0.lock().len(), MOST_SESSIONS);
    }
}
