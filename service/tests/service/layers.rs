//! Imports point one way in both packages, as `docs/development/architecture.md` lays them out.

use std::{fs, path::Path};

/// Each module may import those before it.
const LIBRARY: &str =
    "prefetch profiling thread_index oid net snmp snapshot poll blocking trap sim";
/// `inventory`, `targets` and `discovery` are the modules in `fleet`.
const SERVICE: &str = "support profile record docsis inventory store output demo show \
                       config targets discovery watch commands";

/// What the order alone would allow: the two halves of the service meet only in the store.
const APART: [(&str, &str); 5] = [
    ("store", "inventory"),
    ("show", "inventory"),
    ("targets", "show"),
    ("discovery", "show"),
    ("watch", "show"),
];

#[test]
fn modules_import_only_those_before_them() {
    for (folder, order) in [("../src", LIBRARY), ("src", SERVICE), ("src/fleet", SERVICE)] {
        let order = Vec::from_iter(order.split(' '));
        let rank = |module: &str| order.iter().position(|it| *it == module);
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let module = path.file_stem().unwrap().to_str().unwrap();
            if ["lib", "main", "mod", "fleet", "first_programs"].contains(&module)
                || module.starts_with('.')
            {
                continue;
            }
            assert!(rank(module).is_some(), "{module} has no place in the order");
            for import in imports(&code(&path)) {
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
    assert_eq!(
        imports("use crate::{a, fleet::{b::X, c}}; crate::fleet::d::Y"),
        ["a", "b", "c", "d"]
    );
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

/// The module that each path from the crate's root leads into.
fn imports(code: &str) -> Vec<&str> {
    code.split("crate::").skip(1).flat_map(first_names).collect()
}

/// The first name of the path at the start of `text`, or of each path in a list in braces.
fn first_names(text: &str) -> Vec<&str> {
    if let Some(rest) = text.strip_prefix("fleet::") {
        return first_names(rest);
    }
    if !text.starts_with('{') {
        let name = text.split(|it: char| it != '_' && !it.is_alphanumeric()).next();
        return Vec::from_iter(name.filter(|name| !name.is_empty()));
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (0, _) => break,
            (1, '{' | ',') => names.extend(first_names(text[at + 1..].trim_start())),
            _ => {}
        }
    }
    names
}
