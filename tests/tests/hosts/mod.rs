//! Ways of real GitHub and real machines that are easy to assume away.

mod github;
mod machines;
