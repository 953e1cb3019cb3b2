//! Agents: a descriptor's claims on a class and on some of its methods.

use weft_mad::transport::QueuePair;
use weft_mad::{MadHeader, ManagementClass, SMP_CLASS_VERSION};

/// Get, Set, Trap and TrapRepress.
const MANAGER_SMP_METHODS: u128 = 0xa6;
/// Get, Set, GetTable, GetMulti and Delete.
const MANAGER_SA_METHODS: u128 = 0x34_0006;
const SA_CLASS_VERSION: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Manager,
    /// Gets only the responses to its own requests.
    Client,
}

pub struct Agent {
    pub class: ManagementClass,
    class_version: u8,
    /// Bit N stands for the requests with method N.
    methods: u128,
}

impl Agent {
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.class, self.class_version) == (other.class, other.class_version) && self.methods & other.methods != 0
    }

    pub fn wants(&self, request: &MadHeader) -> bool {
        let methods = 1u128.checked_shl(request.method().code().into()).unwrap_or(0);
        self.overlaps(&Self { class: request.class(), class_version: request.class_version(), methods })
    }
}

pub fn agents_for(queue_pair: QueuePair, role: Role) -> Vec<Agent> {
    let (classes, class_version, methods): (&[_], _, _) = match queue_pair {
        QueuePair::Smi => {
            (&[ManagementClass::LidRouted, ManagementClass::DirectedRoute], SMP_CLASS_VERSION, MANAGER_SMP_METHODS)
        }
        QueuePair::Gsi => (&[ManagementClass::SubnetAdministration], SA_CLASS_VERSION, MANAGER_SA_METHODS),
    };
    let methods = if role == Role::Manager { methods } else { 0 };
    classes.iter().map(|&class| Agent { class, class_version, methods }).collect()
}
