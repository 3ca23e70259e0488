//! Reads a change as lines, and single files. No verdict rests on this.

use std::path::Path;

use git2::{DiffFile, DiffFindOptions, DiffOptions, ErrorCode, FileMode, Patch, Repository};
use mergegate_core::text::decode;
use mergegate_core::text::diff::{DiffLine, FileDiff, Hunk, NoText};
use mergegate_core::{CommitId, RepoPath};

use crate::error::GitError;
use crate::ids::oid;
use crate::listing::{Listing, is_safe_path};
use crate::source::Source;

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOTAL_BYTES: usize = 64 << 20;
/// What a line costs in memory beside its text, so that a file of empty lines is not free.
const BYTES_A_LINE: usize = 64;
/// Finding renames reads and compares every added file with every removed one.
const MOST_FILES_FOR_RENAMES: usize = 400;

/// Each hunk has `context` unchanged lines around it. GitHub shows 3.
pub fn diff_commits(
    source: &Source,
    base: CommitId,
    head: CommitId,
    context: u32,
) -> Result<Vec<FileDiff>, GitError> {
    let repo = source.open()?;
    let tree = |commit: CommitId| -> Result<git2::Tree<'_>, GitError> {
        // It refuses the trees that a diff would never finish.
        Listing::of_commit(&repo, oid(commit))?;
        Ok(repo.find_commit(oid(commit))?.tree()?)
    };
    let mut options = DiffOptions::new();
    options.include_typechange(true).max_size(MAX_FILE_BYTES as i64);
    let mut diff = repo.diff_tree_to_tree(Some(&tree(base)?), Some(&tree(head)?), Some(&mut options))?;
    let objects = repo.odb()?;
    let is_large =
        |file: DiffFile<'_>| objects.read_header(file.id()).is_ok_and(|(size, _)| size > MAX_FILE_BYTES);
    let is_small = diff.deltas().len() <= MOST_FILES_FOR_RENAMES
        && !diff.deltas().any(|delta| is_large(delta.old_file()) || is_large(delta.new_file()));
    diff.find_similar(Some(DiffFindOptions::new().renames(true).exact_match_only(!is_small)))?;

    let mut budget = MAX_TOTAL_BYTES;
    let mut files = Vec::new();
    for delta in diff.deltas() {
        let (old, new) = (delta.old_file(), delta.new_file());
        let hunks = match (content(&repo, &old, &mut budget)?, content(&repo, &new, &mut budget)?) {
            _ if !new.exists() => Err(NoText::Removed),
            (Ok(before), Ok(after)) => Ok(diff_texts(&before, &after, context)?),
            (Err(why), _) | (_, Err(why)) => Err(why),
        };
        files.push(FileDiff { path: RepoPath::from_git(new.path_bytes().unwrap_or_default()), hunks });
    }
    Ok(files)
}

fn content(
    repo: &Repository,
    file: &DiffFile<'_>,
    budget: &mut usize,
) -> Result<Result<Vec<u8>, NoText>, GitError> {
    if !file.exists() {
        return Ok(Ok(Vec::new()));
    } else if matches!(file.mode(), FileMode::Link | FileMode::Commit) {
        return Ok(Err(NoText::NotAFile));
    }
    let missing = |error| GitError::reading(repo, file.path_bytes().unwrap_or_default(), error);
    let (size, _) = repo.odb()?.read_header(file.id()).map_err(missing)?;
    if size > MAX_FILE_BYTES.min(*budget) {
        return Ok(Err(NoText::TooLarge));
    }
    let blob = repo.find_blob(file.id())?;
    if blob.is_binary() {
        *budget -= size;
        return Ok(Err(NoText::Binary));
    }
    let cost = size + BYTES_A_LINE * blob.content().iter().filter(|byte| **byte == b'\n').count();
    let fits = cost <= *budget;
    *budget -= if fits { cost } else { size };
    Ok(if fits { Ok(blob.content().to_vec()) } else { Err(NoText::TooLarge) })
}

pub fn diff_texts(before: &[u8], after: &[u8], context: u32) -> Result<Vec<Hunk>, GitError> {
    let mut options = DiffOptions::new();
    options.context_lines(context).indent_heuristic(true).force_text(true);
    let patch = Patch::from_buffers(before, None, after, None, Some(&mut options))?;
    let read_hunk = |hunk: usize| {
        let mut lines = Vec::new();
        for index in 0..patch.num_lines_in_hunk(hunk)? {
            let line = patch.line_in_hunk(hunk, index)?;
            // The other origins only say that a last line has no line end.
            if matches!(line.origin(), ' ' | '+' | '-') {
                let text = decode(line.content()).trim_end_matches(['\n', '\r']).to_owned();
                lines.push(DiffLine { old: line.old_lineno(), new: line.new_lineno(), text });
            }
        }
        Ok(lines)
    };
    (0..patch.num_hunks()).map(read_hunk).collect()
}

/// As `git diff` prints it.
pub fn unified_diff(path: &str, before: &str, after: &str) -> Result<String, GitError> {
    let path = Some(Path::new(path));
    let mut patch = Patch::from_buffers(before.as_bytes(), path, after.as_bytes(), path, None)?;
    Ok(decode(&patch.to_buf()?).into_owned())
}

/// `Ok(None)` if the commit has nothing at `path`. A file is read whatever it holds, up to 1 MiB.
pub fn read_file(
    source: &Source,
    commit: CommitId,
    path: &str,
) -> Result<Option<Result<Vec<u8>, NoText>>, GitError> {
    let repo = source.open()?;
    if !is_safe_path(path) {
        return Ok(None);
    }
    let entry = match repo.find_commit(oid(commit))?.tree()?.get_path(Path::new(path)) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        entry => entry?,
    };
    Ok(Some(if !matches!(entry.filemode(), 0o100_644 | 0o100_755) {
        Err(NoText::NotAFile)
    } else if repo.odb()?.read_header(entry.id())?.0 > MAX_FILE_BYTES {
        Err(NoText::TooLarge)
    } else {
        Ok(repo.find_blob(entry.id())?.content().to_vec())
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_copies_of_a_file_of_empty_lines_are_not_all_read() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repository::init_bare(dir.path()).unwrap();
        let (blob, author) = (
            repo.blob(&[b'\n'; 300_000]).unwrap(),
            git2::Signature::now("test", "test@example.com").unwrap(),
        );
        let [base, head] = [0, 20].map(|copies| {
            let mut tree = repo.treebuilder(None).unwrap();
            (0..copies).for_each(|copy| drop(tree.insert(format!("copy{copy}"), blob, 0o100_644).unwrap()));
            repo.commit(None, &author, &author, "", &repo.find_tree(tree.write().unwrap()).unwrap(), &[])
                .map(crate::ids::commit_id)
                .unwrap()
        });
        let source = Source { git_dir: dir.path().into(), identity: String::new(), bundles_dir: None };
        let files = diff_commits(&source, base, head, 3).unwrap();
        assert_eq!(files.iter().filter(|file| file.hunks == Err(NoText::TooLarge)).count(), 17);
    }
}
