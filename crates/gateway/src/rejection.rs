//! Why a request gets a status other than 200.

use hyper::StatusCode;
use weft_api::client::ClientError;
use weft_api::protocol::RefusalKind;

use crate::log::shortened;

#[derive(Debug)]
pub(crate) struct Rejection {
    pub status: StatusCode,
    pub message: String,
    /// The methods that the path has, for a 405.
    pub allow: Option<&'static str>,
}

impl Rejection {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: shortened(&message.to_string()), allow: None }
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<ClientError> for Rejection {
    fn from(error: ClientError) -> Self {
        let status = match &error {
            ClientError::Refused(refusal) => match refusal.kind {
                RefusalKind::BadRequest => StatusCode::BAD_REQUEST,
                RefusalKind::BadName => StatusCode::NOT_FOUND,
                RefusalKind::Forbidden => StatusCode::FORBIDDEN,
                RefusalKind::Exists | RefusalKind::Refused => StatusCode::CONFLICT,
                RefusalKind::NotMaster | RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
                RefusalKind::BadVersion | RefusalKind::Unknown => StatusCode::BAD_GATEWAY,
            },
            ClientError::Socket { .. } | ClientError::Closed => StatusCode::SERVICE_UNAVAILABLE,
            ClientError::Timeout(_) => StatusCode::GATEWAY_TIMEOUT,
            ClientError::TooLong | ClientError::Abandoned => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, error)
    }
}
