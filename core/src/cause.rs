//! Why a result is what it is. Logic matches on a cause; only its `Display` makes the sentence that people read.

mod lifter;
mod protected;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use strum::EnumDiscriminants;

pub use self::lifter::Lifter;
pub use self::protected::{ConftestEdit, ScriptEdit, Trigger};
use crate::path::RepoPath;
use crate::rule::RuleId;
use crate::tripwire::Tripwire;
use crate::words::{count, some_of};

/// Each sentence is about the change, or about the job that the result is named for.
#[derive(Debug, Clone, PartialEq, Serialize, Display, EnumDiscriminants)]
#[strum_discriminants(name(CauseKind), derive(Serialize, Deserialize), serde(rename_all = "snake_case"))]
#[strum_discriminants(
    doc = "A cause without its particulars, as a record keeps it. Stored records use these names."
)]
pub enum Cause {
    // One run
    #[display("passed")]
    Passed,
    #[display("{} passed", count(*_0, "test"))]
    TestsPassed(usize),
    #[display("no changed path calls for it")]
    NotCalledFor,
    #[display("{} failed: {}", count(_0.len(), "test"), some_of(_0))]
    TestsFailed(Vec<String>),
    #[display("{} failed, as on the base: {}", count(_0.len(), "test"), some_of(_0))]
    FailsOnBase(Vec<String>),
    #[display("it does not compile, with the same errors as the base")]
    BaseDoesNotCompile,
    #[display("{} passed, and failed when run again: {}", count(_0.len(), "new test"), some_of(_0))]
    NewTestsFlaky(Vec<String>),
    #[display(
        "an excused test failed, and may have kept other tests or later steps from running; have the runner go on \
         after a failure, and make the tests the last step"
    )]
    StoppedEarly,
    #[display("it does not compile")]
    DoesNotCompile,
    #[display("{}", describe_exit(*_0))]
    ExitCode(i32),
    #[display("{}{why}", when(*code != 0, format!("{}, and ", describe_exit(*code))))]
    BadReport {
        code: i32,
        why: String,
    },
    #[display("its coverage is below the threshold")]
    LowCoverage,
    #[display("no test passed")]
    NoTestPassed,
    #[display("it is not clean: it changed or left {}", some_of(_0))]
    NotClean(Vec<RepoPath>),
    #[display("the sealed check failed")]
    SealedCheckFailed,
    #[display("it printed no answer")]
    NoAnswer,
    #[display("its score is below {_0}")]
    LowScore(f64),
    /// The sandbox ended it, and says at which limit.
    OverLimit(String),
    /// A tool, a service or a build that it needs could not be had, and the text says why.
    Unready(String),
    #[display("it wrote no file that `outputs` lists")]
    NoOutputs,
    #[display(
        "its `outputs` differ from what is committed at {}; commit what it builds, or stop tracking them",
        some_of(_0)
    )]
    StaleOutputs(Vec<RepoPath>),
    /// The sandbox or git says what went wrong, through no fault of the change.
    CouldNotRun(String),
    #[display("not run: it needs `{_0}`, which did not pass")]
    Waited(String),
    #[display("`{_0}` never reported a result")]
    NoResult(String),
    #[display(
        "its `inputs` leave out a file that tests need, which are skipped only with them: {}",
        some_of(_0)
    )]
    InputsSkipTests(Vec<String>),
    #[display("its command passes, but a partial run verifies no task")]
    PassesInPart,
    #[display("{} failed, and the base cannot show what `quarantine` covers ({_1})", some_of(_0))]
    QuarantineUnknown(Vec<String>, Box<Self>),
    #[display(
        "{} failed; `quarantine` covers only tests that the base has, so give a new test a name of its own",
        some_of(_0)
    )]
    NotQuarantined(Vec<String>),

    // `setup`
    #[display("it would run this fork's files with a network, which needs a person's approval")]
    ForkNeedsApproval,
    #[display("runs `setup` on this fork's files, with a network")]
    ForkUsesNetwork,
    #[display("{_0}, with inputs that this change does not touch")]
    SetupInputsUntouched(Box<Self>),
    #[display("{_0}, and it fails on the base too")]
    SetupFailsOnBase(Box<Self>),
    #[display("{_0}, and it could not be tried on the base: {_1}")]
    SetupUntriedOnBase(Box<Self>, Box<Self>),

    // The base's tests
    #[display("{}", _0.map_or("they pass on this code".into(), |tests| format!("the base's {} still hold", count(tests, "test"))))]
    BaseTestsHold(Option<usize>),
    #[display(
        "changes what the base's tests expect; with them, {why}{}",
        when(!missing.is_empty(), format!(", and {} did not run: {}", missing.len(), some_of(missing)))
    )]
    ExpectationChanged {
        why: Box<Self>,
        missing: Vec<String>,
    },
    #[display("makes {} pass and fail by chance, which the base's runs did not: {}", count(_0.len(), "test"), some_of(_0))]
    MadeFlaky(Vec<String>),
    #[display("cannot be compared with the base, whose tests are unknown ({_0})")]
    BaseTestsUnknown(Box<Self>),
    #[display("leaves {} of the base missing or skipped: {}", count(_0.len(), "test"), some_of(_0))]
    TestsMissing(Vec<String>),
    #[display("`{_0}` exited before its tests ran, so {} went missing: {}", count(_1.len(), "test"), some_of(_1))]
    ExitedEarly(String, Vec<String>),
    #[display("renames, moves, skips or removes {}: {}", count(_0.len(), "test"), some_of(_0))]
    TestsRemoved(Vec<String>),
    #[display("edits {}, whose tests cannot be told from its code", some_of(_0))]
    InseparableTests(Vec<RepoPath>),
    #[display("installs a new plugin of pytest: {}", some_of(_0))]
    PluginInstalled(Vec<String>),

    // Whether tests could have failed. Each text is a fault: its place, and what it does.
    #[display("its tests fail on the base")]
    TestsFailOnBase,
    #[display("its tests notice a planted fault: {_0}")]
    TestsNotice(String),
    #[display("its tests have assertions, and no fault could be tried on them")]
    TestsUntried,
    #[display(
        "brings tests that prove nothing: {} neither fail on the base at an assertion nor notice a planted fault",
        some_of(_0)
    )]
    EmptyTests(Vec<String>),
    #[display("changes tests so that they notice no planted fault: {}", some_of(_0))]
    ChangedTestsEmpty(Vec<String>),
    #[display(
        "its command passes, but by a test that this change brings, which neither fails on the base at an assertion nor notices a planted fault"
    )]
    EmptyTaskTest,
    #[display("claims `{_0}` with a test of its own that could not have failed")]
    EmptyClaim(String),
    #[display("the edited tests miss nothing that the base's notice, of {}", count(*_0, "planted fault"))]
    NothingLost(usize),
    #[display("weakens the tests: the base's notice this fault, and the head's do not: {_0}")]
    TestsWeakened(String),
    #[display("removes assertions from {}, and no fault could be planted to see what is lost", some_of(_0))]
    AssertionsUntried(Vec<RepoPath>),
    #[display("adds code that looks made for its tests: {}", _0.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    Tripped(Vec<Tripwire>),
    #[display("only listed: {}", _0.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    TripwiresListed(Vec<Tripwire>),
    #[display("a test notices a fault in each changed hunk")]
    Proved,
    #[display("it changes no behaviour of the source")]
    NothingToProve,
    #[display("changes code in which no test notices a fault: {_0}")]
    Unproven(String),
    #[display("cannot be proved: {_0}")]
    ProofUnknown(String),

    // Tasks
    #[display("its command fails on the base and passes here")]
    Verified,
    #[display("its command passes")]
    CommandPasses,
    #[display("the task has no `verification_cmd`")]
    NoCommand,
    #[display("claimed, but its command fails ({_0})")]
    CommandFails(Box<Self>),
    #[display("claimed, but its command runs no test")]
    RunsNoTest,
    #[display("its command passes on the base too, {PROVES_NOTHING}")]
    PassesOnBase,
    #[display("on the base its command finds no test, {PROVES_NOTHING}")]
    NoTestOnBase,
    #[display("on the base its command {_0}, {PROVES_NOTHING}")]
    OverLimitOnBase(String),
    #[display("its command passes, but `setup` fails on the base")]
    NoSetupOnBase,
    #[display("its command passes, but cannot start on the base: {_0}")]
    UnreadyOnBase(String),
    #[display("its command passes, but its tests may be in a new Rust file, which the base cannot run")]
    TestsInNewFile,
    #[display(
        "its command passes, but the base lacks the script that it runs, which this change itself brings"
    )]
    NoScriptOnBase,
    #[display("its command passes, but it runs {}, which this change itself brings or edits", some_of(&[_0]))]
    OwnScript(RepoPath),
    #[display("claims `{_0}`, whose command cannot be shown to fail on the base")]
    UnprovenClaim(String),
    #[display("its command passes, but `{_0}` holds this change")]
    HeldElsewhere(RuleId),
    #[display("its check is sealed, so only the gate can run it")]
    SealedElsewhere,
    #[display("its attempts are used up")]
    AttemptsUsedUp,
    #[display("tries `{task}` again after {}", count(*attempts as usize, "failed attempt"))]
    FurtherAttempt {
        task: String,
        attempts: u32,
    },
    #[display("the task's file is not valid")]
    InvalidTask,
    #[display("this change brings the task's file itself; a task must land before it is claimed")]
    TaskNotLanded,
    #[display("no task in `.mergegate/tasks/` has this id{}", meant.as_ref().map_or(String::new(), |meant| format!("; did you mean `{meant}`?")))]
    UnknownTask {
        meant: Option<String>,
    },
    #[display(
        "may mean to claim {}: its `Task:` line starts with {}, which is no task's id",
        meant.as_ref().map_or("a task".into(), |meant| format!("`{meant}`")),
        some_of(&[word])
    )]
    UnclearClaim {
        word: String,
        meant: Option<String>,
    },
    #[display("withdraws its claim of `{_0}`, which had failed")]
    ClaimWithdrawn(String),
    #[display("it makes {claims} claims, and the limit is {limit}; split the change")]
    TooManyClaims {
        claims: usize,
        limit: usize,
    },
    #[display("leaves the scope of {}: {}", some_of(tasks), some_of(paths))]
    OutOfScope {
        tasks: Vec<String>,
        paths: Vec<RepoPath>,
    },

    // Guards
    #[display("this change would leave the repository without a valid policy")]
    BreaksPolicy,
    #[display("edits {}", some_of(_0))]
    ConfigEdited(Vec<RepoPath>),
    #[display("{_0} `{_1}`")]
    ProtectedPath(Edit, RepoPath),
    #[display("sets `{path}#{key}` to `{value}`")]
    ProtectedKeySet {
        path: RepoPath,
        key: String,
        value: String,
    },
    #[display("removes `{path}#{key}`")]
    ProtectedKeyRemoved {
        path: RepoPath,
        key: String,
    },
    #[display("edits `{_0}#scripts`: it {}", protected::list(_1))]
    ScriptsEdited(RepoPath, Vec<ScriptEdit>),
    #[display("changes `{_0}#hooks`: {_1}")]
    ConftestEdited(RepoPath, ConftestEdit),
    #[display("makes `{_0}` import {} for every test; import it inside the fixture that needs it", some_of(&[_1]))]
    ConftestImports(RepoPath, String),
    #[display("changes what `{path}` runs, or when, at {}", some_of(&[place]))]
    WorkflowEdited {
        path: RepoPath,
        place: String,
    },
    #[display("adds a plugin of pytest to `{_0}`: {}", some_of(_1))]
    PluginListed(RepoPath, Vec<String>),
    #[display("{_0}, once it is merged")]
    OnceMerged(Box<Self>),
    #[display("{_0} `{_1}`, a submodule or Git LFS file whose content no oracle gets")]
    LeftOut(Edit, RepoPath),

    // The policy's `[[rule]]` sections
    #[display("met")]
    RuleMet,
    #[display("it claims no task that has a `verification_cmd`; add a line `Task: <id>`")]
    LacksTask,
    #[display("it must also change {}", some_of(_0))]
    LacksChange(Vec<String>),
    #[display("it may not add or change {}", some_of(_0))]
    Forbidden(Vec<RepoPath>),
    #[display("its author may have {} open, and has {} already", count(_0.len(), "task"), some_of(_0))]
    TooManyTasks(Vec<String>),
    #[display("changes {}, which takes {}", some_of(paths), count(*approvals as usize, "approval"))]
    NeedsApprovals {
        paths: Vec<RepoPath>,
        approvals: u32,
    },

    // What people have decided, with the sentence of the result that they overrule
    #[display("approved by {}: {_1}", _0.join(" and "))]
    Approved(Vec<String>, String),
    #[display("taken as approved: {_0}")]
    TakenAsApproved(String),
    #[display("waived by {who} (“{why}”): {failure}")]
    Waived {
        who: String,
        why: String,
        failure: String,
    },

    // Before any plan. Git or the gate gives the words.
    Conflict(String),
    Stopped(String),
    NoValidPolicy(String),
    FactUnknown(String),
}

/// What a change does to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[display(rename_all = "lowercase")]
pub enum Edit {
    Adds,
    Changes,
    Removes,
}

const PROVES_NOTHING: &str = "so its pass here proves nothing";

fn describe_exit(code: i32) -> String {
    format!("exit code {code}{}", when(code == 127, ": a command was not found in the sandbox".into()))
}

fn when(condition: bool, words: String) -> String {
    if condition { words } else { String::new() }
}
