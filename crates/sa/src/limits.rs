//! Every bound on what hosts can make the SA hold or do.

use std::time::Duration;

/// A query whose reply could exceed this is refused before any record is built.
pub const ANSWER_BYTES: usize = 32 << 20;
/// Tables beyond these rates are dropped. A burst may send [`TABLE_BURST`]'s worth of bytes at once.
pub const TABLE_BYTES_PER_SECOND_PER_PORT: usize = 16 << 20;
pub const TABLE_BYTES_PER_SECOND: usize = 64 << 20;
pub const TABLE_BURST: Duration = Duration::from_secs(4);
/// The longest request: a MultiPathRecord with 255 GIDs at each end.
pub const REQUEST_BYTES: usize = 56 + 24 + 2 * 255 * 16;

/// Queue lengths, in MADs of 256 bytes. When the total is reached, each port can still queue one MAD in each
/// lane.
pub const QUEUED_PER_PORT: usize = 256;
pub const QUEUED: usize = 32_768;

/// The receiving thread answers a path query itself if the query has at most this many pairs of LIDs, and at most this
/// many ports have requests queued.
pub const INLINE_LID_PAIRS: usize = 16;
pub const INLINE_QUEUE_PORTS: usize = 32;

/// The most SMPs that one query can make the sweep send, and the most queries that can wait for such SMPs.
pub const READINGS_PER_QUERY: usize = 16_384;
pub const QUERIES_AWAITING_READINGS: usize = 16;

/// The reply to a send-only join waits this long at most for the MFTs. Beyond this many, replies do not wait.
pub const LONGEST_HOLD: Duration = Duration::from_millis(100);
pub const HELD_REPLIES: usize = 4096;

/// An IPv6 host joins a group for each neighbour that it looks up.
pub const MEMBERSHIPS_PER_PORT: usize = 16_384;
/// Joins of the partitions' broadcast groups are granted even beyond the limits on memberships.
pub const MEMBERSHIPS: usize = 2 << 20;
/// A port also cannot create more groups than half the number of the subnet's MLIDs.
pub const GROUPS_PER_PORT: usize = 4096;
/// Groups can outnumber MLIDs by sharing them.
pub const GROUPS: usize = 65_536;

/// A partition's IPv6 solicited-node groups share this many MLIDs.
pub const SOLICITED_NODE_MLIDS: u8 = 16;
/// Once only one in this many MLIDs is free, every new group shares an MLID if it can.
pub const MLID_SHARE_KEPT_FREE: usize = 4;
/// Once only one in this many MLIDs is free, hosts get one only in a partition that has fewer than [`FEW_MLIDS`].
pub const MLID_SHARE_FOR_NEW_PARTITIONS: usize = 8;
pub const FEW_MLIDS: usize = 4;

/// Recent kernels let an SA's MAD agent wait for this many responses, and queue its further requests in order.
pub const REQUESTS_IN_FLIGHT: usize = 16;

/// A standby learns the MLIDs of this many of the partitions' groups, in the order of the partition file.
pub const STANDBY_GROUPS: usize = 4096;
pub const STANDBY_QUERIES_AT_ONCE: usize = REQUESTS_IN_FLIGHT;

pub const SERVICES_PER_PORT: usize = 1024;
pub const SERVICES: usize = 131_072;

/// Each port's aliases are also limited by its GUIDCap.
pub const ALIASES: usize = 1 << 20;

/// At either limit, a new subscription replaces one whose subscriber has stopped responding.
pub const SUBSCRIPTIONS_PER_PORT: usize = 256;
pub const SUBSCRIPTIONS: usize = 262_144;
/// How many notices a slow subscriber can fall behind.
pub const NOTICES_KEPT: usize = 65_536;
/// The most Reports in flight with the full timeout and retries. A subscriber that has stopped responding may use only
/// half of each limit.
pub const FULL_REPORTS_PER_PORT: usize = 2;
pub const FULL_REPORTS: usize = REQUESTS_IN_FLIGHT / 2;
/// Further Reports get one quick try, so that dead subscribers cannot hold all of [`REQUESTS_IN_FLIGHT`] for long.
pub const QUICK_REPORTS_PER_PORT: usize = 1;
pub const QUICK_REPORTS: usize = REQUESTS_IN_FLIGHT - FULL_REPORTS;
pub const QUICK_REPORT_TIMEOUT: Duration = Duration::from_millis(20);

/// How many ports that have left are remembered, to tell them from ports of another subnet.
pub const DEPARTED_PORTS: usize = 65_536;

/// A standby or a file that falls behind by more changes of one kind gets the whole registry again.
pub const JOURNAL_KEYS: usize = 32_768;
/// How long a group of the former master outlasts its last member. Linux leaves each group before it joins again.
pub const REJOIN_TIME: Duration = Duration::from_secs(30);
