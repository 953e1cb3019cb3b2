//! Holds the engines to their promises, through the public interface.

mod balance;
mod changes;
mod checker;
mod deferred;
mod dumps;
mod progress;
mod properties;
mod roots;
mod subnet;

/// The engines that layer have their own tests.
const ONE_LANE: [weft_routing::Engine; 2] = [weft_routing::Engine::MinHop, weft_routing::Engine::UpDown];
