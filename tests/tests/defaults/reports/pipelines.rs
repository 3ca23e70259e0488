//! A failing stage fails a pipeline that stands as a statement.

use mergegate_tests::harness::Project;

/// Judges each command as an oracle of its own.
fn assert_all(status: &str, commands: &[&str]) {
    let section = |(at, run): (usize, &&str)| format!("[[oracle]]\nid = 'o{at}'\nrun = '''\n{run}\n'''\n");
    let outcome = Project::new(&commands.iter().enumerate().map(section).collect::<String>(), &[]).check(&[]);
    for (at, run) in commands.iter().enumerate() {
        let result = outcome.result(&format!("oracle.o{at}"));
        assert_eq!(result["status"], status, "{run}\n{result}");
        assert!(!result.to_string().contains("Syntax error"), "{run}\n{result}");
    }
}

#[test]
fn a_failing_stage_fails() {
    assert_all(
        "fail",
        &[
            "sh -c 'echo ran; exit 2' | tee log",
            "cd . && false 2>&1 | cat | cat\ntrue",
            "{ false; true; } | cat",
            "false | cat && echo done\ntrue",
            "false | cat || exit 1",
            "sh -c 'echo warning; exit 1' | grep warning && exit 1\ntrue",
            "run() { false | cat; }\nfor n in 1 2; do run; done",
            "if true; then (false | cat) | cat; fi",
            "cat <<END | sh | cat\nexit 3\nEND",
            "set +e; false | cat",
            "sh -c 'kill -9 $$' | cat",
            "true | false",
            "! seq 200000 | grep -q 7",
            "has() { sh -c 'echo 7; exit 1' | grep 7; }\n! has",
        ],
    );
}

#[test]
fn a_closed_pipe_and_a_condition_keep_their_meaning() {
    assert_all(
        "pass",
        &[
            "seq 200000 | grep -q 7",
            "yes | head -n 1",
            "python3 -c 'while True: print(1)' | head -n 1",
            "if false | true; then true; else false; fi",
            "while false | grep -q 7; do exit 1; done",
            "false | cat || true",
            "lines=$(grep none /dev/null | wc -l); test $lines = 0",
            "for code in 1 0; do sh -c \"exit $code\" | cat || failed=$code; done; test $failed = 1",
            "case a in a|b) echo 'a | b' | grep -qx 'a | b';; esac",
        ],
    );
}
