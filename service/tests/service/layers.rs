//! Imports point one way in both packages, as `docs/architecture.md` lays them out.

use std::{fs, path::Path};

/// Each module may import those before it.
const LIBRARY: &str =
    "prefetch profiling thread_index oid net snmp snapshot poll blocking trap sim";
const SERVICE: &str = "device_id essential http lock snmp_version tags text_file throttle units watched_files \
                       inventory profile store admin output plant show \
                       config targets discovery watch traps commands";

/// What the order alone would allow: the two halves of the service meet only in the store.
const APART: [(&str, &str); 6] = [
    ("store", "inventory"),
    ("show", "inventory"),
    ("roster", "show"),
    ("discovery", "show"),
    ("watch", "show"),
    ("traps", "show"),
];

#[test]
fn modules_import_only_those_before_them() {
    for (folder, order) in [("../src", LIBRARY), ("src", SERVICE)] {
        let order = Vec::from_iter(order.split(' '));
        let rank = |module: &str| order.iter().position(|it| *it == module);
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let module = path.file_stem().unwrap().to_str().unwrap();
            let is_root =
                ["lib", "main", "first_programs"].contains(&module) || module.starts_with('.');
            assert!(is_root || rank(module).is_some(), "{module} has no place in the order");
            for import in imports(&code(&path)).into_iter().filter(|_| !is_root) {
                let is_allowed = rank(import) <= rank(module) && !APART.contains(&(module, import));
                assert!(is_allowed, "{folder}/{module} imports {import}");
            }
        }
    }
}

#[test]
fn nested_imports_are_found() {
    let code = "use crate::{a::{x, y},\n b,\n}; fn f(it: crate::c::Z, other: u8) {}";
    assert_eq!(imports(code), ["a", "b", "c"]);
}

/// All the Rust in a file or below a folder, without its comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let is_rust = path.extension().is_some_and(|it| it == "rs");
    let text = if is_rust { fs::read_to_string(path).unwrap() } else { String::new() };
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first name of each path that starts at the crate's root.
fn imports(code: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        paths.push(rest);
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (..=0, _) => break,
                (1, '{' | ',') => paths.push(rest[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let ends_name = |letter: char| letter != '_' && !letter.is_alphanumeric();
    let names = paths.into_iter().filter_map(|path| path.split(ends_name).next());
    names.filter(|name| !name.is_empty()).collect()
}
