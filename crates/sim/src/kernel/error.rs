//! The errors of a umad descriptor, each with its errno.

use weft_mad::transport::PortError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KernelError {
    /// EINVAL.
    #[error("{0}")]
    Invalid(String),
    /// EPROTONOSUPPORT.
    #[error("the port does not have that queue pair")]
    NoQueuePair,
    /// ENOMEM.
    #[error("the descriptor has no room for another agent")]
    TooManyAgents,
    /// EIO from `read` and `write`, EPIPE from a registration, and ENXIO from `open`.
    #[error("the device is gone")]
    DeviceGone,
}

impl From<KernelError> for PortError {
    fn from(error: KernelError) -> Self {
        match error {
            KernelError::DeviceGone => Self::DeviceGone,
            other => Self::Refused(other.to_string()),
        }
    }
}

pub(crate) fn invalid<T>(cause: impl Into<String>) -> Result<T, KernelError> {
    Err(KernelError::Invalid(cause.into()))
}
