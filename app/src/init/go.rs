use super::project::Project;
use super::{Recipe, strings};

pub fn recipe(project: &Project) -> Option<Recipe> {
    let is_vendored = project.has("vendor/modules.txt");
    project.has("go.mod").then(|| Recipe {
        name: "go",
        setup: if is_vendored { Vec::new() } else { strings(&["go mod download"]) },
        inputs: Some(strings(&["go.mod", "go.sum", "go.work", "go.work.sum"])),
        run: "go test ./...".into(),
        report: None,
        tests: strings(&["*_test.go", "testdata/"]),
        protected: strings(&["go.work"]),
        suggestions: vec![("go-vet", "go vet ./...")],
    })
}
