//! The manual's links lead somewhere, and its GraphQL examples run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal::SIGINT;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::{demo, world::World};

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut checked = 0;
    for page in pages() {
        for link in links(&read(&page)).into_iter().filter(|it| !it.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?} links to {link}, which does not exist");
            let is_found = anchor.is_empty() || anchors(&read(&target)).contains(&anchor.into());
            assert!(is_found, "{page:?} links to {link}, which has no such heading");
            checked += 1;
        }
    }
    assert!(checked > 50, "only {checked} links were found");
}

#[test]
fn every_graphql_example_runs_on_the_demo() {
    let world = World::new(1);
    let mut process = world.start("demo --devices 30 --max-age 3s");
    let (_, api) = demo::welcome(&process);
    demo::once(api, "{ fleet { fresh } }", |data| data["fleet"]["fresh"].as_u64() > Some(20));

    let manual: String = pages().iter().map(|page| read(page)).collect();
    let examples = Vec::from_iter(manual.split("```graphql").skip(1));
    assert!(examples.len() >= 7, "only {} examples were found", examples.len());
    for example in examples {
        // `data` fails the test if the answer has errors.
        api.query(example.split_once("```").unwrap().0).data();
    }
    process.stop(SIGINT);
}

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = [".", "docs/guide", "docs/reference", "docs/development"];
    let files = folders.iter().flat_map(|it| root.join(it).read_dir().unwrap());
    files.map(|it| it.unwrap().path()).filter(|it| it.extension() == Some("md".as_ref())).collect()
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap()
}

/// Where a page's links and pictures point.
fn links(page: &str) -> Vec<String> {
    let link = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    };
    Parser::new(page).filter_map(link).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
