//! What each release promised still holds: its files load completely, and a script written for it keeps working.
//!
//! Each folder in `tests/release` has the files that one release wrote, and transcripts of what it printed.

mod expectation;
mod transcript;

use std::fs;
use std::path::Path;

use crate::common::REPOSITORY;

fn replay_for_each_release(name: &str) {
    let releases = Vec::from_iter(fs::read_dir(Path::new(REPOSITORY).join("tests/release")).unwrap());
    assert!(!releases.is_empty());
    for release in releases {
        transcript::replay(&release.unwrap().path(), name);
    }
}

#[test]
fn every_entry_of_the_stored_files_takes_effect() {
    replay_for_each_release("state.txt");
}

#[test]
fn flags_and_configuration_keys_remain() {
    replay_for_each_release("flags.txt");
}

#[test]
fn json_metrics_and_landmarks_about_a_subnet_remain() {
    replay_for_each_release("subnet.txt");
}

#[test]
fn json_metrics_and_landmarks_about_a_failover_remain() {
    replay_for_each_release("failover.txt");
}

#[test]
fn exit_statuses_and_offline_commands_remain() {
    replay_for_each_release("offline.txt");
}

#[test]
fn rare_values_landmarks_and_error_codes_remain() {
    replay_for_each_release("rare.txt");
}
