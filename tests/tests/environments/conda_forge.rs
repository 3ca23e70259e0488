//! Real interpreters and servers, installed from conda-forge.

use mergegate_tests::harness::{Project, assert_has};

use super::{assert_result, oracle, was_reused};

pub const TWO_PYTHONS: &str = r#"
[environment.old]
tools = ["python=3.12", "pytest", "pg8000"]
env = { EXPECTED = "3.12" }

[environment.new]
tools = ["python=3.13", "pytest", "pg8000"]
env = { EXPECTED = "3.13" }

[[service]]
id = "db"
use = "postgres"
user = "shop"
database = "orders"
env = { DATABASE = "orders" }

[[oracle]]
id = "unit"
environments = ["old", "new"]
services = ["db"]
run = "python -m pytest --junitxml=junit.xml"
report = "junit.xml"
"#;
pub const SHOP: [(&str, &str); 2] = [
    ("shop.py", "TOTAL = 'SELECT sum(price) FROM items'\n"),
    (
        "tests/test_shop.py",
        r#"import os, sys
import pg8000.native
import shop

def test_total():
    assert sys.version.startswith(os.environ["EXPECTED"]) and sys.prefix == "/sandbox/tools"
    db = pg8000.native.Connection("shop", password="any", database=os.environ["DATABASE"])
    db.run("CREATE TABLE items (price int); INSERT INTO items VALUES (2), (3)")
    assert db.run(shop.TOTAL) == [[5]]
"#,
    ),
];
pub const WRONG_TOTAL: (&str, &str) = ("shop.py", "TOTAL = 'SELECT max(price) FROM items'\n");

#[test]
fn tests_run_on_two_pythons_against_a_fresh_postgresql() {
    let project = Project::new(TWO_PYTHONS, &SHOP);
    let outcome = project.check(&[]).is("pass");
    for cell in ["oracle.unit@old", "oracle.unit@new"] {
        assert_result(&outcome, cell, "pass", "1 test passed");
    }
    assert_has(&project.log("oracle-unit@new+db.log"), "ready to accept connections");

    project.commit("Break it", &[WRONG_TOTAL]);
    assert_result(&project.check(&[]).is("fail"), "oracle.unit@old", "fail", "1 test failed");
}

#[test]
fn another_redis_forces_a_run_and_one_that_is_late_is_an_error() {
    let policy = |more: &str| {
        let run = "test \"$(redis-cli -p 7000 incr runs)\" = 1; redis-cli -p 7000 info server";
        format!(
            "[[service]]\nid = 'cache'\nuse = 'redis'\nport = 7000\n{more}\n{}",
            oracle("unit", run, "services = ['cache']\nrepeat = 2")
        )
    };
    let project = Project::new(&policy("version = '7'"), &[]);
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert_has(&project.log("oracle-unit.log"), "redis_version:7.");
    assert!(was_reused(project.check(&[]), "oracle.unit"));

    let land =
        |more: &str| project.land(&[(".mergegate/policy.toml", &format!("version = 1\n{}", policy(more)))]);
    land("version = '8'");
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert_has(&project.log("oracle-unit.log"), "redis_version:8.");

    land("version = '8'\ntimeout = '1us'");
    assert_result(
        &project.check(&[]).is("error"),
        "oracle.unit",
        "error",
        "the service `cache` was not ready after 1us",
    );
    land("version = '99'");
    assert_result(
        &project.check(&[]).is("error"),
        "oracle.unit",
        "error",
        "`service.cache.use`: redis-server =99 does not exist",
    );
}

#[test]
fn go_finds_a_c_compiler() {
    let policy = format!(
        "[setup]\ntools = ['go=1.26']\n{}",
        oracle("unit", "go version | grep 1.26; $(go env CC) --version", "")
    );
    Project::new(&policy, &[]).check(&[]).is("pass");
}
