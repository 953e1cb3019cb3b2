//! The node name map, which names nodes by GUID.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_mad::Guid;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeNames(pub BTreeMap<Guid, Arc<str>>);
