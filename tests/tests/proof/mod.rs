//! Could a change's tests have failed?

mod bad_input;
mod builds;
mod cases;
mod guards;
mod showing;
mod states;

use mergegate_tests::harness::{Outcome, Project};
use serde_json::Value;

use crate::causes::runners::{JUNIT, NODE, project};

const SOURCE: &str = "shop.js";
const TESTS: &str = "test/shop.test.js";
const SHIPPING: &str = "exports.shipping = (total) => {\n  if (total >= 100) return 0;\n  return 5;\n};\n";
const TAX: &str = "exports.tax = (cents) => cents / 5;\n";
const OLD_TESTS: &str =
    "const assert = require('assert'), test = require('node:test'), shop = require('../shop');
test('big', () => assert.equal(shop.shipping(100), 0));
test('small', () => assert.equal(shop.shipping(99), 5));
";
const TAX_TEST: &str = "test('tax', () => assert.equal(shop.tax(250), 50));\n";
const REQUIRE_PROOF: &str = "[[rule]]\nid = 'prove'\nrequire_proof = true";

/// `top` has top-level keys, and `keys` those of the oracle and any sections after it.
fn shop(top: &str, keys: &str) -> Project {
    project(top, NODE, &format!("{JUNIT}\n{keys}"), &[(SOURCE, SHIPPING), (TESTS, OLD_TESTS)])
}

/// Adds code and tests on top of `main`.
fn add(project: &Project, code: &str, tests: &str) {
    project.reset();
    project
        .commit("Change", &[(SOURCE, &format!("{SHIPPING}{code}")), (TESTS, &format!("{OLD_TESTS}{tests}"))]);
}

fn proof(outcome: &Outcome) -> Value {
    outcome.json()["proofs"][0].clone()
}
