//! Routing engines.
