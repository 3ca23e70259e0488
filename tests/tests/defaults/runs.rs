//! Limits on a run, and what is kept between runs.
