//! What the handlers of all attributes share: the request's context, component matching, and building the reply.

pub mod context;
pub mod matching;
pub mod port_reads;
pub mod reply;
