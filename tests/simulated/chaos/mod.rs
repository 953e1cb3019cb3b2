//! Random faults and events, after which the subnet must recover. `WEFTSM_SEEDS=FIRST..END` runs other seeds.

mod election;
mod fabric;
mod safety;
mod tenancy;
mod views;

use std::time::Duration;

/// How often the IPoIB hosts look at their ports and replies.
const HOST_TICK: Duration = Duration::from_millis(250);
/// How long an SMA stays busy: within one request's retries, within an Active link's grace period, and beyond both.
const BUSY_TIMES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(3), Duration::from_secs(20)];
