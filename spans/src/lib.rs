//! Telemetry for mergegate.
