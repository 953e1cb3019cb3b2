//! Holds the engines to their promises, through the public interface.

mod balance;
mod changes;
mod checker;
mod dumps;
mod properties;
mod roots;
mod subnet;
