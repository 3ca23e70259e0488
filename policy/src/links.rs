//! Symbolic links give a file more than one path. A pattern that matches any of them matches the file.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::RepoPath;

use crate::patterns::Patterns;
use crate::view::View;

/// Links that lead to each other's folders give a file any number of paths.
const MOST_ALIASES: usize = 1000;
/// As in Linux.
const MOST_HOPS: usize = 40;

#[derive(Debug, Clone, Default)]
pub struct Links {
    /// By the path that they lead to, or pass through.
    by_target: BTreeMap<String, BTreeSet<String>>,
}

impl Links {
    /// Adds those of one tree, each with its content. One that leaves the tree leads to no changed file.
    pub fn add_tree(&mut self, links: &BTreeMap<String, String>) {
        for link in links.keys() {
            for target in hops(link, links) {
                self.by_target.entry(target).or_default().insert(link.clone());
            }
        }
    }

    /// The other paths of what is at `path`, nearest first.
    pub fn aliases(&self, path: &str) -> Vec<RepoPath> {
        let mut paths = vec![(path.to_owned(), Vec::new())];
        let mut next = 0;
        while let Some((path, through)) = paths.get(next).filter(|_| paths.len() <= MOST_ALIASES).cloned() {
            next += 1;
            for end in path.match_indices('/').map(|(slash, _)| slash).chain([0, path.len()]) {
                let links = self.by_target.get(&path[..end]).into_iter().flatten();
                for link in links.filter(|link| !through.contains(link)) {
                    let alias = format!("{link}{}{}", if end == 0 { "/" } else { "" }, &path[end..]);
                    paths.push((alias, [through.as_slice(), &[link]].concat()));
                }
            }
        }
        paths.into_iter().skip(1).map(|(path, _)| path.into()).collect()
    }

    /// A link in the view that leads to something outside it.
    pub(crate) fn leading_out(&self, view: &View) -> Option<&String> {
        let is_hidden = |target: &str| !view.sees(target) && !view.inputs.matches_as(target, true);
        let hidden = self.by_target.iter().filter(|(target, _)| target.is_empty() || is_hidden(target));
        hidden.flat_map(|(_, links)| links).find(|link| view.sees(link))
    }

    /// `patterns`, and what the links that they match lead to.
    pub(crate) fn widen(&self, patterns: &Patterns) -> Patterns {
        let is_matched = |link: &String| patterns.matches(link) || patterns.reaches_through(link);
        let reached = self.by_target.iter().filter(|(_, links)| links.iter().any(is_matched));
        patterns.with_paths(reached.map(|(target, _)| target.as_str()).filter(|target| !target.is_empty()))
    }
}

/// Each further link on the way from `link`, and where the way ends.
fn hops(link: &str, links: &BTreeMap<String, String>) -> Vec<String> {
    let (mut hops, mut reached) = (Vec::new(), Vec::new());
    let mut ahead: Vec<&str> = link.rsplit('/').collect();
    while let Some(name) = ahead.pop() {
        match name {
            "" | "." => continue,
            ".." if reached.pop().is_some() => continue,
            ".." => return hops.split_off(1.min(hops.len())),
            name => reached.push(name),
        }
        let path = reached.join("/");
        if let Some(target) = links.get(&path) {
            hops.push(path);
            if target.starts_with('/') || hops.len() > MOST_HOPS {
                return hops.split_off(1);
            }
            reached.pop();
            ahead.extend(target.rsplit('/'));
        }
    }
    hops.push(reached.join("/"));
    hops.split_off(1.min(hops.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aliases(links: &[(&str, &str)], path: &str) -> Vec<RepoPath> {
        let mut all = Links::default();
        all.add_tree(&links.iter().map(|(link, target)| (link.to_string(), target.to_string())).collect());
        all.aliases(path)
    }

    #[test]
    fn a_file_has_the_paths_of_the_links_that_lead_to_it() {
        let links =
            [("web/limit", "../common/limit"), ("common", "./api/"), ("out", "../api"), ("root", "/api")];
        assert_eq!(aliases(&links, "api/limit")[..2], ["common/limit", "web/limit"]);
        assert_eq!(aliases(&links, "common"), ["web/limit"]);
        assert!(aliases(&links, "apis/limit").is_empty());
    }

    #[test]
    fn loops_end() {
        assert_eq!(aliases(&[("a/b", "../c"), ("c/d", "../a")], "a/x"), ["c/d/x", "a/b/d/x"]);
        assert!(aliases(&[("a", "b"), ("b", "a")], "c").is_empty());
    }
}
