#![no_main]

// The file alone, since the daemon's crate would double the build.
#[path = "../../crates/daemon/src/servers/console/command.rs"]
mod command;

use command::ConsoleCommand;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for line in bytes.split(|&byte| byte == b'\n').filter(|line| line.len() <= command::LONGEST_LINE) {
        command::is_of_another_protocol(line);
        match command::parse(line) {
            Err(text) | Ok(Some(ConsoleCommand::Say(text))) => {
                assert!(text.bytes().all(|byte| byte == b'\n' || byte == b' ' || byte.is_ascii_graphic()), "{text:?}");
            }
            Ok(Some(ConsoleCommand::Priority(Some(priority)))) => assert!(priority.0 <= 15),
            Ok(_) => {}
        }
    }
});
