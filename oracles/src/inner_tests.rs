//! Puts one version's tests into another version's code, for the tests that live inside source files.

use mergegate_core::text::decode;

use crate::examples;
use crate::rust_tests::RustFile;

/// `code` with the tests of `other`. `None` leaves it as it is.
pub(crate) fn splice(path: &str, code: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    let mut spliced = match path.ends_with(".rs").then(|| (RustFile::scan(code), RustFile::scan(other))) {
        None => code.to_vec(),
        Some((Some(code), Some(tests))) => code.with_tests_of(&tests).into_bytes(),
        // Its own tests would otherwise run in their place, and be taken for the other side's.
        Some((None, _)) => return Some(b"compile_error!(\"cannot be split into code and tests\");".into()),
        Some((_, None)) => return None,
    };
    let lost = examples::lost(path, &decode(code), &decode(other));
    spliced.extend(lost.unwrap_or_default().into_bytes());
    Some(spliced)
}
