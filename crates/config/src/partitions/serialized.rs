//! The partitions as one SM sends them to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, PKey, Sl};

use super::rule::Rule;
use super::{Partition, PartitionGroup, Partitions, PartitionsBuilder, PortPKeys};

const HIGHEST_SL: Sl = Sl(15);

#[derive(Serialize, Deserialize)]
pub(crate) struct SerializedPartitions(Form);

#[derive(Serialize, Deserialize)]
enum Form {
    Rules(Vec<Rule>),
    Inherited {
        by_key: BTreeMap<PKey, Partition>,
        by_name: BTreeMap<String, PKey>,
        by_port: BTreeMap<Guid, Arc<PortPKeys>>,
        groups: Vec<PartitionGroup>,
    },
}

impl SerializedPartitions {
    pub(crate) fn new(partitions: &Partitions) -> Self {
        Self(match &partitions.inherited {
            None => Form::Rules(partitions.rules.clone()),
            Some(members) => Form::Inherited {
                by_key: partitions.by_key.clone(),
                by_name: partitions.by_name.clone(),
                by_port: members.by_port.clone(),
                groups: partitions.groups(),
            },
        })
    }

    pub(crate) fn build(self) -> Result<Partitions, String> {
        let partitions = match self.0 {
            Form::Rules(rules) => {
                let mut builder = PartitionsBuilder::new();
                rules.into_iter().try_for_each(|rule| builder.add(rule, &mut drop))?;
                builder.finish(&mut drop)
            }
            Form::Inherited { by_key, by_name, by_port, groups } => {
                Partitions::inherit(&Partitions { by_key, by_name, ..Partitions::default() }, by_port, &groups)
            }
        };
        let has_valid_sls = partitions.by_key.values().all(|partition| partition.sl <= HIGHEST_SL);
        if has_valid_sls { Ok(partitions) } else { Err("a partition has an invalid SL".to_owned()) }
    }
}
