//! Maven's and Gradle's builds.

use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::owned;

use super::command::{Call, line};
use super::ecosystem::{Ecosystem, Purpose};
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::{JAVA, Tool};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    language: &JAVA,
    programs: &["java", "javac", "jar"],
    runs_oldest: false,
    projects,
    purpose,
    versions: |_| Vec::new(),
    recipe,
};

const MAVEN: &[&str] = &["mvn", "mvnw"];
const GRADLE: &[&str] = &["gradle", "gradlew"];
const GRADLE_FILES: &[&str] = &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

/// A build below another of the same tool is one of its modules.
fn projects(project: &Project) -> Vec<Folder<'_>> {
    let all = project.folders_with(&[&["pom.xml"], GRADLE_FILES].concat());
    let is_top = |folder: &&Folder<'_>| {
        let has_gradle = |folder: &Folder<'_>| GRADLE_FILES.iter().any(|file| folder.has(file));
        let is_alike = |other: &Folder<'_>| {
            (folder.has("pom.xml") && other.has("pom.xml")) || (has_gradle(folder) && has_gradle(other))
        };
        all.iter().all(|other| other.path == folder.path || !other.contains(&folder.path) || !is_alike(other))
    };
    let has_tests = |folder: &&Folder<'_>| folder.files().any(|file| file.contains("src/test/"));
    all.iter().filter(is_top).filter(has_tests).cloned().collect()
}

fn purpose(_: &Folder<'_>, call: &Call) -> Option<Purpose> {
    let skips = call.has("-x")
        || call.words.iter().any(|word| word.contains("skipTests") || word.contains("test.skip"));
    let has_one = |goals: &[&str]| goals.iter().any(|goal| call.has(goal));
    if call.program() == "chmod" && call.position(&["mvnw", "gradlew"]).is_some() {
        Some(Purpose::Needless)
    } else if !MAVEN.contains(&call.program()) && !GRADLE.contains(&call.program()) {
        None
    } else if !skips && has_one(&["test", "verify", "package", "install", "check", "build"]) {
        Some(Purpose::Tests)
    } else if skips || has_one(&["compile", "assemble", "clean"]) {
        Some(Purpose::Needless)
    } else {
        Some(Purpose::Impossible("would download plugins"))
    }
}

/// Both tools fetch a part of what tests need only when they run them, so `setup` runs them once.
fn recipe(folder: &Folder<'_>, hints: &Hints) -> Recipe {
    let call = hints.tests.first().map(|test| &test.call);
    let (has_maven, has_gradle) = (folder.has("pom.xml"), GRADLE_FILES.iter().any(|file| folder.has(file)));
    if has_maven && has_gradle && call.is_none() {
        folder.notes().assume(format!("Maven, though {} has Gradle's files too", folder.title()));
    }
    let is_maven = has_maven && call.is_none_or(|call| MAVEN.contains(&call.program()));
    let recipe = if is_maven { maven(folder, call) } else { gradle(folder, call) };
    Recipe { tests: owned(&["**/src/test/"]), ..recipe }
}

fn maven(folder: &Folder<'_>, call: Option<&Call>) -> Recipe {
    let has_wrapper = folder.has("mvnw") && folder.has(".mvn/wrapper/maven-wrapper.properties");
    let maven = if has_wrapper { "sh mvnw --batch-mode" } else { "mvn --batch-mode" };
    // Never `install`, which would leave a copy of each module in the layer.
    let goal = if call.is_none_or(|call| call.has("test")) { "test" } else { "verify" };
    let tests = line(goal, &call.map(properties).unwrap_or_default());
    Recipe {
        name: "maven",
        tools: Vec::from_iter((!has_wrapper).then(|| Tool::named("maven"))),
        setup: vec![format!("{maven} --quiet {tests} -Dmaven.test.failure.ignore clean")],
        run: vec![format!("{maven} --offline {tests}")],
        report: Some(folder.anchored("**/target/*-reports/TEST-*.xml")),
        protected: owned(&["pom.xml", ".mvn/", "mvnw"]),
        ..Recipe::default()
    }
}

fn gradle(folder: &Folder<'_>, call: Option<&Call>) -> Recipe {
    let has_wrapper = folder.has("gradlew") && folder.has("gradle/wrapper/gradle-wrapper.jar");
    let gradle =
        format!("{} --no-daemon --no-build-cache", if has_wrapper { "bash gradlew" } else { "gradle" });
    let gradle = line(&gradle, &call.map(properties).unwrap_or_default());
    let is_task = |word: &&str| {
        ["check", "build"].contains(word) || (word.to_lowercase().ends_with("test") && !word.starts_with('-'))
    };
    let words = call.into_iter().flat_map(|call| &call.words[1..]).map(String::as_str);
    let tasks: Vec<String> =
        words.take_while(|word| *word != "--tests").filter(is_task).map(quote_if_needed).collect();
    let tasks = if tasks.is_empty() { "test".into() } else { tasks.join(" ") };
    Recipe {
        name: "gradle",
        tools: Vec::from_iter((!has_wrapper).then(|| Tool::named("gradle"))),
        setup: vec![
            format!("{gradle} --continue {tasks} || {gradle} testClasses"),
            format!("{gradle} clean"),
        ],
        run: vec![format!("{gradle} --offline --continue {tasks}")],
        report: Some(folder.anchored("**/build/test-results/**/TEST-*.xml")),
        protected: owned(&["*.gradle", "*.gradle.kts", "gradlew", "**/gradle/wrapper/", "buildSrc/"]),
        ..Recipe::default()
    }
}

/// The properties and profiles that a workflow gives.
fn properties(call: &Call) -> Vec<String> {
    let is_joined = |word: &&String| word.len() > 2 && (word.starts_with("-D") || word.starts_with("-P"));
    call.written.iter().filter(is_joined).cloned().chain(call.picked(&[], &["-D", "-P"])).collect()
}
