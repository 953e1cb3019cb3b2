//! `partition`: checks a change, stores it, and waits until the fabric and the standbys have it.

use jiff::Timestamp;
use weft_api::commands::partition::{PartitionOutcome, PartitionRequest};
use weft_api::commands::partitions::{DefinitionsRequest, Export, ExportRequest};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_config::tenants::Stamp;
use weft_mad::PKey;
use weft_reports::tenants::{CheckedChange, TenantContext, definitions};
use weft_sm::sweep_query::TenantWaiter;
use weft_text::{counted, listed};

use super::Command;
use super::standbys::AwaitedStandbys;
use crate::handle::Unanswered;
use crate::servers::socket::caller::Caller;

/// The most ports that the log names for one change.
const MOST_LOGGED: usize = 16;

impl Command for PartitionRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let view = caller.view()?;
        let subnet = caller.managed_subnet()?;
        let configuration = view.configuration_in_force();
        let cabling = view.events.cabling();
        let (settings, subnet_admin) = (&configuration.settings, &*caller.subnet_admin()?);
        let context = TenantContext { subnet: &subnet, cabling: &cabling, settings, subnet_admin };
        let standbys = AwaitedStandbys::new(&view.observer);

        let now = Stamp(Timestamp::now().as_millisecond().try_into().unwrap_or_default());
        let file = view.observer.tenant_file().ok_or(Unanswered)?;
        let stored = file.change(|tenants| context.check(&self, tenants, now));
        let CheckedChange { members, mut outcome } = stored.map_err(|it| RefusalKind::Unavailable.because(it))??;
        if outcome.changed {
            caller.log_order(summary(&outcome));
        }

        // A request that changes nothing waits too: it may repeat one that is still being written.
        let unreached =
            caller.await_sweep(|observer, done| observer.note_tenant_change(TenantWaiter { members, done }));
        let interrupted = "this SM gave up its role after storing the change; repeat the command on the master";
        let unreached = unreached.map_err(|_| RefusalKind::Unavailable.because(interrupted))?;
        outcome.warnings.extend(context.warning_of_unreached(unreached));
        Ok(PartitionOutcome { standbys: standbys.wait(caller), ..outcome })
    }
}

fn summary(PartitionOutcome { name, pkey, deleted, added, removed, .. }: &PartitionOutcome) -> String {
    let mut summary = format!("{} partition {name} ({pkey})", if *deleted { "delete" } else { "set" });
    for (verb, members) in [("adding", added), ("removing", removed)].into_iter().filter(|it| !it.1.is_empty()) {
        let guids = Vec::from_iter(members.iter().map(|member| member.guid));
        summary += &format!(", {verb} {}: {}", counted(guids.len(), "port"), listed(&guids, MOST_LOGGED));
    }
    summary
}

impl Command for DefinitionsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        Ok(definitions::list(caller.subnet()?.partitions(), self.pkey.map(PKey)))
    }
}

impl Command for ExportRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        let vports = Vec::from_iter(subnet.topology.endpoints().filter(|it| it.vport.is_some()).map(|it| it.guid));
        Ok(Export { partitions_conf: subnet.partitions().export(&vports) })
    }
}
