//! The console blocks of the manual, and snapshots of messages. `TRYCMD=overwrite cargo test` renews them.

use crate::{Folder, repository};

#[test]
fn transcripts_are_what_the_program_prints() {
    // Every other test names its files in full.
    std::env::set_current_dir(repository()).unwrap();
    trycmd::TestCases::new()
        .register_bin("markova", std::path::Path::new(env!("CARGO_BIN_EXE_markova")))
        .case("README*.md")
        .case("docs/*.md")
        .case("crates/markova-cli/tests/cli/messages.md");
}

#[test]
fn ready_models_are_the_example_files() {
    let folder = Folder::new();
    for name in crate::column(&folder.run("example"), "name") {
        assert_eq!(folder.run(&format!("example {name}")), folder.read(&format!("{name}.json")), "{name}");
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let folder = Folder::new();
    let (help, completions) = (folder.run("--help"), folder.run("completions bash"));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = commands.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"decode"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = folder.run(&format!("{command} --help"));
        let (_, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("{command} has no example"));
        assert!(examples.contains(&format!("markova {command}")) && completions.contains(command), "{command}");
    }
}
