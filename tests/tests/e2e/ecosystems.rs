//! `init`, then `check`, on real projects. Their dependencies come from `setup`.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, fixture};

struct Edit {
    file: &'static str,
    old: &'static str,
    harmless: &'static str,
    breaking: &'static str,
    /// A part of the test runner's report of the breakage.
    symptom: &'static str,
}

/// Leaves the branches `harmless` and `breaking`.
fn gate_with_init(project: &Project, ecosystem: &str, oracle: &str, edit: &Edit) {
    project.run(&["init", "--no-check"]).exits(0).says(&format!("for {ecosystem}."));
    project.commit("Add a policy", &[]);
    for (branch, new) in [("harmless", edit.harmless), ("breaking", edit.breaking)] {
        project.branch(branch);
        project.replace(edit.file, edit.old, new);
        project.commit(branch, &[]);
    }
    let harmless = project.check(&["--head", "harmless"]).is("pass");
    assert_eq!(harmless.result(&format!("oracle.{oracle}"))["status"], "pass");
    assert_eq!(harmless.json()["notes"], serde_json::json!([]), "the layer is shared");
    project.check(&["--head", "breaking"]).is("fail");
    assert_has(&project.log(&format!("oracle-{oracle}.log")), edit.symptom);
}

#[test]
fn a_published_crate() {
    let edit = Edit {
        file: "src/lib.rs",
        old: "self.opts.max_depth = depth;",
        harmless: "self.opts.max_depth = depth; // May lower the minimum.",
        breaking: "self.opts.max_depth = depth + 1;",
        symptom: "max_depth_1 ... FAILED",
    };
    gate_with_init(&Project::copy_of(&fixture("projects/cargo")), "cargo", "unit", &edit);
}

#[test]
fn a_published_python_package() {
    let edit = Edit {
        file: "src/itsdangerous/signer.py",
        old: "return hmac.compare_digest(sig, self.get_signature(key, value))",
        harmless: "return hmac.compare_digest(self.get_signature(key, value), sig)",
        breaking: "return True",
        symptom: "test_broken_signature",
    };
    gate_with_init(&Project::copy_of(&fixture("projects/pytest")), "pytest", "unit@default", &edit);
}

#[test]
fn a_published_npm_package_locally_and_through_the_app() {
    let edit = Edit {
        file: "index.js",
        old: "if (actual === expected) {",
        harmless: "if (expected === actual) {",
        breaking: "if (actual !== expected) {",
        symptom: "not ok",
    };
    let project = Project::copy_of(&fixture("projects/npm"));
    gate_with_init(&project, "npm", "unit", &edit);

    let scene = Scene::of(project, &[]);
    for (branch, conclusion) in [("breaking", UNIT_FAILS), ("harmless", "success")] {
        let head = scene.repo.push(&scene.project.root(), branch, branch);
        let number = scene.repo.open_pull(NewPull::new(branch));
        scene.concludes(&head, 1, conclusion);
        assert_eq!(scene.repo.merge(number).is_ok(), conclusion == "success");
    }
}

#[test]
fn a_go_module() {
    let project = Project::empty();
    let test = "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n";
    let code = "package sum\n\nfunc Sum(a, b int) int { return a + b }\n";
    project
        .commit("Start", &[("go.mod", "module example.com/sum\n"), ("sum.go", code), ("sum_test.go", test)]);
    gate_with_init(
        &project,
        "go",
        "unit",
        &Edit {
            file: "sum.go",
            old: "a + b",
            harmless: "b + a",
            breaking: "a - b",
            symptom: "FAIL: TestSum",
        },
    );
}

#[test]
fn several_ecosystems_get_an_oracle_each() {
    let project = Project::empty();
    let package = r#"{ "scripts": { "test": "node --test", "lint": "true" } }"#;
    project.commit(
        "Start",
        &[
            ("Cargo.toml", ""),
            ("package.json", package),
            ("pyproject.toml", ""),
            ("test_a.py", ""),
            ("go.mod", ""),
        ],
    );
    project.run(&["init", "--no-check"]).exits(0);
    project.run(&["validate"]).exits(0).says("4 oracles");
    let policy = project.read(".mergegate/policy.toml");
    let enabled = ["[[oracle]]", "id =", "environments =", "run =", "base_tests ="]
        .iter()
        .fold(policy, |text, key| text.replace(&format!("# {key}"), key));
    project.write(&[(".mergegate/policy.toml", &enabled)]);
    project.run(&["validate"]).exits(0).says("8 oracles");
}
