//! The options for tables reach every command that reads one.

use crate::{Folder, column};

#[test]
fn an_encoding_and_missing_spellings_serve_fit_and_the_other_commands() {
    let folder = Folder::new();
    folder.write("flow.csv", b"d\xe9bit;\xe9tat\n1;sec\n-999;sec\n3;?\n9;mouill\xe9\n7;mouill\xe9\n");
    let fit = "fit flow.csv --emit poisson:débit --labels état -o m.json";
    assert!(folder.fail(fit).contains("--encoding"));
    let options = "--encoding windows-1252 --na -999,?";
    folder.run(&format!("{fit} {options}"));
    for command in ["decode", "posterior", "filter"] {
        let table = folder.run(&format!("{command} m.json flow.csv {options} --keep état --sequence Loire"));
        assert_eq!(column(&table, "état"), ["sec", "sec", "?", "mouillé", "mouillé"]);
        assert_eq!(column(&table, "sequence"), ["Loire"; 5]);
    }
    assert!(folder.read("m.json").contains(r#""states": ["sec", "mouillé"]"#));
}

#[test]
fn each_option_that_a_message_names_settles_the_file() {
    let folder = Folder::new();
    folder.run("fit nile.csv --states 1 --emit gaussian --column volume -o m.json");
    for (text, option, length) in [
        ("0\n5.5\n6.5\n", "--header", "2"),
        ("x\n1 500\n2 620\n", "--row-names", "2"),
        ("x\n1 500\n2 620\n", "--no-row-names", "2"),
        ("x\n\n1\n\n", "--blank missing", "3"),
        (",x\na,1\nb,2\nTotal,3\n", "--totals skip", "2"),
    ] {
        folder.write("t.csv", text);
        assert!(folder.fail("score m.json t.csv").contains(option), "{option}");
        assert_eq!(column(&folder.run(&format!("score m.json t.csv {option}")), "length"), [length]);
    }
    assert!(folder.fail("score casino.json rolls.csv --column game").contains("names no column"));
}
