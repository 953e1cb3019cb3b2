//! MAD agents: a descriptor's registrations for a management class and some of its methods.

use weft_mad::pm::PM_CLASS_VERSION;
use weft_mad::transport::QueuePair;
use weft_mad::{ManagementClass, SMP_CLASS_VERSION};

use super::{KernelError, class, invalid};
use crate::packet::{Mad, header_of, queue_pair_number, queue_pair_of};

/// Get, Set, Trap and TrapRepress.
const SM_SMP_METHODS: u128 = 0xa6;
/// Get, Set, GetTable, GetMulti and Delete.
const SM_SA_METHODS: u128 = 0x34_0006;
const SA_CLASS_VERSION: u8 = 2;
/// The highest class that the kernel's tables have room for, apart from the directed-route class.
const MAX_CLASS: u8 = 0x4f;
const MAX_CLASS_VERSION: u8 = 0x82;
const MAX_OUI: u32 = 0xff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registration {
    pub queue_pair: QueuePair,
    /// Class 0 receives no requests. An agent can send any class, whichever it registered for.
    pub class: ManagementClass,
    pub class_version: u8,
    /// Bit N stands for the requests with method N.
    pub methods: u128,
    /// Only for the classes 0x30 to 0x4f.
    pub oui: u32,
    pub rmpp: Rmpp,
}

/// Who segments and reassembles long messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rmpp {
    /// Nobody, so the program sees the first segment of a long message and no more.
    Off,
    /// `rmpp_version` 1.
    Kernel,
    /// `IB_USER_MAD_USER_RMPP`: segments and acknowledgements pass through.
    User,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AgentRole {
    Sm,
    /// Gets only the responses to its own requests.
    Client,
}

impl Registration {
    pub(crate) const PERFORMANCE_CLIENT: Self = Self {
        queue_pair: QueuePair::Gsi,
        class: ManagementClass::PerformanceManagement,
        class_version: PM_CLASS_VERSION,
        methods: 0,
        oui: 0,
        rmpp: Rmpp::Off,
    };

    pub(crate) fn all_for(queue_pair: QueuePair, role: AgentRole) -> impl Iterator<Item = Self> {
        use ManagementClass::{DirectedRoute, LidRouted, SubnetAdministration};

        let (classes, class_version, methods, rmpp): (&[_], _, _, _) = match queue_pair {
            QueuePair::Smi => (&[LidRouted, DirectedRoute], SMP_CLASS_VERSION, SM_SMP_METHODS, Rmpp::Off),
            QueuePair::Gsi => (&[SubnetAdministration], SA_CLASS_VERSION, SM_SA_METHODS, Rmpp::Kernel),
        };
        let methods = if role == AgentRole::Sm { methods } else { 0 };
        classes.iter().map(move |&class| Self { queue_pair, class, class_version, methods, oui: 0, rmpp })
    }

    pub(super) fn check(&self) -> Result<(), KernelError> {
        let class = self.class;
        if self.is_send_only() {
            return if self.rmpp == Rmpp::User { invalid("RMPP in user space needs a class") } else { Ok(()) };
        }
        if self.class_version > MAX_CLASS_VERSION {
            invalid(format!("the class version {} is beyond {MAX_CLASS_VERSION}", self.class_version))
        } else if class.code() > MAX_CLASS && class != ManagementClass::DirectedRoute {
            invalid(format!("class {class} is reserved"))
        } else if class::has_oui(class) && !(1..=MAX_OUI).contains(&self.oui) {
            invalid(format!("class {class} needs an OUI"))
        } else if self.rmpp == Rmpp::Kernel && !class::has_rmpp(class) {
            invalid(format!("class {class} has no RMPP"))
        } else if self.queue_pair != queue_pair_of(class) {
            invalid(format!("class {class} does not travel on QP{}", queue_pair_number(self.queue_pair)))
        } else {
            Ok(())
        }
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        !self.is_send_only()
            && (self.class, self.class_version) == (other.class, other.class_version)
            && (!class::has_oui(self.class) || self.oui == other.oui)
            && self.methods & other.methods != 0
    }

    pub(super) fn wants(&self, request: &Mad) -> bool {
        let header = header_of(request);
        self.overlaps(&Self {
            class: header.class(),
            class_version: header.class_version(),
            methods: 1u128.checked_shl(header.method().code().into()).unwrap_or(0),
            oui: class::oui_of(request),
            ..*self
        })
    }

    fn is_send_only(&self) -> bool {
        self.class.code() == 0
    }
}
