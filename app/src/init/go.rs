use super::project::Project;
use super::recipe::{Recipe, strings};

pub fn recipe(project: &Project) -> Option<Recipe> {
    let is_vendored = project.has("vendor/modules.txt");
    project.has("go.mod").then(|| Recipe {
        name: "go",
        setup: if is_vendored { Vec::new() } else { strings(&["go mod download"]) },
        inputs: Some(strings(&["go.mod", "go.sum", "go.work", "go.work.sum"])),
        run: "go test -json ./...".into(),
        report: project.files.iter().any(|file| file.ends_with("_test.go")).then_some("gotest"),
        tests: strings(&["*_test.go", "testdata/"]),
        protected: Vec::new(),
        suggestions: vec![("go-vet", "go vet ./...")],
    })
}
