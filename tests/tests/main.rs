//! All integration tests, as one binary: each further binary would link the whole product again.

mod advice;
mod agents;
mod causes;
mod defaults;
mod e2e;
mod emulator;
mod environments;
mod faults;
mod hosts;
mod imports;
mod init;
mod ops;
mod pages;
mod proof;
mod properties;
mod simulation;
mod sooner;
mod spans;
mod workers;
