//! Reports the routes that the SM's last review found clearly worse than fresh ones, and that are still in use.

use weft_api::finding::{Finding, FindingKind};
use weft_subnet::Snapshot;

pub(super) fn find(subnet: &Snapshot) -> Option<Finding> {
    let comparison = subnet.routes.comparison()?;
    let message = format!(
        "the routes in use are clearly worse than fresh ones, with {comparison}; \
         `weft plan --reroute` previews a reroute, and `weft sweep reroute` makes it"
    );
    Some(FindingKind::UnbalancedRoutes.warning(message, []))
}
