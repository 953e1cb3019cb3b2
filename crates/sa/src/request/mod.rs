//! What the handlers of all attributes share: the request's context, component matching, and building the reply.

pub(crate) mod context;
pub(crate) mod matching;
pub(crate) mod port_reads;
pub(crate) mod reply;
