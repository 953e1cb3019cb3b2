//! Every setting, once. The struct, its defaults, the options, `--help`, the parser, `-c` and
//! docs/reference/settings.md all follow from here.
//!
//! A row is a doc comment, then `key: type = default, syntax, when a change applies, effect, flag;` (the flag is
//! optional). The comment's first line is the help. Further lines appear only in the reference page, and those after
//! `Difference:` say how weftsm differs from OpenSM. A row without `Difference:` works as in OpenSM.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use weft_mad::{Guid, Key, Lmc, Priority, Sl, SubnetPrefix, VlCount};

use super::flag::{arg, decimal_arg, file, hex_arg, off, on};
use super::row::{Applies, Effect, Row, TypedField};
use crate::syntax::*;
use crate::values::*;

const MICROSECOND: Duration = Duration::from_micros(1);
const HOUR_MS: u64 = 3_600_000;

fn etc(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from("/etc/opensm").join(name))
}

settings! {
    "Identity and keys" {
        /// The port to run on. With 0, the first InfiniBand port that has a link.
        /// The flag always takes hexadecimal, with or without 0x.
        /// Difference: 0 shows no menu of ports.
        guid: Option<Guid> = None, hex(u64::MAX), Restart, Active, hex_arg('g', "guid", "GUID");
        /// The M_Key that guards the configuration of every port. 0 removes it. If not given, ports keep theirs.
        /// Difference: An unset m_key removes no M_Key from the ports.
        m_key: Option<Key> = None, Optional(hex(u64::MAX)), Reload, Active;
        /// How long a port keeps its M_Key protection without an SMP from the SM. With 0, for ever.
        /// Difference: The lease is never adjusted to sweep_interval, because the master renews each lease itself.
        m_key_lease_period: Option<Duration> = None, ZeroIsOff(seconds(0..=MAX_U16)), Reload, Active;
        /// PortInfo's M_KeyProtectBits.
        /// Difference: Without an M_Key, no level is written.
        m_key_protection_level: u8 = 0, number(0..=3), Reload, Active;
        /// Try to find the M_Key of a port that has another one.
        /// Difference: More M_Keys are tried before a port is given up.
        m_key_lookup: bool = true, Bool, Reload, Active;
        /// Give each port an M_Key of its own, derived from m_key and the port's GUID.
        /// The protection level is then at least 2, and a lease period of 0 counts as 60.
        /// Difference: The key is that of NVIDIA's SM, which derives other M_Keys.
        m_key_per_port: bool = false, Bool, Reload, Active;
        /// The SM_Key by which SMs recognise each other.
        /// The flag always takes hexadecimal, with or without 0x.
        /// Difference: The SM_Key is also checked on a Set of SMInfo.
        sm_key: Key = DEFAULT_SM_KEY, hex(u64::MAX), Reload, Active, hex_arg('k', "smkey", "KEY");
        /// The key that makes an SA request trusted.
        /// Difference: The default SA_Key reveals no M_Key.
        sa_key: Key = DEFAULT_SA_KEY, hex(u64::MAX), Reload, Active;
        /// The upper half of every GID. If not given, that of the running fabric, or else 0xfe80000000000000.
        /// The flag always takes hexadecimal, with or without 0x.
        /// Difference: The running fabric's value stays at a takeover, and when the key is unset.
        subnet_prefix: Option<SubnetPrefix> = None, Optional(hex(u64::MAX)), Restart, Active,
            hex_arg(None, "subnet_prefix", "PREFIX");
        /// Give each HCA port 2^LMC LIDs. If not given, the LMC of the running fabric, or else 0.
        /// Difference: The running fabric's value stays at a takeover, and when the key is unset.
        lmc: Option<Lmc> = None, Optional(number(0..=7)), Restart, Active, arg('l', "lmc", "LMC");
        /// Apply the LMC to a switch's enhanced port 0 too.
        /// Difference: The running fabric's value stays at a takeover, and when the key is unset.
        lmc_esp0: bool = false, Bool, Restart, Active;
        /// The SL on which ports reach the SM.
        sm_sl: Sl = Sl(0), number(0..=15), Reload, Active, arg(None, "sm_sl", "SL");
        /// The byte that marks the alias GUIDs which this SM assigns.
        sm_assigned_guid: u8 = 0, hex(MAX_U8), Reload, Active;
    }
    "Links and switches" {
        /// A packet may stay in a switch for 4.096 us * 2^N. Above 0x13, for ever.
        packet_life_time: u8 = 0x12, hex(0x1f), Reload, Active;
        /// How many packets in a row a switch port drops before it counts the VL as stalled.
        vl_stall_count: u8 = 7, hex(7), Reload, Active;
        /// Like vl_stall_count, for switch ports that face an HCA or a router.
        leaf_vl_stall_count: u8 = 7, hex(7), Reload, Active;
        /// A packet may wait at the head of a switch port's queue for 4.096 us * 2^N. Above 0x13, for ever.
        head_of_queue_lifetime: u8 = 0x12, hex(0x1f), Reload, Active;
        /// Like head_of_queue_lifetime, for switch ports that face an HCA or a router.
        leaf_head_of_queue_lifetime: u8 = 0x10, hex(0x1f), Reload, Active;
        /// The most data VLs that a link may use. If not given, as many as the running fabric uses, or else all.
        /// Difference: The running fabric's value stays at a takeover, and when the key is unset.
        max_op_vls: Option<VlCount> = None, Optional(number(1..=5).remark("for 1, 2, 4, 8 or 15 VLs")
            .of(Form::VlCount)), Reload, Active;
        /// LinkSpeedEnabled of each link. 0 leaves it alone, and 15 enables all that the port supports.
        /// Difference: The value is reduced to what each port supports, and is not written to a switch's port 0.
        force_link_speed: u8 = 15, number(0..=7).or(&[15]), Reload, Active;
        /// LinkSpeedExtEnabled of each link. 0 leaves it alone, 30 enables none and 31 all.
        /// Difference: The value is reduced to what each port supports, and is not written to a switch's port 0.
        force_link_speed_ext: u8 = 31, number(0..=15).or(&[30, 31]), Reload, Active;
        /// LinkWidthEnabled of each link. 0 leaves it alone, and 255 enables all widths on the ports that have 2x.
        /// Difference: The value is reduced to what each port supports, and is not written to a switch's port 0.
        force_link_width: u8 = 255, number(0..=31).or(&[255]), Reload, Active;
        /// FDR10: 0 ignores it, 1 enables it and 2 disables it. NVIDIA's files have 255.
        /// Difference: FDR10 is neither read nor set on a link that runs above QDR.
        fdr10: u8 = 1, number(0..=2).or(&[255]), Reload, Active;
        /// A packet may take 4.096 us * 2^N to cross the subnet.
        subnet_timeout: u8 = 18, number(0..=31), Reload, Active;
        /// The threshold of physical errors at which a port sends trap 129.
        local_phy_errors_threshold: u8 = 8, hex(0xf), Reload, Active;
        /// The threshold of buffer overruns at which a port sends trap 130.
        overrun_errors_threshold: u8 = 8, hex(0xf), Reload, Active;
        /// Set MulticastFDBTop on the switches that have it.
        use_mfttop: bool = true, Bool, Reload, Active;
    }
    "Partitions" {
        /// The file that defines the partitions.
        /// Without the file, every port is a full member of the default partition. (null) means the default path.
        /// Difference: A broken file never opens the fabric, nor does a file that has disappeared at a reload. The SM's
        /// port is always a full member of the default partition. Multicast groups exist while their members are
        /// absent.
        partition_config_file: Option<PathBuf> = etc("partitions.conf"), FreeText, Reload, Active, file('P', "Pconfig");
        /// The old way to turn part_enforce off.
        no_partition_enforcement: bool = false, Bool, Reload, Active, on('N', "no_part_enforce");
        /// Where switch ports check P_Keys: both, in, out or off.
        part_enforce: PartitionEnforcement = PartitionEnforcement::Both, ENFORCEMENT, Reload, Active,
            arg('Z', "part_enforce", "WHERE");
        /// Let a port be a full and a limited member of one partition.
        /// Difference: A new port that is only a limited member of the default partition gets that P_Key in slot 0,
        /// which OpenSM leaves empty.
        allow_both_pkeys: bool = false, Bool, Reload, Active, on('W', "allow_both_pkeys");
        /// Leave each P_Key at the index where it was found.
        /// Difference: Indexes also survive a reboot of the host.
        keep_pkey_indexes: bool = true, Bool, Reload, Active;
    }
    "Sweeps" {
        /// Seconds between periodic sweeps. With 0, there are none.
        /// Difference: A light sweep also audits some tables. No sweep rereads a file.
        sweep_interval: Option<Duration> = Some(Duration::from_secs(10)), ZeroIsOff(seconds(0..=MAX_U32)),
            Reload, Active, arg('s', "sweep", "SECONDS");
        /// Reassign all LIDs, which disturbs running traffic.
        /// Difference: LIDs are reassigned only at the first start, and never after another master.
        reassign_lids: bool = false, Bool, Reload, Active, on('r', "reassign_lids");
        /// Make every periodic sweep a heavy one.
        /// Difference: No sweep rereads a file.
        force_heavy_sweep: bool = false, Bool, Reload, Active;
        /// Sweep as soon as a trap reports a change.
        /// Difference: Only the affected nodes are read, and a repeated trap is never ignored.
        sweep_on_trap: bool = true, Bool, Reload, Active;
        /// Disable a port that floods the SM with traps.
        /// Difference: The master's own link is never disabled.
        babbling_port_policy: bool = false, Bool, Reload, Active;
        /// Exclude an ISL from the routes once it has gone down and come back this many times. With 0, no ISL is
        /// held down, not even for link errors.
        /// Difference: Only weftsm has this key. OpenSM routes over an ISL as soon as the link is back.
        flap_threshold: u8 = 3, number(0..=MAX_U8), Reload, Active;
        /// The seconds for which a held-down ISL must have no flap or link error. Each further hold-down is twice as
        /// long.
        /// Difference: Only weftsm has this key.
        flap_hold_down: Duration = Duration::from_secs(60), seconds(1..=MAX_U32), Reload, Active;
        /// The most seconds that a hold-down grows to.
        /// Difference: Only weftsm has this key.
        flap_max_hold_down: Duration = Duration::from_secs(3600), seconds(1..=MAX_U32), Reload, Active;
        /// The seconds without a flap or a hold-down after which an ISL's flaps are forgotten.
        /// Difference: Only weftsm has this key.
        flap_quiet_time: Duration = Duration::from_secs(600), seconds(1..=MAX_U32), Reload, Active;
    }
    /// A routing file that is broken, or that a flag names and is missing, makes the start or the reload fail. OpenSM
    /// would carry on without the file. In the lists, a switch is named by its node GUID.
    "Routing" {
        /// The routing engines to try in turn, between commas. auto follows them, unless the list has no_fallback.
        /// torus-2QoS is routed by auto, without its SL scheme and its two QoS levels. NVIDIA's `ar_*` and `dfp*`
        /// engines are routed by auto, without adaptive routing. The log says so.
        /// Difference: The default and the fallback are auto, and the engines give other routes. An unknown name is
        /// refused.
        routing_engine: Vec<String> = Vec::new(), ENGINES, Reload, Active, arg('R', "routing_engine", "NAMES");
        /// Let auto replace routes that are clearly worse than fresh ones, once the fabric is quiet and if no packet is
        /// lost on the way. With FALSE they stay until `weft sweep reroute`, as they do under any other engine.
        /// Difference: Only weftsm has this key.
        auto_reroute: bool = true, Bool, Reload, Active;
        /// The file that lists the GUIDs of the root switches.
        /// Each line is the `GUID` of a root switch, or of an HCA on that switch.
        /// Difference: See the note on routing files.
        root_guid_file: Option<PathBuf> = None, FreeText, Reload, Active, file('a', "root_guid_file");
        /// The file that lists the port GUIDs of the compute nodes.
        /// Each line is a port `GUID`. A `-u` that is last, or precedes another option, means `-R updn`, as it did
        /// until 2007.
        /// Difference: See the note on routing files.
        cn_guid_file: Option<PathBuf> = None, FreeText, Reload, Active, file('u', "cn_guid_file");
        /// The file that lists the port GUIDs of the I/O nodes.
        /// Each line is a port `GUID`.
        /// Difference: See the note on routing files.
        io_guid_file: Option<PathBuf> = None, FreeText, Reload, Active, file('G', "io_guid_file");
        /// The file of GUID ID lines, which ranks the switches of one level by ID in place of GUID.
        /// The last line for a switch counts.
        /// Difference: See the note on routing files.
        ids_guid_file: Option<PathBuf> = None, FreeText, Reload, Active, file('m', "ids_guid_file");
        /// Count routes to switches in the load of a port.
        /// Difference: Routes to switches never count in a port's load.
        port_profile_switch_nodes: bool = false, Bool, Reload, Ignored;
        /// The file of GUID PORT lines, which lists the switch ports whose load does not count.
        /// Difference: See the note on routing files.
        port_prof_ignore_file: Option<PathBuf> = None, FreeText, Reload, Active, file('i', "ignore_guids");
        /// The file of GUID PORT WEIGHT lines, which gives switch ports a cost other than one hop.
        /// A weight is from 1 to 255. The last line for a port counts.
        /// Difference: See the note on routing files.
        hop_weights_file: Option<PathBuf> = None, FreeText, Reload, Active, file('w', "hop_weights_file");
        /// The file of GUID PORT... lines, which gives the ports of each switch that routing tries first.
        /// The first line for a switch counts.
        /// Difference: See the note on routing files.
        port_search_ordering_file | dimn_ports_file: Option<PathBuf> = None, FreeText, Reload, Active,
            file('O', "port_search_ordering_file").alias("dimn_ports_file");
        /// The file that lists the port GUIDs to route first, in order.
        /// The first line for a GUID counts.
        /// Difference: See the note on routing files.
        guid_routing_order_file: Option<PathBuf> = None, FreeText, Reload, Active, file('X', "guid_routing_order_file");
        /// Do not scatter the destinations that the routing order file lists.
        /// Difference: The aim is the same, but other ports are chosen.
        guid_routing_order_no_scatter: bool = false, Bool, Reload, Active, on(None, "guid_routing_order_no_scatter");
        /// Route around links that run below their speed.
        /// Difference: auto weighs each ISL by its rate.
        avoid_throttled_links: bool = false, Bool, Restart, Ignored;
        /// Not needed: there are always routes between the root switches.
        /// Difference: Always on.
        connect_roots: bool = false, Bool, Reload, Active, on('z', "connect_roots");
        /// Not needed: routes are always kept while HCAs and switches come and go.
        /// Difference: Always on.
        use_ucast_cache: bool = false, Bool, Reload, Active, on('A', "ucast_cache");
        /// The hop counts that the file engine routes by if it has no tables, as in opensm-lid-matrix.dump.
        /// The last of repeated entries counts.
        /// Difference: See the note on routing files.
        lid_matrix_dump_file: Option<PathBuf> = None, FreeText, Reload, Active, file('M', "lid_matrix_file");
        /// The forwarding tables for the file engine, as in opensm-lfts.dump or from dump_fts.
        /// The output of ibroute works too. The last of repeated entries counts.
        /// Difference: See the note on routing files.
        lfts_file: Option<PathBuf> = None, FreeText, Reload, Active, file('U', "lfts_file");
        /// Number the switches as suits a fat tree that is not quite regular.
        /// Difference: ftree routes irregular trees without this key.
        quasi_ftree_indexing: bool = false, Bool, Reload, Ignored;
        /// How many reverse hops a route between I/O nodes may take.
        /// Difference: ftree reaches every I/O node without this key.
        max_reverse_hops: u16 = 0, number(0..=MAX_U16), Restart, Ignored, decimal_arg('H', "max_reverse_hops", "HOPS");
        /// Let lash look for a mesh, to save VLs.
        /// Difference: lash does not look for a mesh.
        do_mesh_analysis: bool = false, Bool, Reload, Ignored, on(None, "do_mesh_analysis");
        /// The first VL that lash uses.
        lash_start_vl: u8 = 0, number(0..=15), Reload, Active, arg(None, "lash_start_vl", "VL");
        /// The most VLs that nue uses. With 0, all there are.
        /// Difference: nue uses one VL.
        nue_max_num_vls: u8 = 1, number(0..=15), Reload, Ignored, arg(None, "nue_max_num_vls", "COUNT");
        /// Let nue treat switches as destinations of data.
        /// Difference: nue always includes switches.
        nue_include_switches: bool = false, Bool, Restart, Ignored;
        /// Rotate the choice among equal ports.
        /// Difference: The aim is the same, but other ports are chosen.
        port_shifting: bool = false, Bool, Reload, Active, on(None, "port-shifting");
        /// The seed for a random choice among equal ports. With 0, the choice is not random.
        /// Difference: The aim is the same, but other ports are chosen.
        scatter_ports: u32 = 0, number(0..=MAX_U32), Reload, Active, arg(None, "scatter-ports", "SEED");
        /// The file that describes the torus to torus-2QoS.
        /// Difference: There is no torus-2QoS engine.
        torus_config: Option<PathBuf> = etc("torus-2QoS.conf"), FreeText, Reload, Ignored, file(None, "torus_config");
    }
    "Failover" {
        /// This SM's priority in an election, from 0 to 15. The highest wins.
        sm_priority: Priority = Priority(0), number(0..=15), Reload, Active, arg('p', "priority", "PRIORITY");
        /// This SM's priority while it is master, if that is higher than sm_priority.
        /// Give all SMs 15, and one that returns does not take the subnet back. The key is that of NVIDIA's SM.
        master_sm_priority: Priority = Priority(0), number(0..=15), Reload, Active;
        /// Act as if there were no other SM.
        ignore_other_sm: bool = false, Bool, Reload, Active;
        /// The port GUIDs of the only other SMs to recognise. 0 recognises none, and no list recognises all.
        /// Each repetition of the key adds to the list.
        /// Difference: Only weftsm has this key. OpenSM warns about the key and ignores it.
        allowed_sm_guids: Vec<Guid> = Vec::new(), guids(), Reload, Active;
        /// A master other than weftsm may be silent for (polling_retry_number + 2) times these milliseconds.
        /// Difference: The key does not set how often a standby polls.
        sminfo_polling_timeout: Duration = Duration::from_secs(10), milliseconds(0..=MAX_U32), Reload, Active;
        /// A master other than weftsm may be silent for (this number + 2) times sminfo_polling_timeout.
        /// Difference: The key does not set how often a standby polls.
        polling_retry_number: u32 = 4, number(0..=MAX_U32), Reload, Active;
        /// Use the LIDs in the guid2lid file even when a standby becomes master.
        honor_guid2lid_file: bool = false, Bool, Reload, Active, on('x', "honor_guid2lid");
        /// Start in the NOTACTIVE state.
        /// Difference: A reload that clears the key activates the SM. A reload that sets it does nothing.
        sm_inactive: bool = false, Bool, Reload, Active, on('I', "inactive");
        /// Sync the cache files to disk when they are written.
        fsync_high_avail_files: bool = true, Bool, Reload, Active;
        /// Never ask the clients of the SA to register again.
        /// Difference: The key applies even if a group in sa_db_file cannot get its MLID.
        no_clients_rereg: bool = false, Bool, Reload, Active;
    }
    "MAD timing" {
        /// How many SMPs may be on the wire at once, or 0 for no limit. If not given, the number adapts to loss.
        /// Difference: The default adapts to loss. Any value fixes the window, including the 4 in a file that OpenSM
        /// wrote.
        max_wire_smps: SmpWindow = SmpWindow::Adaptive, WindowSize, Reload, Active, arg('n', "maxsmps", "COUNT");
        /// How many SMPs may be on the wire while responses are overdue.
        /// Difference: An unresponsive node holds at most two slots of the window.
        max_wire_smps2: u32 = 4, number(0..=MAX_U32), Reload, Ignored;
        /// The microseconds after which a response counts as overdue.
        /// Difference: An unresponsive node holds at most two slots of the window.
        max_smps_timeout: u32 = 600_000, number(0..=MAX_U32).remark("microseconds").of(Form::Time(MICROSECOND)),
            Reload, Ignored;
        /// Milliseconds to wait for the response to a MAD.
        transaction_timeout: Duration = Duration::from_millis(200), milliseconds(1..=HOUR_MS), Restart, Active,
            arg('t', "timeout", "MILLISECONDS");
        /// How many times to resend a MAD that gets no response.
        transaction_retries: u8 = 3, number(0..=MAX_U8), Restart, Active, arg(None, "retries", "COUNT");
        /// Milliseconds to wait for the response to an optimized SL-to-VL Set, if longer than transaction_timeout.
        long_transaction_timeout: Duration = Duration::from_millis(500), milliseconds(0..=HOUR_MS), Restart, Active;
        /// Drop an SA request that has waited this long. With 0, never.
        max_msg_fifo_timeout: Option<Duration> = Some(Duration::from_secs(10)), ZeroIsOff(milliseconds(0..=MAX_U32)),
            Reload, Active;
        /// Handle MADs without worker threads.
        single_thread: bool = false, Bool, Restart, Active;
    }
    "SA and multicast" {
        /// The dump of SA registrations to load at the start.
        /// Difference: The dump has OpenSM's format, but only its owner can read it, and a damaged record does not
        /// affect the others.
        sa_db_file: Option<PathBuf> = None, FreeText, Restart, Active, file('S', "sadb_file");
        /// Dump the SA's registrations when they change.
        /// Difference: The dump has OpenSM's format, but only its owner can read it, and a damaged record does not
        /// affect the others.
        sa_db_dump: bool = false, Bool, Reload, Active;
        /// Forget the subscriptions of a port that leaves.
        drop_event_subscriptions: bool = false, Bool, Reload, Active;
        /// Check a new IPoIB group against its broadcast group.
        ipoib_mcgroup_creation_validation: bool = true, Bool, Reload, Active;
        /// Check the Q_Key, P_Key, SL, traffic class, flow label and hop limit of a join against the group's.
        mcgroup_join_validation: bool = true, Bool, Reload, Active;
        /// Report no rate that was defined after EDR.
        use_original_extended_sa_rates_only: bool = false, Bool, Reload, Active;
        /// The highest rate code that the SA reports. With 63, any.
        max_rate_enum: u8 = 63, number(2..=63).of(Form::RateCode), Reload, Active;
        /// Refuse multicast.
        disable_multicast: bool = false, Bool, Reload, Active;
        /// Put all IPv6 solicited-node groups of a partition on one multicast LID.
        /// Difference: Without the key, those groups share 16 multicast LIDs in each partition.
        consolidate_ipv6_snm_req: bool = false, Bool, Reload, Active, on(None, "consolidate_ipv6_snm_req");
        /// The file that names the router for each foreign subnet prefix.
        /// Without the file, there are no routes to other subnets.
        /// Difference: A broken file makes the start or the reload fail.
        prefix_routes_file: Option<PathBuf> = etc("prefix-routes.conf"), FreeText, Reload, Active,
            file(None, "prefix_routes_file");
    }
    /// These keys are those of NVIDIA's SM. OpenSM warns about them and ignores them.
    "SA trust" {
        /// Without the SA_Key, allow only paths between two ports, multicast, services and subscriptions.
        sa_enhanced_trust_model: bool = false, Bool, Reload, Active;
        /// In the enhanced trust model, let a request without the SA_Key act for another port.
        sa_etm_allow_untrusted_proxy_requests: bool = true, Bool, Reload, Active;
        /// In the enhanced trust model, let a request without the SA_Key read and change alias GUIDs.
        /// SR-IOV on ConnectX-3 needs this.
        sa_etm_allow_untrusted_guidinfo_rec: bool = true, Bool, Reload, Active;
        /// In the enhanced trust model, let a virtual port change alias GUIDs.
        sa_etm_allow_guidinfo_rec_by_vf: bool = true, Bool, Reload, Active;
        /// In the enhanced trust model, the most groups that a port or virtual port may join. With 0, the usual limit.
        sa_etm_max_num_mcgs: Option<u32> = None, ZeroIsOff(number(0..=MAX_U32)), Reload, Active;
        /// Like sa_etm_max_num_mcgs, for services.
        sa_etm_max_num_srvcs: Option<u32> = None, ZeroIsOff(number(0..=MAX_U32)), Reload, Active;
        /// Like sa_etm_max_num_mcgs, for subscriptions.
        sa_etm_max_num_event_subs: Option<u32> = None, ZeroIsOff(number(0..=MAX_U32)), Reload, Active;
        /// The most requests without the SA_Key that a port or virtual port may send in 100 ms. With 0, no limit.
        sa_rate_threshold: Option<u32> = None, ZeroIsOff(number(0..=MAX_U32)), Reload, Active;
        /// Drop an SA request whose source GID is not its sender's.
        sa_check_sgid_spoofing: bool = true, Bool, Reload, Active;
    }
    /// These keys are those of NVIDIA's SM. OpenSM warns about them and ignores them.
    "Virtual ports" {
        /// SR-IOV on ConnectX-4 and later: 0 leaves the HCAs alone, 1 disables their virtual ports and 2 enables them.
        virt_enabled: Virtualization = Virtualization::Ignored, number(0..=2), Reload, Active;
        /// How many ports have their virtual ports read at once.
        /// Difference: max_wire_smps limits these SMPs like all others.
        virt_max_ports_in_process: u32 = 64, number(0..=MAX_U32), Reload, Ignored;
        /// The HopLimit of a path from or to a virtual port.
        virt_default_hop_limit: u8 = 2, number(0..=MAX_U8), Reload, Active;
        /// List the virtual ports that have a LID of their own in NodeRecords and PortInfoRecords.
        enable_virt_rec_ext: bool = false, Bool, Reload, Active;
    }
    "Logging" {
        /// The log: a file, stdout or stderr. If not given, /var/log/opensm.log.
        log_file: Option<PathBuf> = None, IfGiven(FreeText), Restart, Active, file('f', "log_file");
        /// What to log: 0x01 errors, 0x02 info, 0x04 verbose, 0x08 debug, 0x20 frames, 0x40 routing.
        /// Difference: The levels hold other lines. 0x40 writes no opensm-sl2vl.dump.
        log_flags: LogMask = LogMask::default(), hex(MAX_U8), Reload, Active, arg('D', "D", "MASK");
        /// Write each line of the log at once.
        /// Difference: Always on.
        force_log_flush: bool = false, Bool, Reload, Active;
        /// The most megabytes that the log may hold, or 0 for no limit.
        /// Difference: The full log is kept as `FILE.1`.
        log_max_size: Option<u64> = None, ZeroIsOff(Megabytes), Reload, Active, arg('L', "log_limit", "MEGABYTES");
        /// Keep what the log holds at the start.
        accum_log_file: bool = true, Bool, Reload, Active, off('e', "erase_log_file", "Empty the log at the start.");
        /// Text to put before every message.
        log_prefix: Option<String> = None, FreeText, Reload, Active, arg(None, "log_prefix", "TEXT");
        /// The file that gives modules a log mask of their own.
        /// Difference: weftsm does not have OpenSM's modules.
        per_module_logging_file: Option<PathBuf> = etc("per-module-logging.conf"), FreeText, Restart, Ignored;
        /// The file that gives nodes a name by GUID.
        /// Without the file, nodes are named by their NodeDescription.
        /// Difference: A broken file makes the start or the reload fail.
        node_name_map_name: Option<PathBuf> = None, FreeText, Reload, Active;
        /// The folder for dump files. If not given, OSM_TMP_DIR or /var/log.
        dump_files_dir: Option<PathBuf> = None, IfGiven(FreeText), Restart, Active,
            arg(None, "dump_files_dir", "FOLDER");
    }
    "Process" {
        /// Run in the background.
        /// Difference: The command returns the status of a failed start. The key is ignored under a systemd unit of
        /// `Type=notify`.
        daemon: bool = false, Bool, Restart, Active, on('B', "daemon");
        /// Exit on a fatal fault in the fabric.
        /// Difference: No fault in the fabric ends the SM. A node with a duplicate GUID is excluded.
        exit_on_fatal: bool = true, Bool, Reload, Ignored,
            off('y', "stay_on_fatal", "Keep running on a fatal fault in the fabric.");
        /// Work around the faults of certain old HCAs.
        /// Difference: Paths to Tavor HCAs are not limited to an MTU of 1024.
        enable_quirks: bool = false, Bool, Reload, Ignored;
        /// Where the console listens: off, local, loopback or socket.
        /// Difference: `socket` means off, hosts.allow is not read, and some commands differ.
        console: Console = Console::Off, CONSOLE, Restart, Active, arg('q', "console", "WHERE");
        /// The TCP port of the console.
        /// Difference: `socket` means off, hosts.allow is not read, and some commands differ.
        console_port: u16 = 10_000, number(0..=MAX_U16), Restart, Active, arg('C', "console-port", "PORT");
        /// Serve metrics over HTTP, at a PORT of 127.0.0.1 or at ADDRESS:PORT.
        /// Difference: Only weftsm has this key.
        metrics_listen: Option<SocketAddr> = None, IfGiven(Listener), Restart, Active,
            arg(None, "metrics_listen", "[ADDRESS:]PORT").weftsm_only();
        /// The event plugins to load.
        /// Difference: There are no plugins.
        event_plugin_name: Option<String> = None, FreeText, Restart, Ignored;
        /// Text to pass to the event plugins.
        /// Difference: There are no plugins.
        event_plugin_options: Option<String> = None, FreeText, Restart, Ignored;
    }
    "Performance manager" {
        /// Read the ports' error and traffic counters.
        /// Difference: Only a master reads the counters. It clears only a counter that is filling up.
        perfmgr: bool = false, Bool, Restart, Active, on(None, "perfmgr");
        /// Follow a PMA that redirects counter queries.
        /// Difference: A redirection to QP1 of another port is not followed.
        perfmgr_redir: bool = true, Bool, Restart, Active;
        /// Seconds between readings of the counters.
        /// Difference: The first reading starts as soon as the subnet is up.
        perfmgr_sweep_time_s: Duration = Duration::from_secs(180), seconds(1..=MAX_U16), Restart, Active,
            decimal_arg(None, "perfmgr_sweep_time_s", "SECONDS");
        /// How many counter queries may be on the wire at once. More than 64 count as 64.
        /// Difference: At most 64 queries, and one for each PMA, because the responses share QP1 with the SA.
        perfmgr_max_outstanding_queries: u32 = 500, number(1..=MAX_U32), Restart, Active;
        /// Do not read the counters of HCAs.
        perfmgr_ignore_cas: bool = false, Bool, Restart, Active;
        /// Forget the counters of a node that leaves.
        perfmgr_rm_nodes: bool = true, Bool, Restart, Active;
        /// Log each rise of an error counter.
        /// Difference: The lines are the same, but a port's first reading never counts as a rise.
        perfmgr_log_errors: bool = true, Bool, Restart, Active;
        /// Ask each PMA for its ClassPortInfo, without which no 64-bit counter is read.
        /// Difference: ClassPortInfo is read at each reading. Error counters are read in 64 bits too, where the PMA
        /// offers that.
        perfmgr_query_cpi: bool = true, Bool, Restart, Active;
        /// Log a rise of PortXmitWait.
        /// Difference: The lines are the same, but a port's first reading never counts as a rise.
        perfmgr_xmit_wait_log: bool = false, Bool, Restart, Active;
        /// The rise of PortXmitWait from which a line is logged.
        /// Difference: The lines are the same, but a port's first reading never counts as a rise.
        perfmgr_xmit_wait_threshold: u32 = 65_535, number(0..=MAX_U32), Restart, Active;
        /// The bit error rate above which a link's symbol errors or receive errors are a finding.
        /// Difference: Only weftsm has this key.
        perfmgr_max_ber: BitErrorRate = BitErrorRate(1e-13), Ber, Reload, Active;
        /// How many packets a port may discard in an hour before that is a finding.
        /// Difference: Only weftsm has this key.
        perfmgr_max_discards: u32 = 100, number(0..=MAX_U32).remark("packets, such as 1000"), Reload, Active;
        /// The percentage of its time that a port may wait to send before that is a finding.
        /// Difference: Only weftsm has this key.
        perfmgr_max_wait: u8 = 20, number(1..=100).remark("percent, such as 50"), Reload, Active;
        /// Drain an ISL whose link errors are a finding.
        /// Difference: Only weftsm has this key.
        perfmgr_auto_drain: bool = false, Bool, Reload, Active;
        /// The file to dump the counters to.
        /// Difference: The console has no dump_counters. Use `weft counters --json`.
        event_db_dump_file: Option<PathBuf> = None, FreeText, Restart, Ignored;
    }
    "Quality of service" {
        /// Set up SL-to-VL mapping and VL arbitration.
        /// Difference: dfsssp and lash do not need this key.
        qos: bool = false, Bool, Reload, Active, on('Q', "qos");
        /// The file that holds the QoS policy.
        /// The file is read only with qos. Without the file, there is no QoS policy.
        /// Difference: A broken file makes the start or the reload fail. A few cases of the policy differ.
        qos_policy_file: Option<PathBuf> = etc("qos-policy.conf"), FreeText, Reload, Active,
            file('Y', "qos_policy_file");
        /// Do not log it when a port refuses an SL-to-VL table.
        suppress_sl2vl_mad_status_errors: bool = false, Bool, Reload, Active;
        /// Set all SL-to-VL tables of a switch port with one MAD, where the switch allows it.
        /// Difference: One Set is sent for each egress port. OpenSM first sends one for the whole switch.
        use_optimized_slvl: bool = false, Bool, Reload, Active;
        /// The most VLs on any port, or 0 for the default.
        /// Difference: OpenSM does not use this key either. max_op_vls limits the VLs.
        qos_max_vls: u8 = 0, number(0..=15), Reload, Ignored;
        /// VLHighLimit of any port, or -1 for the default.
        qos_high_limit: Option<u8> = None, HighLimit, Reload, Active;
        /// The high-priority arbitration table of any port.
        qos_vlarb_high: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The low-priority arbitration table of any port.
        qos_vlarb_low: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The VL of each SL on any port.
        /// Difference: The tables differ if the routes need several VLs.
        qos_sl2vl: Vec<u8> = Vec::new(), sl_to_vl(), Reload, Active;
        /// The most VLs on HCA ports, or 0 for the default.
        /// Difference: OpenSM does not use this key either. max_op_vls limits the VLs.
        qos_ca_max_vls: u8 = 0, number(0..=15), Reload, Ignored;
        /// VLHighLimit of HCA ports, or -1 for the default.
        qos_ca_high_limit: Option<u8> = None, HighLimit, Reload, Active;
        /// The high-priority arbitration table of HCA ports.
        qos_ca_vlarb_high: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The low-priority arbitration table of HCA ports.
        qos_ca_vlarb_low: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The VL of each SL on HCA ports.
        /// Difference: The tables differ if the routes need several VLs.
        qos_ca_sl2vl: Vec<u8> = Vec::new(), sl_to_vl(), Reload, Active;
        /// The most VLs on a switch's port 0, or 0 for the default.
        /// Difference: OpenSM does not use this key either. max_op_vls limits the VLs.
        qos_sw0_max_vls: u8 = 0, number(0..=15), Reload, Ignored;
        /// VLHighLimit of a switch's port 0, or -1 for the default.
        qos_sw0_high_limit: Option<u8> = None, HighLimit, Reload, Active;
        /// The high-priority arbitration table of a switch's port 0.
        qos_sw0_vlarb_high: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The low-priority arbitration table of a switch's port 0.
        qos_sw0_vlarb_low: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The VL of each SL on a switch's port 0.
        /// Difference: The tables differ if the routes need several VLs.
        qos_sw0_sl2vl: Vec<u8> = Vec::new(), sl_to_vl(), Reload, Active;
        /// The most VLs on external switch ports, or 0 for the default.
        /// Difference: OpenSM does not use this key either. max_op_vls limits the VLs.
        qos_swe_max_vls: u8 = 0, number(0..=15), Reload, Ignored;
        /// VLHighLimit of external switch ports, or -1 for the default.
        qos_swe_high_limit: Option<u8> = None, HighLimit, Reload, Active;
        /// The high-priority arbitration table of external switch ports.
        qos_swe_vlarb_high: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The low-priority arbitration table of external switch ports.
        qos_swe_vlarb_low: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The VL of each SL on external switch ports.
        /// Difference: The tables differ if the routes need several VLs.
        qos_swe_sl2vl: Vec<u8> = Vec::new(), sl_to_vl(), Reload, Active;
        /// The most VLs on router ports, or 0 for the default.
        /// Difference: OpenSM does not use this key either. max_op_vls limits the VLs.
        qos_rtr_max_vls: u8 = 0, number(0..=15), Reload, Ignored;
        /// VLHighLimit of router ports, or -1 for the default.
        qos_rtr_high_limit: Option<u8> = None, HighLimit, Reload, Active;
        /// The high-priority arbitration table of router ports.
        qos_rtr_vlarb_high: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The low-priority arbitration table of router ports.
        qos_rtr_vlarb_low: Vec<VlWeight> = Vec::new(), VL_ARBITRATION, Reload, Active;
        /// The VL of each SL on router ports.
        /// Difference: The tables differ if the routes need several VLs.
        qos_rtr_sl2vl: Vec<u8> = Vec::new(), sl_to_vl(), Reload, Active;
    }
    /// weftsm has no congestion control, so none of these keys has an effect.
    "Congestion control" {
        /// Set up congestion control.
        /// Difference: weftsm has no congestion control.
        congestion_control: bool = false, Bool, Reload, Ignored, on(None, "congestion_control");
        /// The key that guards the congestion control settings.
        cc_key: Key = Key::NONE, hex(u64::MAX), Restart, Ignored, arg(None, "cc_key", "KEY");
        /// How many congestion control MADs may be on the wire at once.
        cc_max_outstanding_mads: u32 = 500, number(0..=MAX_U32), Restart, Ignored;
        /// Which of the switch settings below are valid, one bit for each.
        cc_sw_cong_setting_control_map: u32 = 0, hex(MAX_U32), Reload, Ignored;
        /// The switch ports that mark packets even as victims of congestion.
        cc_sw_cong_setting_victim_mask: PortMask = PortMask::default(), PortBits, Reload, Ignored;
        /// The switch ports that apply credit starvation.
        cc_sw_cong_setting_credit_mask: PortMask = PortMask::default(), PortBits, Reload, Ignored;
        /// How readily a switch marks packets, from 0 (never) to 0xf.
        cc_sw_cong_setting_threshold: u8 = 0, hex(0xf), Reload, Ignored;
        /// The size in credits below which a packet is not marked.
        cc_sw_cong_setting_packet_size: u8 = 0, number(0..=MAX_U8), Reload, Ignored;
        /// How readily a switch holds back credits, from 0 (never) to 0xf.
        cc_sw_cong_setting_credit_starvation_threshold: u8 = 0, hex(0xf), Reload, Ignored;
        /// How long a switch holds back credits.
        cc_sw_cong_setting_credit_starvation_return_delay: CctEntry = CctEntry::default(), Delay, Reload, Ignored;
        /// The mean number of packets between two marked ones.
        cc_sw_cong_setting_marking_rate: u16 = 0, number(0..=MAX_U16), Reload, Ignored;
        /// Whether HCAs throttle by queue pair (0) or by SL (1).
        cc_ca_cong_setting_port_control: u16 = 0, hex(MAX_U16), Reload, Ignored;
        /// The SLs for which the HCA settings below are valid, one bit for each.
        cc_ca_cong_setting_control_map: u16 = 0, hex(MAX_U16), Reload, Ignored;
        /// For one SL, the time between steps down the congestion control table.
        cc_ca_cong_setting_ccti_timer: [u16; 16] = [0; 16], PerSl(MAX_U16), Reload, Ignored;
        /// For one SL, the steps up the table for each notice of congestion.
        cc_ca_cong_setting_ccti_increase: [u8; 16] = [0; 16], PerSl(MAX_U8), Reload, Ignored;
        /// For one SL, the table index at which an HCA logs congestion.
        cc_ca_cong_setting_trigger_threshold: [u8; 16] = [0; 16], PerSl(MAX_U8), Reload, Ignored;
        /// For one SL, the lowest table index.
        cc_ca_cong_setting_ccti_min: [u8; 16] = [0; 16], PerSl(MAX_U8), Reload, Ignored;
        /// The congestion control table.
        cc_cct: Vec<CctEntry> = Vec::new(), CCT, Reload, Ignored;
    }
}
