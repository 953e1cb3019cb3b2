//! What the tests share. A [`World`] is a simulated fabric with SMs on it, and the other modules build on that.

mod configuration;
mod drains;
mod fabric;
pub(crate) mod ipoib;
mod log_recorder;
mod m_keys;
mod multiple_sms;
mod responses;
mod runtime;
pub(crate) mod sa;
mod sm_process;
mod standbys;
mod tenants;
mod virtual_ports;
mod world;

use std::time::Duration;

pub(crate) use configuration::{configuration, settings, source, with_priority};
pub(crate) use drains::LOSES_PACKETS;
pub(crate) use fabric::{connected, has_cycle, isl_ends, reordering};
pub(crate) use log_recorder::LogRecorder;
pub(crate) use m_keys::port_m_key;
pub(crate) use runtime::REPLICA_POLL;
pub(crate) use sm_process::SmProcess;
pub(crate) use standbys::{Standbys, with_and_without_replica};
pub(crate) use tenants::tenant_order;
pub(crate) use virtual_ports::VPortName;
pub(crate) use world::World;

pub(crate) use crate::seeds::sharded_test;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
/// Far less than an SMP timeout or a sweep interval, so work that ends within this time has waited for neither.
pub(crate) const AT_ONCE: Duration = Duration::from_millis(100);
