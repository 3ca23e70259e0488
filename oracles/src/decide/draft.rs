use mergegate_policy::HeldItem;

use crate::record::{ResultRecord, TaskRecord};

/// A result before people's approvals are counted.
pub(super) struct Draft {
    pub(super) result: ResultRecord,
    /// What must be accepted to lift a `hold`. With none, no approval lifts it.
    pub(super) items: Vec<HeldItem>,
    /// While it is held, a task whose command passes is a `policy_breach`.
    pub(super) breaches: bool,
    pub(super) task: Option<TaskRecord>,
}

impl From<ResultRecord> for Draft {
    fn from(result: ResultRecord) -> Self {
        Self { result, items: Vec::new(), breaches: false, task: None }
    }
}
