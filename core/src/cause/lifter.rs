//! Who can lift what blocks a change.

use serde::{Deserialize, Serialize};

use super::CauseKind;

/// Ordered by how much it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifter {
    /// With a better change. A person may still accept a hold as it is.
    Author,
    /// Short of giving up the change, its author can do nothing.
    Person,
}

impl Lifter {
    pub fn label(self) -> &'static str {
        match self {
            Self::Author => "the author can lift this",
            Self::Person => "needs a person",
        }
    }
}

impl CauseKind {
    /// `None` for a cause that blocks nothing, or that only follows from another result.
    pub fn lifted_by(self) -> Option<Lifter> {
        use CauseKind::*;
        match self {
            Passed | TestsPassed | NotCalledFor | BaseTestsHold | Verified | CommandPasses | NoCommand
            | PassesInPart | RuleMet | Approved | TakenAsApproved | Waived => None,
            TestsFailOnBase | TestsNotice | TestsUntried | NothingLost | TripwiresListed | Proved
            | NothingToProve => None,
            Waited | HeldElsewhere => None,

            // What the change's own runs show
            TestsFailed | DoesNotCompile | ExitCode | BadReport | LowCoverage | NoTestPassed | NotClean
            | SealedCheckFailed | NoAnswer | LowScore | OverLimit | Unready | NoOutputs | StaleOutputs
            | QuarantineUnknown | NotQuarantined | ExitedEarly | NewTestsFlaky | MadeFlaky => {
                Some(Lifter::Author)
            }
            // Its tests
            EmptyTests | ChangedTestsEmpty | EmptyTaskTest | EmptyClaim | TestsWeakened | Tripped
            | Unproven => Some(Lifter::Author),
            // Its claims
            CommandFails | RunsNoTest | PassesOnBase | NoTestOnBase | OverLimitOnBase | TaskNotLanded
            | UnknownTask | UnclearClaim | TooManyClaims | OutOfScope => Some(Lifter::Author),
            // Its files
            BreaksPolicy | ConftestImports | LacksTask | LacksChange | Forbidden | Conflict => {
                Some(Lifter::Author)
            }

            // It changes what judges it, and may mean to
            ExpectationChanged | TestsMissing | TestsRemoved | InseparableTests | PluginInstalled
            | ConfigEdited | ProtectedPath | ProtectedKeySet | ProtectedKeyRemoved | ScriptsEdited
            | ConftestEdited | WorkflowEdited | PluginListed | OnceMerged | ClaimWithdrawn => {
                Some(Lifter::Person)
            }
            // No run can settle it
            BaseTestsUnknown | NoSetupOnBase | UnreadyOnBase | TestsInNewFile | NoScriptOnBase
            | OwnScript | UnprovenClaim | SealedElsewhere | LeftOut | AssertionsUntried | ProofUnknown => {
                Some(Lifter::Person)
            }
            // The policy asks for a person
            ForkNeedsApproval | ForkUsesNetwork | AttemptsUsedUp | FurtherAttempt | TooManyTasks
            | NeedsApprovals => Some(Lifter::Person),
            // The trouble is not in the change
            CouldNotRun | NoResult | SetupInputsUntouched | SetupFailsOnBase | SetupUntriedOnBase
            | InputsSkipTests | FailsOnBase | BaseDoesNotCompile | StoppedEarly | InvalidTask | Stopped
            | NoValidPolicy | FactUnknown => Some(Lifter::Person),
        }
    }

    /// Whether a test of the base fails or is gone. Only the author knows if that is a bug or the point of the change.
    pub fn may_be_a_mistake(self) -> bool {
        matches!(self, Self::ExpectationChanged | Self::TestsMissing)
    }
}
