//! Links on which the last reading of the counters found new errors.

use weft_api::finding::{Finding, FindingKind};
use weft_mad::pm::Counter;
use weft_perfmgr::CounterReport;

use crate::link_errors::ErringLink;
use crate::naming::Names;

pub(super) fn find(report: &CounterReport, names: &Names<'_>) -> Vec<Finding> {
    let links = ErringLink::all(report, names, Counter::is_link_error).into_iter();
    links.map(|link| FindingKind::LinkErrors.warning(link.sentence("shows errors"), link.ends)).collect()
}
