//! Any datagram on QP0 is decoded or refused, and the SM sends nothing but a valid response to it.

#![no_main]

use std::hint::black_box;

use libfuzzer_sys::fuzz_target;
use weft_config::Settings;
use weft_mad::transport::{Address, Incoming};
use weft_mad::*;
use weft_sm::Control;

fuzz_target!(|bytes: &[u8]| {
    let mut control = Control::new(Guid(1), &Settings::default());
    for (mad, lid) in bytes.chunks(MAD_SIZE).zip([Lid(1), Lid::UNASSIGNED, Lid::PERMISSIVE].into_iter().cycle()) {
        let decoded = Smp::decode(mad);
        match &decoded {
            Ok(smp) => read_every_field(smp),
            Err(error) => _ = black_box(error.to_string()),
        }

        let malformed = control.statistics().malformed;
        control.receive(&Incoming::Mad { from: Address::smi(lid), mad: mad.to_vec() }, Moment::START);
        assert_eq!(control.statistics().malformed - malformed, u64::from(decoded.is_err()));
        control.receive(&Incoming::TimedOut { mad: mad.to_vec() }, Moment::START);

        let outgoing = control.take_outgoing();
        assert!(outgoing.len() <= 1);
        for datagram in outgoing {
            let request = decoded.unwrap().header();
            let response = Smp::decode(&datagram.mad).unwrap().header();
            // Two SMs that answered responses would never stop.
            assert!(!request.method().is_response() && response.method().is_response());
            assert_eq!(response.transaction(), request.transaction());
        }
    }
    control.tick(control.next_deadline());
});

/// The `Debug` of a wire structure calls each of its getters.
fn read_every_field(smp: &Smp) {
    let header = smp.header();
    black_box(format!("{smp:?} {header:?} {header} {}", header.status().meaning()));
    black_box(format!("{} {}", smp.initial_path(), smp.return_path()));

    let node = smp.attribute::<NodeInfo>();
    let port = smp.attribute::<PortInfo>();
    let switch = smp.attribute::<SwitchInfo>();
    let notice = smp.attribute::<Notice>();
    let sm_info = smp.attribute::<SmInfo>();
    black_box(format!("{node:?} {port:?} {switch:?} {notice:?} {sm_info:?} {}", port.rate(&port)));
    black_box((port.unchanged(), port.rate(&port).megabits(), port.mtu_cap().bytes(), port.lids().map(LidRange::last)));
    black_box((switch.top_in_force(), notice.trap_number().meaning(), PortInfoModifier::from_bits(header.modifier())));
    black_box(smp.attribute::<LftBlock>().port(smp.dr_dlid()));

    let keys: PKeyBlock = smp.attribute();
    assert_eq!(PKeyBlock::from_keys(keys.keys()), keys);
    let description = smp.attribute::<NodeDescription>().to_string();
    assert!(!description.contains(|character: char| character.is_control() || character == '"'));
}
