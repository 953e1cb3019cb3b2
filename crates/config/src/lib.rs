//! The settings of weftsm, from flags and opensm.conf.

mod settings;
mod syntax;
mod values;

pub use settings::Settings;
pub use values::*;
