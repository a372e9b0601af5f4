//! Generates the section table: for each of 0..=999, the number right-aligned in three bytes and a
//! dot.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let table: String = (0..1000).map(|section| format!("{section:>3}.")).collect();
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(out_dir.join("sections.txt"), table)
}
