//! What a change cannot switch off without a person.
