//! Turns what a version file says into a spec for conda-forge.

use mergegate_core::file_name;
use mergegate_core::text::decode;
use serde::{Deserialize, Serialize};

use super::is_spec;

/// Node's long-term releases by their names, oldest first.
const NODE_LTS: [(&str, u32); 8] = [
    ("dubnium", 10),
    ("erbium", 12),
    ("fermium", 14),
    ("gallium", 16),
    ("hydrogen", 18),
    ("iron", 20),
    ("jod", 22),
    ("krypton", 24),
];
/// For these, a change of the second number is a new release of the language.
const RELEASED_BY_MINOR: [&str; 4] = ["python", "go", "rust", "ruby"];

/// Each completes "the file …".
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum VersionError {
    #[error("is missing, or is no regular file of up to 1 MiB")]
    Missing,
    #[error("cannot be parsed")]
    Malformed,
    #[error("gives none")]
    Silent,
    #[error("says {0:?}, and that is no release on conda-forge")]
    Unknown(String),
}

/// The spec that the file asks for, and a wider one that stays within the same release line.
pub(super) fn specs(
    name: &str,
    path: &str,
    bytes: Option<&Vec<u8>>,
) -> Result<(String, String), VersionError> {
    let text = decode(bytes.ok_or(VersionError::Missing)?);
    let said = stated(name, file_name(path), &text)?.ok_or(VersionError::Silent)?;
    let unknown = || VersionError::Unknown(said.chars().take(60).collect());
    let constraint = constraint(name, said.trim()).ok_or_else(unknown)?;
    let line = constraint.strip_prefix('=').filter(|version| is_number(version)).map(|version| {
        let parts = if RELEASED_BY_MINOR.contains(&name) { 2 } else { 1 };
        format!("={}", version.split('.').take(parts).collect::<Vec<_>>().join("."))
    });
    let (exact, nearest) = (format!("{name}{constraint}"), format!("{name}{}", line.unwrap_or(constraint)));
    if is_spec(&exact) { Ok((exact, nearest)) } else { Err(unknown()) }
}

/// The version in the file's own words.
fn stated(name: &str, file: &str, text: &str) -> Result<Option<String>, VersionError> {
    let mut lines =
        text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|it| !it.is_empty());
    let in_toml = |places: &[&[&str]]| {
        let document = toml::Value::Table(text.parse().map_err(|_| VersionError::Malformed)?);
        let at = |keys: &&[&str]| keys.iter().try_fold(&document, |value, key| value.get(key))?.as_str();
        Ok(places.iter().find_map(at).map(str::to_owned))
    };
    let own_name = match name {
        "nodejs" => "node",
        "openjdk" => "java",
        "go" => "golang",
        name => name,
    };
    match file {
        "package.json" => {
            let json: serde_json::Value = serde_json::from_str(text).map_err(|_| VersionError::Malformed)?;
            let manager =
                json["packageManager"].as_str().and_then(|it| it.strip_prefix(name)?.strip_prefix('@'));
            let said = manager.and_then(|it| it.split('+').next()).or(json["volta"][own_name].as_str());
            Ok(said.or(json["engines"][own_name].as_str()).map(str::to_owned))
        }
        "pyproject.toml" => {
            in_toml(&[&["project", "requires-python"], &["tool", "poetry", "dependencies", "python"]])
        }
        "rust-toolchain" | "rust-toolchain.toml" if text.contains('[') => {
            Ok(in_toml(&[&["toolchain", "channel"]])?.or(Some("stable".into())))
        }
        "go.mod" | "go.work" => {
            Ok(lines.find_map(|line| match *line.split_whitespace().collect::<Vec<_>>() {
                ["go", version, ..] => Some(format!(">={version}")),
                _ => None,
            }))
        }
        ".tool-versions" => Ok(lines.find_map(|line| match *line.split_whitespace().collect::<Vec<_>>() {
            [tool, version, ..] if [name, own_name].contains(&tool) => Some(version.to_owned()),
            _ => None,
        })),
        _ => Ok(lines.next().map(str::to_owned)),
    }
}

/// What follows the package's name in a spec.
fn constraint(name: &str, said: &str) -> Option<String> {
    let lower = said.to_ascii_lowercase();
    if let Some(wanted) = lower.strip_prefix("lts/").filter(|_| name == "nodejs") {
        return NODE_LTS
            .iter()
            .rfind(|(lts, _)| ["*", lts].contains(&wanted))
            .map(|(_, major)| format!("={major}"));
    }
    // Such as `v22`, `cpython@3.12` or `temurin-21.0.2+13`.
    let version = match name {
        "openjdk" => lower.trim_start_matches(|c: char| !c.is_ascii_digit()).split(['+', '-', '_']).next()?,
        _ => lower.trim_start_matches("cpython").trim_start_matches(['v', '@', '-']),
    };
    match version {
        "*" | "x" | "latest" | "stable" | "node" | "current" => Some(String::new()),
        _ if name == "openjdk" && version.starts_with("1.8") => Some("=8".into()),
        _ if is_number(version) => Some(format!("={version}")),
        _ => {
            let ranges = version.split("||").map(range).collect::<Option<Vec<String>>>()?;
            Some(ranges.join("|"))
        }
    }
}

/// One range of npm, Poetry or PEP 440, in conda's words.
fn range(text: &str) -> Option<String> {
    if let Some((from, to)) = text.split_once(" - ") {
        return Some(format!("{},{}", bound(">=", from.trim())?, bound("<=", to.trim())?));
    }
    let (mut bounds, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let (operator, after) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c))?);
        let after = after.trim_start();
        let (version, after) = after.split_at(after.find([' ', ',']).unwrap_or(after.len()));
        bounds.push(bound(operator, version)?);
        rest = after.trim_start_matches([' ', ',']);
    }
    (!bounds.is_empty()).then(|| bounds.join(","))
}

fn bound(operator: &str, written: &str) -> Option<String> {
    let version = written.trim_start_matches('v').trim_end_matches(['x', '*', '.']);
    let parts: Vec<u64> =
        version.split('.').map(|part| part.parse::<u32>().ok().map(u64::from)).collect::<Option<_>>()?;
    // The first version that differs within the first `length` numbers.
    let past = |length: usize| {
        let mut next = parts[..length.clamp(1, parts.len())].to_vec();
        next.last_mut().into_iter().for_each(|last| *last += 1);
        next.iter().map(u64::to_string).collect::<Vec<_>>().join(".")
    };
    Some(match operator {
        "^" => format!(">={version},<{}", past(1)),
        "~" => format!(">={version},<{}", past(2)),
        "~=" => format!(">={version},<{}", past(parts.len() - 1)),
        "" | "=" | "==" => format!(">={version},<{}", past(parts.len())),
        "<=" => format!("<{}", past(parts.len())),
        "!=" => format!("!={version}.*"),
        ">=" | ">" | "<" => format!("{operator}{version}"),
        _ => return None,
    })
}

fn is_number(version: &str) -> bool {
    version.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(name: &str, file: &str, text: &str) -> Result<(String, String), VersionError> {
        specs(name, file, Some(&text.into()))
    }

    #[test]
    fn each_file_is_read_in_its_own_words() {
        for (name, file, text, spec) in [
            ("nodejs", "web/.nvmrc", "\u{feff}# LTS\r\nv22\r\n", "nodejs=22"),
            ("nodejs", ".nvmrc", "lts/Iron", "nodejs=20"),
            ("nodejs", ".nvmrc", "lts/*", "nodejs=24"),
            ("nodejs", ".node-version", "20.x", "nodejs>=20,<21"),
            ("nodejs", ".tool-versions", "python 3.9\nnodejs 22.1 20", "nodejs=22.1"),
            (
                "nodejs",
                "package.json",
                r#"{"engines":{"node":"^20.19.0 || >= 22"}}"#,
                "nodejs>=20.19.0,<21|>=22",
            ),
            ("nodejs", "package.json", r#"{"engines":{"node":"18 - 20"}}"#, "nodejs>=18,<21"),
            ("pnpm", "package.json", r#"{"packageManager":"pnpm@10.4.1+sha512.ab"}"#, "pnpm=10.4.1"),
            ("python", ".python-version", "cpython@3.12\n3.11", "python=3.12"),
            (
                "python",
                "pyproject.toml",
                "project.requires-python = '>=3.9, !=3.10.*, <4'",
                "python>=3.9,!=3.10.*,<4",
            ),
            ("python", "pyproject.toml", "project.requires-python = '~=3.11.2'", "python>=3.11.2,<3.12"),
            ("python", "pyproject.toml", "tool.poetry.dependencies.python = '^3.9'", "python>=3.9,<4"),
            ("rust", "rust-toolchain.toml", "[toolchain]\nchannel = '1.85.0'", "rust=1.85.0"),
            ("rust", "rust-toolchain", "stable\n", "rust"),
            ("go", "go.mod", "module go\n\ngo 1.22.3 // oldest", "go>=1.22.3"),
            ("openjdk", ".java-version", "temurin-21.0.2+13", "openjdk=21.0.2"),
        ] {
            assert_eq!(read(name, file, text).unwrap().0, spec, "{text}");
        }
    }

    #[test]
    fn the_nearest_release_stays_in_its_line() {
        assert_eq!(read("nodejs", ".nvmrc", "22.14.0").unwrap().1, "nodejs=22");
        assert_eq!(read("python", ".python-version", "3.12.1").unwrap().1, "python=3.12");
    }

    #[test]
    fn what_is_no_release_is_named() {
        for (name, file, said) in
            [("rust", "rust-toolchain", "nightly"), ("python", ".python-version", "pypy3.10")]
        {
            assert_eq!(read(name, file, said), Err(VersionError::Unknown(said.into())));
        }
        assert_eq!(
            read("pnpm", "package.json", r#"{"packageManager":"yarn@4.0.0"}"#),
            Err(VersionError::Silent)
        );
        assert_eq!(read("nodejs", "package.json", "{"), Err(VersionError::Malformed));
    }

    proptest! {
        #[test]
        fn any_text_gives_a_spec_or_an_error(text in r"(v|1|0|4294967295|\.|x|\*|é| |,| - |\|\||<|>|=|~|\^|!|lts/|'|;){0,8}") {
            if let Ok((exact, nearest)) = read("nodejs", ".nvmrc", &text) {
                prop_assert!(is_spec(&exact) && is_spec(&nearest));
            }
        }
    }
}
