//! `check --security`: what root on a host could do, and which setting prevents it.
//!
//! `docs/reference/threat-model.md` also lists what no setting prevents.

use std::collections::BTreeSet;

use weft_api::finding::{Finding, FindingKind, Severity};
use weft_config::{PartitionEnforcement, Settings, Virtualization};
use weft_mad::{Key, PKey};
use weft_subnet::Snapshot;
use weft_text::{counted, listed};

use super::{MOST_LISTED, tables};
use crate::listings::partitions::{label, members};
use crate::naming::Names;
use crate::tenants::open_hosts;

/// `settings` are those in force. The most severe finding comes first.
pub fn of_security(subnet: &Snapshot, settings: &Settings) -> Vec<Finding> {
    let names = &Names::new(&subnet.topology);
    let mut findings = of_settings(settings, subnet.has_public_secret);
    findings.extend(tables::find(subnet, names).into_iter().filter(|it| it.kind == FindingKind::UnenforcedPort));
    findings.extend(of_default_partition(subnet, names));
    findings.extend(of_absent_members(subnet).filter(|_| settings.virt_enabled == Virtualization::Enabled));
    findings.sort_by_key(Finding::rank);
    findings
}

fn exposure(severity: Severity, kind: FindingKind, ability: &str, remedy: &str) -> Finding {
    Finding { severity, kind, message: format!("a host can {ability}; to prevent that, {remedy}"), ports: Vec::new() }
}

fn of_settings(settings: &Settings, has_public_secret: bool) -> Vec<Finding> {
    use FindingKind::{
        HostAsSm, OpenAliases, OpenMetrics, OpenSa, PublicMKey, PublicSaKey, PublicSmKey, UncheckedGids, UnenforcedPort,
    };
    use Severity::{Critical, Warning};
    let m_key_cause = match (settings.m_key(), settings.m_key_per_port) {
        (Key::NONE, _) => Some("no port has an M_Key"),
        (_, false) => Some("it can read its own port's M_Key, which all ports share"),
        (_, true) => has_public_secret.then_some("all ports have shared the m_key from which their keys come"),
    };
    let rewrites_ports =
        format!("rewrite any port's P_Keys, LID and routes, since {}", m_key_cause.unwrap_or_default());
    let checks_both_ways = settings.enforces_partitions() && settings.part_enforce == PartitionEnforcement::Both;
    let trust_model = settings.sa_enhanced_trust_model;
    let rows = [
        (
            m_key_cause.is_some(),
            Critical,
            PublicMKey,
            &*rewrites_ports,
            "set m_key_per_port TRUE with a new, random m_key",
        ),
        (
            !checks_both_ways,
            Critical,
            UnenforcedPort,
            "use any partition, since switch ports do not check its packets in both directions",
            "set part_enforce both, without no_partition_enforcement",
        ),
        (
            settings.allowed_sm_guids.is_empty(),
            Critical,
            HostAsSm,
            "start an SM with a higher priority, and be handed the subnet",
            "list the SMs' ports in allowed_sm_guids",
        ),
        (
            settings.has_public_sa_key(),
            Critical,
            PublicSaKey,
            "use the default SA_Key to end other hosts' memberships and services, and to read their ServiceKeys",
            "set a random sa_key",
        ),
        (
            settings.has_public_sm_key(),
            Warning,
            PublicSmKey,
            "pass the check of the SM_Key without having seen one",
            "set a random sm_key",
        ),
        (
            !trust_model,
            Warning,
            OpenSa,
            "have the SA list the ports, links and routes of all that shares a partition with it",
            "set sa_enhanced_trust_model TRUE",
        ),
        (
            !trust_model || settings.sa_etm_allow_untrusted_guidinfo_rec,
            Warning,
            OpenAliases,
            "register an absent port's GUID as its alias, and get the connections that are meant for that port",
            "set sa_enhanced_trust_model TRUE and sa_etm_allow_untrusted_guidinfo_rec FALSE",
        ),
        (
            !settings.sa_check_sgid_spoofing,
            Warning,
            UncheckedGids,
            "have the SA answer requests that carry another port's GID",
            "set sa_check_sgid_spoofing TRUE",
        ),
        (
            settings.metrics_listen.is_some_and(|address| !address.ip().to_canonical().is_loopback()),
            Warning,
            OpenMetrics,
            "read the names and faults of all tenants' nodes, if it can reach the address of the metrics",
            "give metrics_listen only a port",
        ),
    ];
    let open = rows.into_iter().filter(|row| row.0);
    open.map(|(_, severity, kind, ability, remedy)| exposure(severity, kind, ability, remedy)).collect()
}

fn of_default_partition(subnet: &Snapshot, names: &Names<'_>) -> Option<Finding> {
    let ports = Vec::from_iter(open_hosts(subnet).map(|endpoint| names.endpoint(endpoint)));
    let ability = format!("reach the full members of the default partition: {}", listed(&ports, MOST_LISTED));
    let remedy = "give that partition ALL=limited, SELF=full in the partition file";
    let finding = exposure(Severity::Warning, FindingKind::OpenDefaultPartition, &ability, remedy);
    (!ports.is_empty()).then_some(Finding { ports, ..finding })
}

/// A host chooses its virtual ports' GUIDs, and needs no forged SMP for that.
fn of_absent_members(subnet: &Snapshot) -> Option<Finding> {
    let mut partitions = members(subnet, []);
    partitions.retain(|&pkey, members| !members.absent.is_empty() && pkey != PKey::DEFAULT_LIMITED);
    let guids = BTreeSet::from_iter(partitions.values().flat_map(|members| &members.absent));
    let labels = Vec::from_iter(partitions.keys().map(|&pkey| label(subnet, pkey)));
    let ability = format!(
        "join {} by giving a virtual port the GUID of an absent member ({})",
        listed(&labels, MOST_LISTED),
        counted(guids.len(), "GUID")
    );
    let remedy = "remove the members that are absent, or use GUIDs that no other host can guess";
    (!guids.is_empty()).then(|| exposure(Severity::Warning, FindingKind::AbsentMember, &ability, remedy))
}
