//! Writes the alias GUIDs that the SA has assigned to the ports' GUIDInfo tables.

use std::collections::BTreeMap;

use tracing::warn;
use weft_mad::{Attribute, Guid, GuidBlock};

use super::model::{SubnetModel, Target};
use super::smp_client::{SmpClient, SmpOp};
use crate::Runtime;
use crate::dispatch::Failure;

/// GUIDInfo blocks, by port GUID and block number.
type GuidBlocks = BTreeMap<(Guid, u8), GuidBlock>;

#[derive(Debug, Default)]
pub(crate) struct AliasGuidWriter {
    /// The blocks whose write has failed, and is tried again in the next pass.
    unwritten: GuidBlocks,
}

impl AliasGuidWriter {
    pub(crate) async fn write(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        changed: GuidBlocks,
    ) {
        self.unwritten.extend(changed);
        let blocks = std::mem::take(&mut self.unwritten).into_iter();
        let writes: Vec<_> =
            blocks.filter_map(|(key @ (guid, _), contents)| Some((model.find_port(guid)?, key, contents))).collect();
        client
            .send(
                model,
                writes,
                |_, (port, (_, block), contents)| SmpOp::set(port, block.into(), contents),
                |model, (port, key, contents), answer| match answer {
                    Ok(_) => {}
                    // The port still works under its own GUID.
                    Err(Failure::Refused(status)) => {
                        warn!("{} refuses its alias GUIDs: {}", model.topology.name(port), status.meaning());
                    }
                    Err(failure) => {
                        self.unwritten.insert(key, contents);
                        model.handle_smp_failure(Target::Node(port), GuidBlock::ID, failure);
                    }
                },
            )
            .await;
    }
}
