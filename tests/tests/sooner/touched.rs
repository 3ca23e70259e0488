//! The second run takes only the touched test files, where no file can change what another shows.

use mergegate_tests::harness::Project;

use super::{jobs, judge};

const POLICY: &str = "weakened_tests = 'off'
[setup]
run = 'npm install --no-save --silent jest@30.5.2 jest-junit@17.0.0'
inputs = ['package.json']
[[oracle]]
id = 'unit'
run = 'npx jest --reporters=default --reporters=jest-junit'
report = 'junit.xml'";

fn test_of(name: &str, value: u8) -> String {
    format!("test('{name}', () => expect(require('./lib').{name}).toBe({value}));\n")
}

#[test]
fn untouched_files_run_again_only_where_a_touched_one_could_matter_to_them() {
    let (a, b) = (test_of("a", 1), test_of("b", 1));
    let files = [
        ("package.json", "{}"),
        ("lib.js", "exports.a = exports.b = 1;\n"),
        ("a.test.js", &a),
        ("b.test.js", &b),
    ];
    let project = Project::new(POLICY, &files);
    let second_runs =
        || Vec::from_iter(jobs(&project).into_iter().filter(|it| it.ends_with("base-tests-unit")));
    let is_whole = || second_runs().contains(&"base-tests-unit".to_owned());

    let reworded = format!("// The first.\n{a}");
    judge(&project, &[("a.test.js", &reworded)], &[]).is("pass").says("2 tests");
    assert!(second_runs().len() == 1 && !is_whole());

    let change = [("lib.js", "exports.a = 2; exports.b = 1;\n"), ("a.test.js", &test_of("a", 2))];
    assert_eq!(
        judge(&project, &change, &[]).is("hold").result("oracle.unit.base_tests")["cause"],
        "expectation_changed"
    );

    judge(&project, &[("a.test.js", &reworded), ("__mocks__/x.test.js", "test('x', () => {});")], &[])
        .is("pass");
    assert!(is_whole());
}
