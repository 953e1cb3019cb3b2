//! Changes tenants as the daemon's handler does: it stores the change, and then waits for the sweep.

use std::sync::{Arc, mpsc};

use weft_config::tenants::{NewMember, Selector, Stamp, TenantAction, TenantOrder};
use weft_mad::{Guid, Moment, PKey};
use weft_sm::Runtime;
use weft_sm::sweep_query::{QueryCallback, TenantWaiter};

use super::{SECOND, World};

pub(crate) fn tenant_order(pkey: u16) -> TenantOrder {
    TenantOrder::new(TenantAction::CreateOrChange { name: format!("t{pkey}"), pkey: PKey(pkey) })
}

impl World {
    /// Gives the order to the first SM, and waits for the sweep. Returns the members that no SMP has reached.
    #[track_caller]
    pub(crate) fn change_tenant(&mut self, order: &TenantOrder) -> Vec<Guid> {
        let done = self.begin_tenant_change(order).expect("the SM has no subnet yet");
        let mut unreached = None;
        self.run_until(60 * SECOND, |_| {
            unreached = unreached.take().or_else(|| done.try_recv().ok());
            unreached.is_some()
        });
        unreached.unwrap_or_else(|| panic!("the change does not end: {:#?}", self.log().lines()))
    }

    /// Stores the change, unless the SM has yet to find the subnet. The receiver gets the sweep's answer.
    pub(crate) fn begin_tenant_change(&self, order: &TenantOrder) -> Option<mpsc::Receiver<Vec<Guid>>> {
        let runtime = &self.sms[0].runtime;
        let former = runtime.tenants.borrow().clone();
        let subnet = runtime.published.get()?;
        let now = Stamp((self.now() - Moment::START).as_millis() as u64);
        runtime.merge_tenants(vec![Arc::new(subnet.policy.partitions.with(&former).carry_out(order, now).unwrap())]);
        let members = runtime.tenants.borrow().ports_changed_since(&former);
        let (sender, done) = mpsc::channel();
        let waiter =
            TenantWaiter { members, done: QueryCallback(Box::new(move |unreached| _ = sender.send(unreached))) };
        runtime.control(|control, now| control.note_tenant_change(waiter, now));
        Some(done)
    }

    #[track_caller]
    pub(crate) fn add_to_tenant(&mut self, pkey: u16, members: &[Guid]) -> Vec<Guid> {
        let add = members.iter().map(|&guid| NewMember { guid, ..NewMember::default() }).collect();
        self.change_tenant(&TenantOrder { add, ..tenant_order(pkey) })
    }

    #[track_caller]
    pub(crate) fn remove_from_tenant(&mut self, pkey: u16, member: Guid) -> Vec<Guid> {
        self.change_tenant(&TenantOrder { remove: [member].into(), ..tenant_order(pkey) })
    }

    #[track_caller]
    pub(crate) fn delete_tenant(&mut self, pkey: u16) {
        self.change_tenant(&TenantOrder::new(TenantAction::Delete(Selector::PKey(PKey(pkey)))));
    }
}
