//! `cablewatch completions`.

use std::io;

use crate::support::{Folder, Running, cablewatch, run};

#[test]
fn every_shell_gets_the_commands_and_their_flags() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let done = cablewatch(&format!("completions {shell}")).exits(0);
        for word in ["discover", "max-age", "api-keys-file", "shard"] {
            assert!(done.out.contains(word), "{shell} lacks {word}");
        }
        assert_eq!(done.err, "");
    }
}

#[test]
fn an_unknown_shell_is_refused_with_the_known_ones() {
    cablewatch("completions csh").refuses("bash, elvish, fish, powershell, zsh");
}

#[test]
fn a_reader_that_has_left_causes_no_panic() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let folder = Folder::new();
    let running = Running::with_output(&mut folder.command("completions bash"), writer.into());
    assert_eq!(running.wait().exits(141).err, "");
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_flags_and_values() {
    let folder = Folder::new();
    folder.write("script", cablewatch("completions bash").exits(0).out);
    // Calls the registered function as bash does at a Tab after the last of the arguments.
    let tab = r#"source ./script
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        function=$(complete -p cablewatch | sed 's/.*-F \([^ ]*\).*/\1/')
        "$function" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("cablewatch wa", "watch"),
        ("cablewatch watch --max-a", "--max-age"),
        ("cablewatch poll --output j", "jsonl"),
        ("cablewatch db init --sh", "--shard"),
    ] {
        let done = run(folder.program("bash").args(["-c", tab, "tab"]).args(typed.split(' ')));
        assert_eq!(done.exits(0).out.trim_end(), offered);
    }
}
