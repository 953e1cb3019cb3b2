//! The name that the daemon was started under. Through a link called `opensm`, it answers to that.

use std::path::Path;

use weft_api::VERSION;

/// For scripts that look for OpenSM's name and number. That is the release which weftsm is tested against.
pub const VERSION_AS_OPENSM: &str = concat!("OpenSM 3.3.23 (compatible; weftsm ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Weftsm,
    OpenSm,
}

impl Name {
    pub fn of_this_process() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        if Path::new(&program).ends_with("opensm") { Self::OpenSm } else { Self::Weftsm }
    }

    /// What messages on standard error begin with.
    pub fn program(self) -> &'static str {
        match self {
            Self::Weftsm => "weftsm",
            Self::OpenSm => "opensm",
        }
    }

    pub fn syslog_tag(self) -> &'static str {
        match self {
            Self::Weftsm => "weftsm",
            Self::OpenSm => "OpenSM",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::Weftsm => VERSION,
            Self::OpenSm => VERSION_AS_OPENSM,
        }
    }
}
