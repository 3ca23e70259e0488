//! `review`, `judge grade` and `validate`.

use std::fs;
use std::path::Path;

use mergegate_tests::harness::{assert_has, assert_lacks};
use mergegate_tests::models::Call;
use serde_json::json;

use crate::advice::*;

#[test]
fn review_gives_the_advice_as_text_or_sarif_and_exits_with_0() {
    let models = Models::start();
    let mut defect =
        finding("pages.py", 2, "return total // size", "critical", "The \u{1b}[31mlast page is lost");
    (defect["body"], defect["suggestion"]) = ("Round up.".into(), "    return -(-total // size)".into());
    models.script(MODEL, Behaviour::Finds(vec![defect]));
    let project = project(&models, REVIEWER, &[]);
    project.write(&[PAGES]);
    project.run(&["review", "--worktree"]).exits(0).says(
        "critical  pages.py:2  The last page is lost  (reviewer: correctness)\n          Round up.\n          +     return -(-total // size)\n",
    );

    project.commit("Change", &[]);
    project.check(&[]).is("pass");
    let sarif = project.run(&["review", "--sarif"]).exits(0);
    assert_has(&models.calls()[1].user, "- unit: pass");
    assert_eq!(sarif.json()["runs"][0]["results"][0]["level"], "warning");

    // Its SARIF is read back as any tool's would be.
    let judge = "version = 1\n[[judge]]\nid = 'again'\nrun = 'cat .mergegate/advice.sarif'\n";
    project.land(&[(CONFIG, judge), (".mergegate/advice.sarif", &sarif.stdout)]);
    let finding = &project.run(&["review", "--json"]).exits(0).json()["findings"][0];
    assert_eq!(
        json!([finding["line"], finding["title"], finding["suggestion"]]),
        json!([2, "The last page is lost", "    return -(-total // size)\n"])
    );
}

#[test]
fn review_and_validate_say_what_is_missing_or_wrong() {
    let mut project = Project::new(POLICY, &[]);
    project.run(&["review"]).exits(2).says("no judge is configured on main");
    project.commit("Add a judge", &[(CONFIG, &format!("version = 1\n{REVIEWER}"))]);
    project.run(&["validate"]).exits(0).says("1 oracle, 0 tasks and 1 judge");
    project.run(&["review"]).exits(2).says("mergegate review --trusted HEAD");
    project.run(&["review", "--trusted", "HEAD"]).exits(2).says("needs MERGEGATE_JUDGE_URL");
    project.set_env("MERGEGATE_JUDGE_API", "other");
    project
        .run(&["review", "--trusted", "HEAD"])
        .exits(2)
        .says("MERGEGATE_JUDGE_API: expected openai or anthropic");
    project.commit("Mistype", &[(CONFIG, "version = 1\nmax_coments = 2\n")]);
    for command in [&["validate"][..], &["review", "--trusted", "HEAD"], &["judge", "grade"]] {
        project
            .run(command)
            .exits(2)
            .says("advisory.toml:2:1: unknown key `max_coments`; did you mean `max_comments`?");
    }
}

/// The numbered lines that a model is shown, with whether each was added.
fn shown(call: &Call) -> (&str, Vec<(u32, bool, &str)>) {
    let (path, listing) = call.user.split_once("## File: ").unwrap().1.split_once('\n').unwrap();
    (
        path,
        listing
            .lines()
            .filter_map(|row| Some((row[..5].trim().parse().ok()?, &row[6..7] == "+", &row[8..])))
            .collect(),
    )
}

/// For each defect in the shipped keys: its file, the code that it is at, its category and its description.
fn keys() -> Vec<[String; 4]> {
    let mut keys = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("advisory/cases")).unwrap()
    {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let first = |part: &str, key: &str| {
            part.split_once(&format!("\n{key} = ")).unwrap().1.split('"').nth(1).unwrap().to_owned()
        };
        for case in text.split("[[case]]").skip(1) {
            let defects = case.split("[[case.defect]]").skip(1);
            keys.extend(defects.map(|defect| {
                [first(case, "path"), first(defect, "at"), first(defect, "categories"), first(defect, "what")]
            }));
        }
    }
    keys
}

#[test]
fn a_judge_that_knows_the_key_scores_1_in_its_own_words_and_a_silent_one_0() {
    let models = Models::start();
    let project = project(&models, REVIEWER, &[]);
    let grade = |behaviour| {
        models.script(MODEL, behaviour);
        project.run(&["judge", "grade", "--json"]).exits(0).json()
    };
    let keys = keys();
    let defects = keys.len();
    let descriptions: Vec<String> = keys.iter().map(|[.., what]| what.clone()).collect();

    let knowing = grade(Behaviour::deciding(move |call| {
        let (path, lines) = shown(call);
        let echo = |[_, at, category, _]: &[String; 4]| {
            let (line, _, code) = lines.iter().find(|(.., code)| code.contains(at)).unwrap();
            let mut finding = finding(path, *line, code, "major", &format!("Quite other words on {line}"));
            finding["category"] = category.as_str().into();
            finding
        };
        Behaviour::Finds(keys.iter().filter(|[file, ..]| file == path).map(echo).collect())
    }));
    assert_eq!(
        knowing["total"],
        json!({ "matched": defects, "missed": 0, "extra": 0, "score": 1.0, "confidence": knowing["total"]["confidence"] })
    );
    assert_eq!(knowing["labels"], json!(["model-labelled"]));
    let cases = knowing["cases"].as_array().unwrap();
    let clean = cases.iter().filter(|case| case["matched"] == 0).count();
    assert!(cases.len() >= 30 && (5..cases.len() / 2).contains(&clean), "{clean} of {}", cases.len());
    let told: String = models.calls().iter().map(|call| call.system.clone() + &call.user).collect();
    descriptions
        .iter()
        .map(String::as_str)
        .chain(cases.iter().map(|case| case["case"].as_str().unwrap()))
        .for_each(|key| assert_lacks(&told, key));

    let silent = grade(Behaviour::Finds(Vec::new()));
    assert_eq!(
        json!([silent["total"]["score"], silent["total"]["missed"], silent["cases"][0]["confidence"]]),
        json!([0.0, defects, 0.9])
    );

    let scattering = grade(Behaviour::deciding(|call| {
        let (path, lines) = shown(call);
        let added = lines.iter().filter(|(_, added, _)| *added);
        Behaviour::Finds(
            added.map(|(line, _, code)| finding(path, *line, code, "major", &line.to_string())).collect(),
        )
    }));
    assert!(scattering["total"]["score"].as_f64().unwrap() < 0.1, "{}", scattering["total"]);
}

#[test]
fn a_tool_is_graded_on_a_users_own_cases() {
    let mut project = Project::empty();
    put_ruff_on_path(&mut project);
    let cases = "version = 1\nlabels = 'model-labelled'\n[[case]]\nid = 'typo'\npath = 'a/b.py'\n\
        diff = '''\n@@ -1 +1,3 @@\n+import os\n total = 1\n+print(totl)\n'''\n\
        [[case.defect]]\nat = ['totl']\ncategories = ['correctness']\nwhat = 'A name is mistyped.'\n";
    project.write(&[("cases/own.toml", cases), ("wrong.toml", &cases.replace("['totl']", "['tot']"))]);
    let grade = |run: &str, cases: &str| project.run(&["judge", "grade", "--run", run, "--cases", cases]);
    let ruff = "ruff check --no-cache --output-format sarif .";
    grade(ruff, "cases").exits(0).says("total        1       0      1   0.50           -");
    grade("false", "cases/own.toml").exits(4).says("the judge answered no case");
    grade(ruff, "wrong.toml")
        .exits(2)
        .says("wrong.toml:13:7: `at`: expected code that is on one line of the new file; this is on 2");
}

#[test]
fn with_no_head_review_reads_the_working_copy() {
    let models = Models::start();
    models.script(MODEL, Behaviour::Finds(vec![lost_page()]));
    let project = project(&models, REVIEWER, &[]);
    project.commit("Start", &[("pages.py", "def count(total, size):\n    pass\n")]);
    project.write(&[PAGES]);
    project.run(&["review"]).exits(0).says("The last page is lost");
    project.run(&["review", "--head", "HEAD"]).exits(0).says("0 findings");
}

#[test]
fn an_interrupted_judge_still_answers_in_json() {
    let models = Models::start();
    models.script(MODEL, Behaviour::Hangs);
    let project = project(&models, REVIEWER, &[]);
    project.commit("Change", &[PAGES]);
    for (index, arguments) in
        [&["review", "--json"][..], &["judge", "grade", "--json"]].into_iter().enumerate()
    {
        let command = project.command(arguments).stdout(std::process::Stdio::piped()).spawn().unwrap();
        wait_for("a call to the model", || (models.call_count() > index).then_some(()));
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&command),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        let output = command.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert_has(&serde_json::from_slice::<Value>(&output.stdout).unwrap().to_string(), "interrupted");
    }
}
