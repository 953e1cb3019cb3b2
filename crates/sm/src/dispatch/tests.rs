//! Tests of the dispatcher's window, retries and count of outstanding MADs.

use std::num::NonZeroU32;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_config::SmpWindow as Setting;
use weft_mad::{AttributeId, DirectedPath, Guid, Key, Method, PortNum, SlToVlTable};

use super::*;

const NOW: Moment = Moment::START;

fn dispatcher(window: Setting) -> Dispatcher {
    Dispatcher::new(&Settings::default(), window, Series::Sweep)
}

/// The path names the node, and the modifier the ticket.
fn request(ticket: usize, node: u8) -> Request {
    Request {
        node: Guid(node.into()),
        path: Route::Directed(DirectedPath::from_egress_ports([PortNum(node)]).unwrap()),
        attribute: AttributeId::PortInfo,
        modifier: ticket as u32,
        method: Method::Get,
        payload: [0; 64],
        m_key: Key::NONE,
        tries: Tries::LoadedConfiguration,
    }
}

fn submit(dispatcher: &mut Dispatcher, ticket: usize, node: u8, now: Moment) {
    dispatcher.submit(Ticket(ticket), request(ticket, node), now);
}

fn busy_with(window: Setting, requests: usize) -> Dispatcher {
    let mut dispatcher = dispatcher(window);
    for ticket in 0..requests {
        submit(&mut dispatcher, ticket, ticket as u8, NOW);
    }
    dispatcher
}

fn sent(dispatcher: &mut Dispatcher) -> Vec<Smp> {
    dispatcher.take_outgoing().iter().map(|datagram| Smp::decode(&datagram.mad).unwrap()).collect()
}

fn answer(dispatcher: &mut Dispatcher, request: &Smp) -> bool {
    dispatcher.response(&request.response(Status::OK, &[7; 64]), NOW)
}

fn answer_rounds(dispatcher: &mut Dispatcher, rounds: usize) {
    for _ in 0..rounds {
        for request in sent(dispatcher) {
            assert!(answer(dispatcher, &request));
        }
    }
}

#[test]
fn the_window_grows_from_4_to_32_and_halves_once_for_a_lost_burst() {
    let mut dispatcher = busy_with(Setting::Adaptive, 5000);
    assert_eq!(dispatcher.outstanding(), 4);
    answer_rounds(&mut dispatcher, 70);
    assert_eq!(dispatcher.outstanding(), 32);
    for request in sent(&mut dispatcher) {
        dispatcher.timed_out(&request.header(), NOW);
    }
    answer_rounds(&mut dispatcher, 1);
    assert_eq!(dispatcher.outstanding(), 16);
}

#[test]
fn a_fixed_window_neither_grows_nor_shrinks() {
    let mut dispatcher = busy_with(Setting::Fixed(NonZeroU32::new(9).unwrap()), 5000);
    answer_rounds(&mut dispatcher, 60);
    assert_eq!(dispatcher.outstanding(), 9);
    dispatcher.tick(NOW + Duration::from_secs(1));
    for request in sent(&mut dispatcher).split_off(9) {
        assert!(answer(&mut dispatcher, &request));
    }
    assert_eq!(dispatcher.outstanding(), 9);
}

#[test]
fn one_node_gets_two_smps_at_a_time_and_does_not_block_others() {
    let mut dispatcher = dispatcher(Setting::Unlimited);
    for ticket in 0..10 {
        submit(&mut dispatcher, ticket, 1, NOW);
    }
    submit(&mut dispatcher, 10, 2, NOW);
    let tickets: Vec<_> = sent(&mut dispatcher).iter().map(|smp| smp.header().modifier()).collect();
    assert_eq!(tickets, [0, 1, 10]);
}

#[test]
fn a_request_that_the_kernel_forgets_ends_at_our_own_deadline() {
    let mut dispatcher = busy_with(Setting::Adaptive, 1);
    while let Some(deadline) = dispatcher.next_deadline() {
        dispatcher.tick(deadline);
    }
    let mut ids: Vec<_> = sent(&mut dispatcher).iter().map(|smp| smp.header().transaction()).collect();
    ids.dedup();
    assert_eq!(ids.len(), 4);
    assert_eq!(dispatcher.take_completed(), [(Ticket(0), Err(Failure::NoAnswer))]);
}

#[test]
fn a_slow_answer_to_the_first_try_completes_the_second() {
    let mut dispatcher = busy_with(Setting::Adaptive, 1);
    let first = sent(&mut dispatcher)[0];
    dispatcher.timed_out(&first.header(), NOW);
    assert!(answer(&mut dispatcher, &first));
    assert_eq!(dispatcher.take_completed(), [(Ticket(0), Ok([7; 64]))]);
}

#[test]
fn a_reply_about_something_else_completes_nothing() {
    let mut dispatcher = busy_with(Setting::Adaptive, 1);
    let request = sent(&mut dispatcher)[0];
    let mut other_attribute = request;
    let mut other_modifier = request;
    other_attribute.edit_header(|header| _ = header.set_attribute(AttributeId::NodeInfo));
    other_modifier.edit_header(|header| _ = header.set_modifier(5));
    assert!(!answer(&mut dispatcher, &other_attribute) && !answer(&mut dispatcher, &other_modifier));
    assert_eq!(dispatcher.outstanding(), 1);
}

#[derive(Clone, Debug)]
enum Event {
    Submit(u8),
    /// This event and the next two name any SMP that was ever sent, so they may be late or repeated.
    Reply(prop::sample::Index, Status),
    Timeout(prop::sample::Index),
    SendFailure(prop::sample::Index),
    Wait(u64),
    Withdraw,
}

fn event() -> impl Strategy<Value = Event> {
    let status = prop::sample::select(vec![Status::OK, Status::BUSY, Status::INVALID_FIELD]);
    prop_oneof![
        8 => (0..6u8).prop_map(Event::Submit),
        8 => (any::<prop::sample::Index>(), status).prop_map(|(which, status)| Event::Reply(which, status)),
        4 => any::<prop::sample::Index>().prop_map(Event::Timeout),
        2 => any::<prop::sample::Index>().prop_map(Event::SendFailure),
        2 => (0..300u64).prop_map(Event::Wait),
        1 => Just(Event::Withdraw),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2006), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_order_of_events_leaves_the_outstanding_count_wrong(events in prop::collection::vec(event(), 0..300)) {
        let mut dispatcher = dispatcher(Setting::Adaptive);
        let mut now = NOW;
        let mut history = Vec::<Smp>::new();
        let mut completions = Vec::<u32>::new();
        let mut events = events.into_iter();
        let mut busy_answers = 0;
        // After the events, only time passes.
        while let Some(event) = events.next().or_else(|| dispatcher.next_deadline().map(|_| Event::Wait(100))) {
            match event {
                Event::Submit(node) => {
                    submit(&mut dispatcher, completions.len(), node, now);
                    completions.push(0);
                }
                Event::Wait(milliseconds) => {
                    now = now + Duration::from_millis(milliseconds);
                    dispatcher.tick(now);
                }
                Event::Withdraw => dispatcher.withdraw(),
                _ if history.is_empty() => {}
                Event::Reply(which, status) => {
                    let was_awaited = dispatcher.response(&which.get(&history).response(status, &[0; 64]), now);
                    busy_answers += usize::from(was_awaited && status == Status::BUSY);
                }
                Event::Timeout(which) => _ = dispatcher.timed_out(&which.get(&history).header(), now),
                Event::SendFailure(which) => dispatcher.send_failed(&which.get(&history).header(), now),
            }
            history.extend(sent(&mut dispatcher));
            for (ticket, _) in dispatcher.take_completed() {
                completions[ticket.0] += 1;
            }

            let on_the_wire: BTreeMap<u32, DirectedPath> = history
                .iter()
                .map(|smp| (smp.header().modifier(), smp.initial_path()))
                .filter(|&(ticket, _)| completions[ticket as usize] == 0)
                .collect();
            prop_assert_eq!(dispatcher.outstanding(), on_the_wire.len());
            for node in on_the_wire.values() {
                prop_assert!(on_the_wire.values().filter(|&other| other == node).count() <= 2);
            }
            prop_assert!(history.len() <= 4 * completions.len() + busy_answers);
        }
        prop_assert!(dispatcher.is_idle());
        prop_assert!(completions.iter().all(|&count| count == 1), "{completions:?}");
    }
}

#[test]
fn an_eager_request_is_repeated_within_milliseconds_and_then_gets_the_whole_timeout() {
    let mut dispatcher = dispatcher(Setting::Adaptive);
    dispatcher.submit(Ticket(0), Request { tries: Tries::Eager, ..request(0, 1) }, NOW);
    let mut now = NOW;
    let mut sent_at = Vec::new();
    while let Some(deadline) = dispatcher.next_deadline() {
        sent_at.extend(sent(&mut dispatcher).iter().map(|_| (now - NOW).as_millis()));
        now = deadline;
        dispatcher.tick(now);
    }
    assert_eq!(sent_at, [0, 1, 2, 4, 8, 16, 32, 64]);
    assert_eq!(
        (now - NOW, dispatcher.completed()),
        (Duration::from_millis(314), &[(Ticket(0), Err(Failure::NoAnswer))][..])
    );
}

/// Answers "busy" until `end`, and then normally. Returns when the request completed, and how many SMPs it took.
fn answer_busy_until(dispatcher: &mut Dispatcher, end: Moment) -> (Duration, usize) {
    let mut now = NOW;
    let mut count = 0;
    loop {
        for smp in sent(dispatcher) {
            count += 1;
            dispatcher.response(&smp.response(if now < end { Status::BUSY } else { Status::OK }, &[7; 64]), now);
        }
        if !dispatcher.outgoing.is_empty() {
            continue;
        }
        let Some(deadline) = dispatcher.next_deadline() else { return (now - NOW, count) };
        now = deadline;
        dispatcher.tick(now);
    }
}

#[test]
fn busy_is_retried_with_backoff_for_as_long_as_silence_and_is_no_loss() {
    for (tries, limit, smps) in [(Tries::LoadedConfiguration, 800, 14), (Tries::One, 200, 8), (Tries::Eager, 200, 8)] {
        let limit = Duration::from_millis(limit);
        for (busy_for, outcome) in [(limit, Ok([7; 64])), (Duration::MAX, Err(Failure::Busy))] {
            let mut dispatcher = dispatcher(Setting::Adaptive);
            dispatcher.submit(Ticket(0), Request { tries, ..request(0, 1) }, NOW);
            assert_eq!(answer_busy_until(&mut dispatcher, NOW + busy_for), (limit, smps));
            assert_eq!(dispatcher.take_completed(), [(Ticket(0), outcome)]);
            assert!(dispatcher.is_idle() && !dispatcher.is_lossy());
        }
    }
}

#[test]
fn a_node_that_stays_busy_costs_one_wait_for_all_its_requests() {
    let mut dispatcher = dispatcher(Setting::Adaptive);
    for ticket in 0..50 {
        submit(&mut dispatcher, ticket, 1, NOW);
    }
    assert_eq!(answer_busy_until(&mut dispatcher, NOW + Duration::MAX).0, Duration::from_millis(800));
    assert_eq!(dispatcher.take_completed().len(), 50);
}

#[test]
fn busy_nodes_leave_the_window_to_others() {
    let mut dispatcher = busy_with(Setting::Adaptive, 8);
    for smp in sent(&mut dispatcher) {
        dispatcher.response(&smp.response(Status::BUSY, &[0; 64]), NOW);
    }
    let tickets: Vec<_> = sent(&mut dispatcher).iter().map(|smp| smp.header().modifier()).collect();
    assert_eq!(tickets, [4, 5, 6, 7]);
    dispatcher.tick(NOW + LONGEST_BUSY_BACKOFF);
    assert!(sent(&mut dispatcher).is_empty(), "a resend waits for room in the window");
}

#[test]
fn a_busy_set_is_not_sent_again_once_writes_are_forbidden() {
    let mut dispatcher = dispatcher(Setting::Adaptive);
    dispatcher.submit(Ticket(0), Request { method: Method::Set, ..request(0, 1) }, NOW);
    dispatcher.allow_writes(false);
    assert_eq!(answer_busy_until(&mut dispatcher, NOW + Duration::MAX).1, 1);
    assert_eq!(dispatcher.take_completed(), [(Ticket(0), Err(Failure::Withdrawn))]);
}

#[test]
fn only_an_optimized_sl2vl_set_gets_the_long_timeout() {
    let optimized = SlToVlTable::modifier_for_all_inputs(PortNum(1));
    for (attribute, modifier, long, expected) in [
        (AttributeId::SlToVlTable, optimized, 500, 500),
        (AttributeId::SlToVlTable, optimized, 50, 200),
        (AttributeId::SlToVlTable, 1, 500, 200),
        (AttributeId::VlArbitrationTable, optimized, 500, 200),
    ] {
        let settings = Settings { long_transaction_timeout: Duration::from_millis(long), ..Settings::default() };
        let mut dispatcher = Dispatcher::new(&settings, Setting::Adaptive, Series::Sweep);
        dispatcher.submit(Ticket(0), Request { method: Method::Set, attribute, modifier, ..request(0, 1) }, NOW);
        assert_eq!(dispatcher.take_outgoing()[0].timeout, Duration::from_millis(expected));
    }
}
