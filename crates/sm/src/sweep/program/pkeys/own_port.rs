//! Reads a standby's own P_Key table. The standby needs the index of the default key to reach the master's SA.

use weft_mad::{PKey, PKeyBlock};

use super::store;
use crate::Runtime;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::{SmpClient, SmpOp};

/// Reads only as far as the block that holds the default partition's key.
pub(crate) async fn read_own_pkeys(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    let own_port = model.own_port;
    let mut keys = Vec::new();
    while keys.len() < model.pkey_slots(own_port) && !keys.iter().any(|key: &PKey| key.as_full() == PKey::DEFAULT_FULL)
    {
        let read =
            |model: &SubnetModel| SmpOp::get(own_port, model.pkey_modifier(own_port, keys.len() / PKeyBlock::SLOTS));
        let Some(block) = client.try_get::<PKeyBlock>(model, read).await else { return };
        keys.extend(block.keys());
    }
    store(model, own_port, &keys[..keys.len().min(model.pkey_slots(own_port))]);
}
