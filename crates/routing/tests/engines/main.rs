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
