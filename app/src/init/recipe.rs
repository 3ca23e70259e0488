pub const JUNIT_REPORT: &str = "/junit.xml";

/// What one ecosystem adds to the policy.
#[derive(Default)]
pub struct Recipe {
    /// Also the id of its oracle, where there are several.
    pub name: &'static str,
    pub setup: Vec<String>,
    /// `None` where installing needs the project's sources.
    pub inputs: Option<Vec<String>>,
    pub run: String,
    pub report: Option<&'static str>,
    pub tests: Vec<String>,
    pub protected: Vec<String>,
    /// Ids and commands of oracles that are written commented out, since they may not pass yet.
    pub suggestions: Vec<(&'static str, &'static str)>,
}

pub fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| (*item).to_owned()).collect()
}
