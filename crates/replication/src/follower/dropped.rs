//! Says what an SM loses of its own term, when another master's state replaces it after a split.

use tracing::warn;
use weft_config::canonical_qos;
use weft_sa::Dropped;
use weft_sm::replica::MasterState;
use weft_text::counted;

/// The sweep names each drain itself, when it removes that from the file.
pub(super) fn log(own: &MasterState, master: &MasterState, Dropped { groups, services }: Dropped) {
    let [own_policy, master_policy] = [own, master].map(|state| &state.configuration);
    let [own_qos, master_qos] = [own_policy, master_policy].map(|it| canonical_qos(&it.settings, &it.policy.qos));
    let kept_drains = &master.snapshot.excluded_links.drains;
    let drains = own.snapshot.excluded_links.drains.keys().filter(|port| !kept_drains.contains_key(port)).count();
    let mut losses = Vec::new();
    if own_policy.inherited.partitions_digest != master_policy.inherited.partitions_digest {
        losses.push("its partitions".to_owned());
    }
    if own_qos != master_qos {
        losses.push("its QoS".to_owned());
    }
    let counts = [(drains, "drain"), (groups, "multicast group"), (services, "service")];
    losses.extend(counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)));
    if !losses.is_empty() {
        warn!(target: "system", "The master's state replaces what this SM had as master. Dropped: {}", losses.join(", "));
    }
}
