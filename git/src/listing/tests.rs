use git2::Signature;

use super::*;

/// Writes the tree object by hand, because libgit2 refuses to build an unsafe one.
fn tree(repo: &Repository, entries: &[(&str, &str, Oid)]) -> Oid {
    let bytes = entries
        .iter()
        .flat_map(|(mode, name, id)| [format!("{mode} {name}\0").as_bytes(), id.as_bytes()].concat());
    repo.odb().unwrap().write(ObjectType::Tree, &bytes.collect::<Vec<u8>>()).unwrap()
}

fn commit(repo: &Repository, entries: &[(&str, &str, Oid)]) -> Oid {
    let author = Signature::now("test", "test@example.com").unwrap();
    repo.commit(None, &author, &author, "", &repo.find_tree(tree(repo, entries)).unwrap(), &[]).unwrap()
}

#[test]
fn refuses_trees_that_would_write_outside() {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init_bare(dir.path()).unwrap();
    let blob = repo.blob(b"/tmp").unwrap();
    let folder = tree(&repo, &[("100644", "file", blob)]);
    for entries in
        [vec![("40000", "..", folder)], vec![("40000", ".GIT", folder)], vec![("100644", "../file", blob)]]
    {
        let result = Listing::of_commit(&repo, commit(&repo, &entries));
        assert!(matches!(result, Err(GitError::BadTree(_))), "{entries:?}");
    }
}

#[test]
fn refuses_a_small_tree_that_names_billions_of_files_or_of_empty_folders() {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init_bare(dir.path()).unwrap();
    for bottom in [tree(&repo, &[("100644", "file", repo.blob(b"").unwrap())]), tree(&repo, &[])] {
        let top =
            (0..40).fold(bottom, |below, _| tree(&repo, &[("40000", "a", below), ("40000", "b", below)]));
        let result = Listing::of_commit(&repo, commit(&repo, &[("40000", "top", top)]));
        assert!(matches!(result, Err(GitError::BadTree(_))));
    }
}

proptest::proptest! {
        #[test]
        fn edits_and_differences_agree_with_a_plain_map_and_with_git(
            edits in proptest::collection::vec(("[ab](\\.|/[ab]){0,2}", 0..3_u8), 0..12),
            split in 0..12_usize,
        ) {
            let (mut listing, mut plain) = (Listing::default(), BTreeMap::new());
            let mut earlier = (listing.clone(), plain.clone());
            for (index, (path, content)) in edits.into_iter().enumerate() {
                if index == split {
                    listing.digest().unwrap();
                    earlier = (listing.clone(), plain.clone());
                }
                if content == 0 {
                    listing.remove(path.as_bytes());
                    plain.remove(&path);
                } else {
                    listing.put_content(path.as_bytes(), vec![content], false).unwrap();
                    plain.retain(|other: &String, _| !other.starts_with(&format!("{path}/")) && !path.starts_with(&format!("{other}/")));
                    plain.insert(path, content);
                }
            }
            let mut expected: Vec<_> = plain.keys().chain(earlier.1.keys()).filter(|path| plain.get(*path) != earlier.1.get(*path)).map(|path| path.clone().into_bytes()).collect();
            let mut found = listing.differences(&earlier.0);
            expected.sort();
expected.dedup();
found.sort();
            assert_eq!(found, expected);

            let dir = tempfile::tempdir().unwrap();
            let repo = Repository::init_bare(dir.path()).unwrap();
            let mut update = git2::build::TreeUpdateBuilder::new();
            for (path, content) in &plain {
                update.upsert(path, repo.blob(&[*content]).unwrap(), git2::FileMode::Blob);
            }
            let by_git = update.create_updated(&repo, &repo.find_tree(tree(&repo, &[])).unwrap()).unwrap();
            assert_eq!(listing.digest().unwrap(), by_git.to_string());
        }
    }

#[test]
fn libgit2_refuses_a_link_and_a_folder_of_one_name() {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init_bare(dir.path()).unwrap();
    let blob = repo.blob(b"/tmp").unwrap();
    let folder = tree(&repo, &[("100644", "file", blob)]);
    for between in ["a.b", "z"] {
        let doubled =
            tree(&repo, &[("120000", "a", blob), ("100644", between, blob), ("40000", "a", folder)]);
        assert!(Listing::of_commit(&repo, commit(&repo, &[("40000", "sub", doubled)])).is_err());
    }
}

#[test]
fn an_overlay_replaces_a_link_that_stands_in_its_way() {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init_bare(dir.path()).unwrap();
    let blob = repo.blob(b"/tmp").unwrap();
    let link = commit(&repo, &[("120000", "tests", blob)]);
    let folder = commit(&repo, &[("40000", "tests", tree(&repo, &[("100644", "a", blob)]))]);
    for (under, over, path) in [(link, folder, "tests/a"), (folder, link, "tests")] {
        let mut listing = Listing::of_commit(&repo, under).unwrap();
        listing.take_from(&Listing::of_commit(&repo, over).unwrap(), |other| *other == path);
        assert_eq!(listing.named().map(|(path, _)| path).collect::<Vec<_>>(), [path]);
    }
}
