//! Mirrors, checkouts and every kind of working copy.
