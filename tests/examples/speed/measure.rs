//! Timing, memory, and the repositories that are measured.

use std::fs;
use std::process::Command;
use std::time::Instant;

use mergegate_tests::harness::{Outcome, Project};

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// The time of a command that has to succeed.
pub fn timed(command: &mut Command) -> f64 {
    milliseconds(|| drop(Outcome::of(command).exits(0)))
}

/// The contenders take turns, so that a slow moment of the machine hits them all. The first round is not counted.
pub fn medians<const N: usize>(rounds: usize, mut contenders: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.extend(Some(contender()).filter(|_| round > 0));
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    })
}

/// The ratio is above 1 where ours is the better figure.
pub fn row(work: &str, ours: f64, beside: &str, theirs: f64, unit: &str) {
    let ratio = if unit == "/s" { ours / theirs } else { theirs / ours };
    println!("| {work} | {ours:.0} {unit} | {beside} | {theirs:.0} {unit} | {ratio:.2} |");
}

/// `VmRSS` or `VmHWM`.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)).unwrap();
    kib.parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// `command`, started by `program` with `arguments` in front.
pub fn through(program: &str, arguments: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(program);
    outer.args(arguments).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.current_dir(command.get_current_dir().unwrap());
    outer
}

/// Each differs from the others, so that none can stand in for another.
pub fn oracles(count: usize, run: &str) -> String {
    (0..count).map(|index| format!("[[oracle]]\nid = 'o{index}'\nrun = '{run} # {index}'\n")).collect()
}

/// Source files of about 2 KB, each different, 50 to a folder. They are packed, as in a clone.
pub fn project_of(files: usize, policy: &str) -> Project {
    let project = Project::new(policy, &[]);
    project.git(&["checkout", "main"]);
    for index in 0..files {
        let text: String = (0..40)
            .map(|line| {
                format!(
                    "let value_{line} = compute({index}, {}); // a line\n",
                    (index * 7919 + line * 104_729) % 99_991
                )
            })
            .collect();
        project
            .write(&[(&format!("src/part{}/module{}/file{index}.js", index / 1000, index / 50 % 20), &text)]);
    }
    project.commit("Add the source", &[]);
    project.git(&["gc", "--quiet"]);
    project.branch("change");
    project
}

/// Commits a change of one file that no run has seen.
pub fn change_one_file(project: &Project) {
    project.write(&[("src/part0/module0/file0.js", &uuid::Uuid::new_v4().to_string())]);
    project.git(&["commit", "--message", "Change", "src/part0/module0/file0.js"]);
}
