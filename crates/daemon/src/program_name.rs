//! The name that the daemon was started under. Started through a link called `opensm`, it uses OpenSM's names.

use std::path::Path;

use weft_api::VERSION;

/// The version for scripts that look for OpenSM's. The number is the release that weftsm is tested against.
pub(crate) const VERSION_AS_OPENSM: &str =
    concat!("OpenSM 3.3.23 (compatible; weftsm ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgramName {
    Weftsm,
    OpenSm,
}

impl ProgramName {
    pub(crate) fn of_this_process() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        if Path::new(&program).ends_with("opensm") { Self::OpenSm } else { Self::Weftsm }
    }

    /// What messages on standard error begin with.
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Weftsm => "weftsm",
            Self::OpenSm => "opensm",
        }
    }

    pub(crate) fn syslog_tag(self) -> &'static str {
        match self {
            Self::Weftsm => "weftsm",
            Self::OpenSm => "OpenSM",
        }
    }

    pub(crate) fn version(self) -> &'static str {
        match self {
            Self::Weftsm => VERSION,
            Self::OpenSm => VERSION_AS_OPENSM,
        }
    }
}
