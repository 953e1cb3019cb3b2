//! The node name map.

use std::path::Path;

use weft_config::{ConfigError, NodeNames, Source};

fn parse(text: &str) -> Result<(Vec<String>, Vec<String>), ConfigError> {
    let mut notices = Vec::new();
    let names = NodeNames::parse(Source { path: Path::new("map"), text }, &mut notices)?;
    Ok((names.0.iter().map(|(guid, name)| format!("{:x}={name}", guid.0)).collect(), notices))
}

#[test]
fn a_name_stands_between_quotes_or_runs_to_the_comment() {
    let (names, notices) = parse("# map\n\n0x1 \"leaf 1\" # rack 3\n 0XAB\tspine\t2 # x\n3 \"n\u{153}ud\n").unwrap();
    assert_eq!(names, ["1=leaf 1", "3=n\u{153}ud", "ab=spine 2"]);
    assert_eq!(notices, [""; 0]);
}

#[test]
fn the_first_name_counts_and_what_is_ignored_is_said() {
    let (names, notices) = parse("0x1 \"a\"\n0x1 \"b\"\n0x2 # none\n0x3 \"sw #3\"\n0x1 a").unwrap();
    assert_eq!(names, ["1=a", "3=sw #3"]);
    let expected = [
        "map:2: ignored a second name for this GUID",
        "map:3: ignored a GUID without a name",
        "map:4: OpenSM would end this name at its `#`",
    ];
    assert_eq!(notices, expected);
}

#[test]
fn a_bad_guid_or_name_refuses_the_file() {
    let long = format!("0x1 {}", "n".repeat(256));
    for line in ["0002c90300001234 \"a\"", "0011750100701234 a", "\"a\" 0x1", "0x1,a", "0x1 \"a\u{1b}[2J\"", &long] {
        let message = parse(&format!("0x9 fine\n{line}")).unwrap_err().to_string();
        assert!(message.starts_with("map:2: ") && message.contains("expected"), "{message}");
    }
}
