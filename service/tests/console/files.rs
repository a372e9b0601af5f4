//! The console's files, as the binary serves them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    client::{Client, Reply},
    program::{KEY, Program},
};

const WEB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web");

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// The paths of the files that a page or a module at `path` loads.
fn loaded_by(path: &Path, text: &str) -> Vec<PathBuf> {
    let targets = ["href=\"", "src=\"", " from \""]
        .into_iter()
        .flat_map(|opening| text.split(opening).skip(1))
        .filter_map(|rest| Some(rest.split_once('"')?.0))
        .filter(|target| !target.starts_with('#'));
    let resolve = |target| {
        let mut resolved = path.parent().unwrap_or(path).to_owned();
        for part in Path::new(target).components() {
            match part {
                Component::ParentDir => assert!(resolved.pop()),
                Component::Normal(name) => resolved.push(name),
                other => assert_eq!(other, Component::CurDir, "{target} is not relative"),
            }
        }
        resolved
    };
    targets.map(resolve).collect()
}

#[test]
fn every_file_is_loaded_and_is_served_under_the_policy_without_a_key_or_a_database() {
    let program = Program::show("absent.db", Some(KEY));
    let visitor = Client { key: None, ..program.api };
    assert_eq!(visitor.query("{ fleet { devices } }").status, 401);

    let (mut wanted, mut served) = (vec![PathBuf::from("/")], BTreeSet::new());
    while let Some(path) = wanted.pop() {
        let file =
            Path::new(WEB).join(path.strip_prefix("/console").unwrap_or("index.html".as_ref()));
        if !served.insert(file.clone()) {
            continue;
        }
        let reply = visitor.get(path.to_str().unwrap());
        assert_eq!(reply.status, 200, "{path:?}");
        assert_eq!(reply.body, fs::read_to_string(&file).unwrap());
        let kind = match file.extension().unwrap().to_str().unwrap() {
            "html" => "text/html; charset=utf-8",
            "js" => "text/javascript; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            _ => "image/svg+xml",
        };
        assert_eq!(reply.header("content-type"), Some(kind));
        assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
        assert_strict(reply.header("content-security-policy").unwrap());
        wanted.extend(loaded_by(&path, &reply.body));
    }
    assert_eq!(served, files_in(WEB.as_ref()).into_iter().collect());
    assert_eq!(visitor.get("/console/absent.js").status, 404);
}

fn assert_strict(policy: &str) {
    let directives: Vec<_> = policy.split("; ").map(|it| it.split_once(' ').unwrap()).collect();
    for needed in [
        ("default-src", "'none'"),
        ("frame-ancestors", "'none'"),
        ("require-trusted-types-for", "'script'"),
    ] {
        assert!(directives.contains(&needed), "{policy}");
    }
    let is_local = |sources| ["'none'", "'self'", "'script'"].contains(sources);
    assert!(directives.iter().all(|(_, sources)| is_local(sources)), "{policy}");
}

#[test]
fn a_file_is_sent_again_only_if_the_browser_holds_another() {
    let program = Program::show("absent.db", Some(KEY));
    let tag_of = |path| program.api.get(path).header("etag").unwrap().to_owned();
    let (page, script) = (tag_of("/"), tag_of("/console/main.js"));
    let status = |held: &str| {
        Reply::read(&program.api.begin("GET /", &format!("if-none-match: {held}\r\n"))).status
    };
    assert_eq!(
        [&page, &format!("{script}, W/{page}"), &script].map(|it| status(it)),
        [304, 304, 200]
    );
    assert_eq!(program.api.get("/").header("cache-control"), Some("no-cache"));
}
