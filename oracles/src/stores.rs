//! The kinds of folder that are kept between runs.

use std::time::Duration;

use mergegate_sandbox::store::Kind;
use mergegate_sandbox::{ETC_COPIES, PREFIXES};

const TWO_WEEKS: Duration = Duration::from_hours(14 * 24);
const TWO_HOURS: Duration = Duration::from_hours(2);

/// What `setup` installed.
pub(crate) const LAYERS: Kind = Kind {
    folder: "layers",
    kept_for: |name| if name.starts_with("shared") { TWO_WEEKS } else { TWO_HOURS },
    is_small: false,
    outlives_a_power_cut: true,
};
/// Whole trees, for a change to be laid over.
pub(crate) const TREES: Kind = Kind {
    folder: "trees",
    kept_for: |_| Duration::from_hours(3 * 24),
    is_small: false,
    outlives_a_power_cut: false,
};
/// `cache` folders, each with the tree that they were built from.
pub(crate) const CACHES: Kind = Kind { folder: "caches", kept_for: |_| TWO_WEEKS, ..TREES };
/// What a run has compiled, for the runs with faults that follow it.
pub(crate) const BUILDS: Kind = Kind { folder: "builds", kept_for: |_| Duration::from_mins(30), ..TREES };
/// A `.git` for one commit.
pub(crate) const GITS: Kind = Kind { folder: "gits", kept_for: |_| TWO_HOURS, is_small: true, ..TREES };

/// What a build left for the jobs that need it. It serves on the day of its run alone.
pub(crate) const OUTPUTS: Kind = Kind { folder: "outputs", kept_for: |_| Duration::from_hours(24), ..TREES };
/// The packages for a list of tools. Losing one could change a job's tools, so none is ever cleaned up.
pub(crate) const SOLUTIONS: Kind =
    Kind { folder: "solutions", kept_for: |_| Duration::MAX, is_small: true, outlives_a_power_cut: true };

/// Those that can be made again.
pub(crate) const ALL: [Kind; 8] = [LAYERS, TREES, CACHES, BUILDS, GITS, OUTPUTS, ETC_COPIES, PREFIXES];
