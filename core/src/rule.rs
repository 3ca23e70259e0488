//! The name of the rule that gave a result, as checks, pages and JSON show it.

use std::borrow::Cow;

use derive_more::{Deref, Display};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, Deref)]
#[deref(forward)]
pub struct RuleId(Cow<'static, str>);

impl RuleId {
    pub const CLAIMS: Self = Self::named("claims");
    pub const EMPTY_TESTS: Self = Self::named("empty_tests");
    pub const FACTS: Self = Self::named("facts");
    pub const FORK: Self = Self::named("setup.fork");
    pub const GATE: Self = Self::named("gate");
    pub const GIT: Self = Self::named("git");
    pub const LEFT_OUT: Self = Self::named("left_out");
    pub const MERGE: Self = Self::named("merge");
    pub const POLICY: Self = Self::named("policy");
    pub const PROTECTED: Self = Self::named("protected");
    pub const SANDBOX: Self = Self::named("sandbox");
    pub const SCOPE: Self = Self::named("scope");
    pub const SETUP: Self = Self::named("setup");
    pub const STOP: Self = Self::named("stop");
    pub const TRIPWIRES: Self = Self::named("tripwires");
    pub const UNCLEAR_CLAIM: Self = Self::named("claims.unclear");
    pub const WEAKENED_TESTS: Self = Self::named("weakened_tests");

    const fn named(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    /// Of an environment other than the default one.
    pub fn setup_of(environment: &str) -> Self {
        Self(format!("setup@{environment}").into())
    }

    pub fn oracle(id: &str) -> Self {
        Self(format!("oracle.{id}").into())
    }

    pub fn base_tests(oracle: &str) -> Self {
        Self(format!("oracle.{oracle}.base_tests").into())
    }

    pub fn task(id: &str) -> Self {
        Self(format!("task.{id}").into())
    }

    pub fn attempts(task: &str) -> Self {
        Self(format!("task.{task}.attempts").into())
    }

    pub fn withdrawn(task: &str) -> Self {
        Self(format!("task.{task}.withdrawn").into())
    }

    /// Of a `[[rule]]` in the policy.
    pub fn rule(id: &str) -> Self {
        Self(format!("rule.{id}").into())
    }

    pub fn proof(rule: &str) -> Self {
        Self(format!("rule.{rule}.proof").into())
    }

    /// Whether it is about an oracle, or about that oracle's run with the base's tests.
    pub fn is_of_oracle(&self) -> bool {
        self.starts_with("oracle.")
    }

    pub fn is_of_setup(&self) -> bool {
        *self == Self::SETUP || self.starts_with("setup@")
    }

    pub fn is_of_task(&self) -> bool {
        self.starts_with("task.")
    }
}

impl AsRef<str> for RuleId {
    fn as_ref(&self) -> &str {
        self
    }
}
