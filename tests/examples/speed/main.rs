//! The benchmarks of docs/performance.md. `scripts/bench` installs their peers and runs this.

mod environments;
mod local;
mod measure;
mod projects;
mod scale;
mod service;

const PARTS: &[(&str, fn())] = &[
    ("check", local::trivial_oracles),
    ("large", local::large_repository),
    ("warm", local::warm_crate),
    ("python", projects::python),
    ("javascript", projects::javascript),
    ("rust", projects::rust),
    ("workspace", projects::workspace),
    ("environments", environments::ready),
    ("webhooks", service::webhooks),
    ("latency", service::latency),
    ("workers", service::workers),
    ("scale", scale::tenfold),
    ("fetch", scale::first_fetch),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = wanted.iter().find(|name| !PARTS.iter().any(|(part, _)| part == name)) {
        eprintln!("There is no part `{unknown}`. See scripts/bench.");
        std::process::exit(2);
    }
    println!("| Work | mergegate | Beside | Its figure | Ratio |\n|---|--:|---|--:|--:|");
    PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| part == name))
        .for_each(|(_, run)| run());
}
