//! Properties that hold for random opensm.conf files and command lines.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use weft_config::{Request, Settings};

use crate::{conf, request, try_conf};

pub(crate) fn keys() -> Vec<String> {
    let written = Settings::default().to_conf();
    let entries = written.lines().filter_map(|line| line.trim_start_matches('#').split_once(' '));
    entries.map(|(key, _)| key.to_owned()).filter(|key| !key.is_empty()).collect()
}

pub(crate) const VALUE: &str =
    r#"[0-9]{1,3}|0x[0-9a-f]{1,17}|TRUE|no|([0-3]:[0-9]{1,2},?){1,3}|[0-9] [0-9]{1,3}|[ "'#=aé,]{0,8}"#;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_was_read_is_written_so_that_it_reads_back(
        entries in prop::collection::vec((select(keys()), VALUE), 0..60),
    ) {
        let lines = entries.iter().map(|(key, value)| format!("{key} {value}\n"));
        let settings = conf(lines.filter(|line| try_conf(line).is_ok()).collect::<String>()).settings;
        prop_assert_eq!(conf(settings.to_conf()).settings, settings);
    }

    #[test]
    fn any_file_gives_messages_of_one_line(key in select(keys()), bytes in prop::collection::vec(1..=255u8, 0..80)) {
        let messages = match try_conf([key.as_bytes(), &bytes].concat()) {
            Ok(loaded) => loaded.notices,
            Err(error) => vec![error.to_string()],
        };
        prop_assert!(messages.iter().all(|line| !line.contains(char::is_control)));
    }

    #[test]
    fn any_command_line_runs_or_gets_a_message_of_one_line(line in "(-{0,2}[a-zA-Z0-9=é]{0,3} ){0,4}") {
        match request(&line) {
            Ok(Request::Run(_)) => {}
            Ok(Request::Print(text)) => prop_assert!(text.contains("weftsm")),
            Err(error) => prop_assert!(!error.to_string().contains('\n'), "{error}"),
        }
    }
}
