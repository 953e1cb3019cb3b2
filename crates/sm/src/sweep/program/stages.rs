//! The order of writes: one list of stages, with the reason for the place of each.

/// How urgent a stage's work is. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    /// Repairs routes and brings ports up. Such a stage does all its work at once, and only in a pass, since it relies
    /// on what discovery has just read.
    Urgent,
    /// Writes what hosts have asked the SA for, one batch in each round. Rounds follow each other until an event starts a pass.
    Joins,
    /// Does one batch in a round, and only if no stage before it has work left.
    Bulk,
    /// Ends each round.
    Closing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    ClaimSwitches,
    DisableBabblingPorts,
    DisableAndEnablePorts,
    AssignLids,
    StartFirstRouting,
    PlanPKeys,
    AnnouncePKeys,
    WritePKeys,
    WriteFdr10,
    WritePortInfo,
    DropFailingLinks,
    PlanTrees,
    StartRouting,
    RepairMfts,
    AwaitRoutes,
    AvoidSilentSwitches,
    WriteVlTables,
    WriteNewLfts,
    Arm(Links),
    CheckForReboots(Links),
    Activate(Links),
    WriteUrgentLfts,
    Publish,
    WriteRunningPortInfo,
    WriteVPortPKeys,
    AnnounceVPorts,
    ActivateVPorts,
    WriteJoins,
    WriteAliasGuids,
    ReadVPorts,
    Rebalance,
    ProposeRoutes,
    ClearMfts,
    ReadForSa,
    Audit,
}

/// The links that a stage brings up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Links {
    Isls,
    All,
}

/// A stage never calls another, and skips what has failed earlier in the pass. A stage without work costs no SMP.
pub(super) const STAGES: &[(Class, Stage)] = {
    use Class::*;
    use Stage::*;
    &[
        // The first write to a switch clears PortStateChange, so that no later change is missed.
        (Urgent, ClaimSwitches),
        (Urgent, DisableBabblingPorts),
        // A port that is to stay disabled must not become Active after its switch has rebooted.
        (Urgent, DisableAndEnablePorts),
        (Urgent, AssignLids),
        // The first routing takes longest, so it runs while the ports are written.
        (Urgent, StartFirstRouting),
        (Urgent, PlanPKeys),
        // A running host joins a partition's broadcast group the moment that it gets the key.
        (Urgent, AnnouncePKeys),
        // A switch port needs its table before PortInfo makes it enforce.
        (Urgent, WritePKeys),
        // FDR10 takes effect when a link trains, which PortInfo may cause.
        (Urgent, WriteFdr10),
        // After a takeover from a replica, this stage already publishes, and points the hosts at this SM.
        (Urgent, WritePortInfo),
        // Trees and routes must not rely on a node that has just failed for the last time.
        (Urgent, DropFailingLinks),
        // The first routing starts from the spanning tree that is in force.
        (Urgent, PlanTrees),
        (Urgent, StartRouting),
        // Multicast does not wait for unicast routing.
        (Urgent, RepairMfts),
        // Most routings end at once. The stages below go on with the routes in force if this one does not.
        (Urgent, AwaitRoutes),
        (Urgent, AvoidSilentSwitches),
        // Layered routes can deadlock on a port that lacks its VL tables.
        (Urgent, WriteVlTables),
        // New switches and ISLs must work before a route leads to them.
        (Urgent, WriteNewLfts),
        (Urgent, Arm(Links::Isls)),
        (Urgent, CheckForReboots(Links::Isls)),
        (Urgent, Activate(Links::Isls)),
        (Urgent, WriteUrgentLfts),
        // The SA must know a port before its host can ask: at a new MasterSMLID, ClientReregister or Active.
        (Urgent, Publish),
        (Urgent, WriteRunningPortInfo),
        (Urgent, Arm(Links::All)),
        // A node that reboots after this check has its ports in Init, and those refuse to go Active.
        (Urgent, CheckForReboots(Links::All)),
        // An HCA that may have rebooted gets its tables again.
        (Urgent, PlanPKeys),
        (Urgent, WritePKeys),
        (Urgent, WriteVlTables),
        (Urgent, Activate(Links::All)),
        // Virtual ports come after all physical ones. Their LIDs, routes and switch ports' P_Keys are written by now.
        (Urgent, WriteVPortPKeys),
        (Urgent, AnnounceVPorts),
        (Urgent, ActivateVPorts),
        (Urgent, DropFailingLinks),
        // The snapshot ends the memberships of ports that have gone, which changes trees.
        (Urgent, Publish),
        // Trees move only to ISLs that are Active, and to a spanning tree whose routes have been written.
        (Joins, PlanTrees),
        (Joins, RepairMfts),
        (Joins, WriteJoins),
        (Joins, WriteAliasGuids),
        // A host may have many virtual ports, and no repair must wait for them.
        (Joins, ReadVPorts),
        (Bulk, Rebalance),
        // The steps to other routes start from LFTs and trees that are completely written.
        (Bulk, ProposeRoutes),
        (Bulk, ClearMfts),
        (Bulk, ReadForSa),
        (Bulk, Audit),
        (Closing, DropFailingLinks),
        (Closing, Publish),
    ]
};
