//! Chooses the handler of a request by its method and attribute.

use parking_lot::RwLock;
use weft_mad::sa::SaAttribute;
use weft_mad::{Method, Status};

use crate::records::{
    class_port_info, guid_info, inform_info, lft_mft, link, node, pkey_table, port_info, service, sm_info, switch_info,
    vl_tables,
};
use crate::refusal::Refusal;
use crate::registry::Registry;
use crate::request::context::Context;
use crate::request::reply::HandlerResult;
use crate::{multicast, paths};

/// Handles every method but Set and Delete. The registry is locked only where needed, and not while paths are walked.
pub(crate) fn query(context: &Context<'_>, registry: &RwLock<Registry>) -> HandlerResult {
    use SaAttribute::*;
    match (context.method(), context.header.attribute()) {
        (Method::Get, ClassPortInfo) => class_port_info::query(context),
        (Method::GetMulti, MultiPathRecord) => paths::multi_path_query::query(context, registry),
        (Method::Get | Method::GetTable, attribute) => match attribute {
            PathRecord => paths::query::query(context, registry.read()),
            NodeRecord => node::query(context),
            PortInfoRecord => port_info::query(context),
            SwitchInfoRecord => switch_info::query(context),
            LinkRecord => link::query(context),
            LftRecord => lft_mft::query_lft(context),
            MftRecord => lft_mft::query_mft(context),
            SlToVlRecord => vl_tables::query_sl_to_vl(context),
            VlArbitrationRecord => vl_tables::query_vl_arbitration(context),
            PKeyTableRecord => pkey_table::query(context),
            SmInfoRecord => sm_info::query(context),
            GuidInfoRecord => guid_info::query(context, &registry.read()),
            McMemberRecord => multicast::query(context, &registry.read()),
            ServiceRecord => service::query(context, &registry.read()),
            InformInfoRecord => inform_info::query(context, &registry.read()),
            _ => Err(unsupported()),
        },
        (Method::GetMulti, _) => Err(unsupported()),
        _ => Err(Refusal::new(Status::UNSUPPORTED_METHOD, "the method is not supported")),
    }
}

/// Handles Set and Delete.
pub(crate) fn change(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    use SaAttribute::*;
    match (context.method(), context.header.attribute()) {
        (Method::Set, McMemberRecord) => multicast::join(context, registry),
        (Method::Delete, McMemberRecord) => multicast::leave(context, registry),
        (Method::Set, ServiceRecord) => service::set(context, registry),
        (Method::Delete, ServiceRecord) => service::delete(context, registry),
        (Method::Set, GuidInfoRecord) => guid_info::set(context, registry),
        (Method::Delete, GuidInfoRecord) => guid_info::delete(context, registry),
        (Method::Set, InformInfo) => inform_info::set(context, registry),
        _ => Err(unsupported()),
    }
}

fn unsupported() -> Refusal {
    Refusal::new(Status::UNSUPPORTED_ATTRIBUTE, "the attribute does not have that method")
}
