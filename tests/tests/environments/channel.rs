//! A conda channel on loopback, whose packages are shell scripts that print their name and version.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use mergegate_core::Digest;
use mergegate_tests::harness::{Outcome, Project};
use serde_json::{Value, json};

#[derive(Default)]
struct State {
    files: BTreeMap<String, Vec<u8>>,
    redirects: BTreeMap<String, String>,
    index: BTreeMap<String, Value>,
    /// Each path, with its `Authorization`.
    requests: Vec<(String, Option<String>)>,
}

pub struct Channel {
    state: Arc<Mutex<State>>,
    pub url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Channel {
    pub fn with(packages: &[(&str, &str)]) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (state, url) =
            (Arc::new(Mutex::new(State::default())), format!("http://{}", listener.local_addr().unwrap()));
        let served = Arc::clone(&state);
        let answer = async move |uri: Uri, headers: HeaderMap| {
            let mut state = served.lock().unwrap();
            let login = headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
            state.requests.push((uri.path().into(), login));
            let index = |packages: Value| json!({ "packages": packages }).to_string().into_bytes();
            if let Some(target) = state.redirects.get(uri.path()) {
                return Redirect::temporary(target).into_response();
            }
            let content = match uri.path() {
                "/noarch/repodata.json" => Ok(index(json!(state.index))),
                path if path.ends_with("/repodata.json") => Ok(index(json!({}))),
                path => state.files.get(path).cloned().ok_or(StatusCode::NOT_FOUND),
            };
            content.into_response()
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        let channel = Self { state, url, _runtime: runtime };
        packages.iter().for_each(|(name, version)| channel.publish(name, version, &[]));
        channel
    }

    /// `more` are further files of the package.
    pub fn publish(&self, name: &str, version: &str, more: &[(&str, &str)]) {
        let (folder, program) = (tempfile::tempdir().unwrap(), format!("bin/{name}"));
        let script = format!("#!/bin/sh\necho {name} {version}\n");
        let files = [&[(program.as_str(), script.as_str())], more].concat();
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch",
            "noarch": "generic",
        });
        let entry = |(path, text): &(&str, &str)| json!({ "_path": path, "path_type": "hardlink", "size_in_bytes": text.len(), "sha256": Digest::of_bytes(text.as_bytes()) });
        let paths =
            json!({ "paths_version": 1, "paths": files.iter().map(entry).collect::<Vec<_>>() }).to_string();
        let index = record.to_string();
        for (path, text) in files.iter().chain(&[("info/index.json", &*index), ("info/paths.json", &*paths)])
        {
            let file = folder.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, text).unwrap();
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let pack = "tar -cjf .package *";
        Outcome::of(Command::new("sh").args(["-c", pack]).current_dir(folder.path())).exits(0);
        let (archive, file) =
            (fs::read(folder.path().join(".package")).unwrap(), format!("{name}-{version}-0.tar.bz2"));
        (record["sha256"], record["size"]) = (json!(Digest::of_bytes(&archive)), json!(archive.len()));
        let mut state = self.state.lock().unwrap();
        state.files.insert(format!("/noarch/{file}"), archive);
        state.index.insert(file, record);
    }

    pub fn serve(&self, path: &str, content: Vec<u8>) {
        self.state.lock().unwrap().files.insert(path.into(), content);
    }

    pub fn redirect(&self, path: &str, target: &str) {
        self.state.lock().unwrap().redirects.insert(path.into(), target.into());
    }

    /// Since the last call.
    pub fn requests(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    pub fn project(&self, policy: &str, files: &[(&str, &str)]) -> Project {
        let mut project = Project::new(policy, files);
        project.set_env("MERGEGATE_TOOLS_CHANNEL", &self.url);
        project
    }
}
