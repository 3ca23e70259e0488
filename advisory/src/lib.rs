//! Judges for mergegate: advice that can never gate.
