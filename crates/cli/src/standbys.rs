//! The lines that say which standbys have a change.

use weft_api::commands::standbys::StandbyReceipt;
use weft_text::escape;

/// `what` names the part of the change that standbys get.
pub(crate) fn receipts(standbys: &[StandbyReceipt], what: &str) -> Vec<String> {
    let line = |StandbyReceipt { port, has_change, .. }: &StandbyReceipt| {
        let verdict =
            if *has_change { format!("has {what}") } else { format!("does NOT have {what}; see `weft status`") };
        escape(&format!("The standby on {port} {verdict}")).to_string()
    };
    standbys.iter().map(line).collect()
}
