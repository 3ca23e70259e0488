//! What counts as a test that passed.
