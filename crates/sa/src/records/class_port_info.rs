//! Answers Get(ClassPortInfo) with the SA's capabilities.

use std::time::Duration;

use weft_mad::sa::{ClassPortInfo, SA_CLASS_VERSION, SaCapabilities, SaCapabilities2};
use weft_mad::{BASE_VERSION, QKey};

use crate::request::context::Context;
use crate::request::reply::HandlerResult;

const LONGEST_RESPONSE_TIME: u8 = 31;

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let settings = context.settings;
    let mut first = SaCapabilities::NOTICES | SaCapabilities::MULTI_PATH | SaCapabilities::CAPABILITY_MATCH;
    first.set(SaCapabilities::MULTICAST, !settings.disable_multicast);
    let mut second = SaCapabilities2::ALIAS_GUIDS
        | SaCapabilities2::FULL_PORT_INFO
        | SaCapabilities2::EXTENDED_SPEEDS
        | SaCapabilities2::MULTICAST_SERVICES
        | SaCapabilities2::CAPABILITY2_MATCH
        | SaCapabilities2::SEND_ONLY_FULL_MEMBER
        | SaCapabilities2::WIDTH_2X
        | SaCapabilities2::SPEED_HDR;
    second.set(SaCapabilities2::MULTICAST_FDB_TOP, settings.use_mfttop);
    second.set(SaCapabilities2::QOS, settings.qos);
    let covers_timeout = |&code: &u8| Duration::from_nanos(4096 << code) >= settings.transaction_timeout;

    let mut info = ClassPortInfo::default();
    info.set_base_version(BASE_VERSION).set_class_version(SA_CLASS_VERSION);
    info.set_capabilities(first).set_capabilities2(second);
    info.set_response_time((0..LONGEST_RESPONSE_TIME).find(covers_timeout).unwrap_or(LONGEST_RESPONSE_TIME));
    Ok(context.reply(info.set_redirect_queue_pair(1).set_redirect_q_key(QKey::GSI).set_trap_q_key(QKey::GSI)))
}
