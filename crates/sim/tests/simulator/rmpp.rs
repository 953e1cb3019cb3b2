//! RMPP in the kernel and in user space.

use std::time::Duration;

use weft_mad::transport::{Incoming, Outgoing, PortError};
use weft_mad::*;
use weft_sim::{Faults, MAX_MESSAGE_SIZE, Rmpp};

use crate::harness::*;
use crate::sa::*;

const DATA: u8 = 1;
const ACK: u8 = 2;
const ABORT: u8 = 4;

/// Version, type, flags and status; segment number; payload length or window.
fn rmpp_header(mad: &[u8]) -> ([u8; 4], u32, u32) {
    let word = |at: usize| *mad[at..].first_chunk().unwrap();
    (word(24), u32::from_be_bytes(word(28)), u32::from_be_bytes(word(32)))
}

fn with_rmpp_header(mut outgoing: Outgoing, first_word: [u8; 4], segment: u32, extent: u32) -> Outgoing {
    outgoing.mad[24..36].copy_from_slice([first_word, segment.to_be_bytes(), extent.to_be_bytes()].as_flattened());
    outgoing
}

#[test]
fn a_table_arrives_whole_with_the_header_of_its_first_segment() {
    let mut sa = Sa::new(Rmpp::Kernel);
    for (length, flags, payload) in [(0, 7, 20), (64, 7, 84), (200, 7, 220), (201, 3, 241), (20_000, 3, 22_000)] {
        let mut table = sa.table(length as u64, length);
        table.mad[36..SA_HEADERS].fill(0xa5);
        let (_, mad) = only_mad(sa.reply(&table));
        assert_eq!((mad.len(), rmpp_header(&mad)), (SA_HEADERS + length, ([1, DATA, flags, 0], 1, payload)));
        assert_eq!((&mad[..24], &mad[36..]), (&table.mad[..24], &table.mad[36..]));
        assert_eq!((sa.harness.collect(sa.server, Duration::ZERO), sa.harness.sim.next_event_at()), (vec![], None));
    }
}

#[test]
fn only_a_message_with_the_active_flag_may_be_long() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let mut table = sa.table(1, MAX_MESSAGE_SIZE - SA_HEADERS + 1);
    assert!(matches!(sa.harness.sim.send(sa.server, &table), Err(PortError::Refused(_))));
    table.mad[24..27].copy_from_slice(&[1, DATA, 0]);
    table.mad.truncate(MAD_SIZE + 1);
    assert!(matches!(sa.harness.sim.send(sa.server, &table), Err(PortError::Refused(_))));
    table.mad.truncate(100);
    let (_, mad) = only_mad(sa.reply(&table));
    assert_eq!((mad.len(), rmpp_header(&mad)), (MAD_SIZE, ([0; 4], 0, 0)));
}

#[test]
fn the_longest_message_takes_its_time_and_blocks_its_tid() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let table = sa.table(1, MAX_MESSAGE_SIZE - SA_HEADERS);
    assert_eq!(sa.reply(&table), []);
    let repeat = with_data(answer(table.to, &table.mad[..SA_HEADERS]), 0);
    assert!(
        matches!(sa.harness.sim.send(sa.server, &repeat), Err(PortError::Refused(text)) if text.contains("flight"))
    );
    assert_eq!(sa.harness.sim.send(sa.server, &Outgoing { to: gsi(sa.harness.info("H1", 1).lid()), ..repeat }), Ok(()));
    assert!(only_mad(sa.harness.collect(sa.client, SECOND)).1[36..] == table.mad[36..]);
}

#[test]
fn a_long_request_arrives_once_and_then_waits_for_its_response() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let request = Outgoing { retries: 3, ..with_data(query(sa.address, Method::GetMulti, 1), 1000) };
    let (from, mad) = only_mad(sa.ask(&request));
    assert_eq!(mad[36..], request.mad[36..]);
    assert_eq!(only_mad(sa.reply(&with_data(answer(from, &mad), 640))).1.len(), SA_HEADERS + 640);

    only_mad(sa.ask(&Outgoing { retries: 3, ..with_data(query(sa.address, Method::GetMulti, 2), 1000) }));
    assert!(matches!(sa.harness.collect(sa.client, TIMEOUT)[..], [Incoming::TimedOut { .. }]));
    assert_eq!(sa.harness.collect(sa.server, SECOND), []);
}

#[test]
fn retries_make_up_for_lost_repeated_and_overtaken_segments() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let table = Outgoing { retries: 7, ..sa.table(1, 60_000) };
    let faults = Faults { loss: 0.05, duplication: 0.1, delay: 0.1, max_delay: SHORT_WAIT, ..Faults::default() };
    sa.harness.sim.set_faults(faults);
    assert_eq!(sa.reply(&table), []);
    assert_eq!(only_mad(sa.harness.collect(sa.client, 40 * SECOND)).1[36..], table.mad[36..]);
    assert_eq!(sa.harness.collect(sa.server, 40 * SECOND), []);
}

#[test]
fn a_reply_to_a_vanished_client_times_out_as_a_response() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let table = sa.table(1, 0);
    sa.harness.sim.close(sa.client);
    sa.harness.sim.send(sa.server, &table).unwrap();
    assert_eq!(sa.harness.collect(sa.server, 8 * SECOND - SHORT_WAIT), []);
    assert_eq!(
        sa.harness.collect(sa.server, SHORT_WAIT),
        [Incoming::TimedOut { mad: table.mad[..HEADER_SIZE].to_vec() }]
    );
}

#[test]
fn a_second_reply_with_one_tid_counts_as_a_repeat_for_ten_seconds() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let table = sa.table(1, 1000);
    only_mad(sa.reply(&table));
    let table = sa.table(1, 1000);
    assert_eq!(sa.reply(&table), []);
    assert_eq!(sa.harness.collect(sa.server, 10 * SECOND), []);
    only_mad(sa.reply(&table));
}

#[test]
fn a_client_without_rmpp_sees_the_first_segment_at_each_try() {
    let mut sa = Sa::new(Rmpp::Off);
    let table = sa.table(1, 1000);
    let (_, first) = only_mad(sa.reply(&table));
    assert_eq!((rmpp_header(&first), &first[36..]), (([1, DATA, 3, 0], 1, 1100), &table.mad[36..MAD_SIZE]));
    assert_eq!(sa.harness.collect(sa.client, 8 * SECOND).len(), 3);
    assert!(matches!(sa.harness.collect(sa.server, SHORT_WAIT)[..], [Incoming::TimedOut { .. }]));
}

#[test]
fn a_client_with_its_own_rmpp_paces_the_kernel_by_acknowledgements() {
    let mut sa = Sa::new(Rmpp::User);
    let table = sa.table(1, 700);
    let (from, first) = only_mad(sa.reply(&table));
    // An acknowledgement has a request's method, so the kernel gives it the upper TID half that the request had.
    let mad = with_header(&first, |header| header.set_method(Method::GetTable));
    let acknowledgement = Outgoing { to: from, mad, timeout: Duration::ZERO, retries: 0 };
    let mut acknowledge = |segment, window| {
        assert_eq!(sa.ask(&with_rmpp_header(acknowledgement.clone(), [1, ACK, 1, 0], segment, window)), []);
        let records = sa.harness.collect(sa.client, SHORT_WAIT);
        Vec::from_iter(records.into_iter().map(|record| rmpp_header(&only_mad(vec![record]).1)))
    };
    assert_eq!(acknowledge(1, 3), [([1, DATA, 1, 0], 2, 0), ([1, DATA, 1, 0], 3, 0)]);
    assert_eq!(acknowledge(3, 9), [([1, DATA, 5, 0], 4, 120)]);
    assert_eq!(acknowledge(5, 9), [([1, ABORT, 1, 123], 0, 0)]);
    assert_eq!(sa.harness.collect(sa.server, 10 * SECOND), []);
}

#[test]
fn the_kernel_joins_a_programs_own_segments_and_aborts_bad_ones() {
    let mut sa = Sa::new(Rmpp::User);
    let request = Outgoing { timeout: Duration::ZERO, ..query(sa.address, Method::GetMulti, 1) };
    for (first_word, segment, extent, answered, length) in [
        ([2, DATA, 3, 0], 1, 250, ([1, ABORT, 1, 125], 0, 0), None),
        ([1, 9, 3, 0], 1, 250, ([1, ABORT, 1, 121], 0, 0), None),
        ([1, DATA, 3, 0], 2, 250, ([1, ABORT, 1, 120], 0, 0), None),
        ([1, DATA, 3, 0], 1, 250, ([1, ACK, 1, 0], 1, 65), None),
        ([1, DATA, 5, 0], 2, 30, ([1, ACK, 1, 0], 2, 65), Some(SA_HEADERS + 210)),
    ] {
        let got = sa.ask(&with_rmpp_header(request.clone(), first_word, segment, extent));
        assert_eq!((!got.is_empty()).then(|| only_mad(got).1.len()), length);
        assert_eq!(rmpp_header(&only_mad(sa.harness.collect(sa.client, SHORT_WAIT)).1), answered);
    }
}
