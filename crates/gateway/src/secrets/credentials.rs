//! The credentials file, and the check of an `Authorization` header against it.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use weft_text::counted;

use crate::rate::RateLimiter;

pub(crate) struct Credentials(Vec<Account>);

pub(crate) struct Account {
    holder: Holder,
    /// Digests have one length, so a comparison does not show the secret's.
    digest: [u8; 32],
    pub requests: Mutex<RateLimiter>,
}

enum Holder {
    User(String),
    Token { line: usize },
}

impl Credentials {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut accounts = Vec::new();
        for (number, line) in (1..).zip(weft_text::lines(text).map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                accounts.push(Account::parse(line, number).map_err(|cause| format!("line {number}: {cause}"))?);
            }
        }
        if accounts.is_empty() {
            return Err("it has no credential; put a user:password or a token on each line".into());
        }
        Ok(Self(accounts))
    }

    /// After `Basic`, clients send `user:password` in Base64, or a token as it is.
    pub(crate) fn find(&self, authorization: &str) -> Option<&Account> {
        let (_, value) = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"))?;
        let value = value.trim();
        let token = Sha256::digest(value);
        let password = Sha256::digest(BASE64_STANDARD.decode(value).unwrap_or_default());
        self.0.iter().find(|account| {
            let offered = if account.is_token() { &token } else { &password };
            account.digest.ct_eq(offered).into()
        })
    }
}

impl Account {
    fn parse(line: &str, number: usize) -> Result<Self, &'static str> {
        if line.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Err("it is not text; save the file as UTF-8");
        }
        let (holder, secret) = match line.split_once(':').map(|(user, password)| (user.trim(), password.trim())) {
            Some((_, "")) => return Err("the password is empty"),
            Some(("", _)) => return Err("the user is empty"),
            Some((user, _)) if user.contains(char::is_whitespace) => {
                return Err("a user's name is one word, and a comment starts with #");
            }
            Some((user, password)) => (Holder::User(user.into()), format!("{user}:{password}")),
            None if line.bytes().all(|byte| byte.is_ascii_graphic()) => (Holder::Token { line: number }, line.into()),
            None => return Err("it is neither user:password nor a token, which is one word of ASCII"),
        };
        Ok(Self { holder, digest: Sha256::digest(secret).into(), requests: Mutex::default() })
    }

    fn is_token(&self) -> bool {
        matches!(self.holder, Holder::Token { .. })
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.holder {
            Holder::User(name) => write!(f, "user {name}"),
            Holder::Token { line } => write!(f, "token of line {line}"),
        }
    }
}

impl fmt::Display for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tokens = self.0.iter().filter(|account| account.is_token()).count();
        write!(f, "{} and {}", counted(self.0.len() - tokens, "password"), counted(tokens, "token"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basic(pair: &str) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    }

    #[test]
    fn only_a_whole_credential_in_its_own_form_is_accepted() {
        let credentials = Credentials::parse("# old:secret\n\n  k8s:a:b #c \t\r\nbare : pâss\nt0k#en==").unwrap();
        let holder = |header: &str| credentials.find(header).map(ToString::to_string);
        assert_eq!(holder(&basic("k8s:a:b #c")).unwrap(), "user k8s");
        assert_eq!(holder(&basic("bare:pâss")).unwrap(), "user bare");
        assert_eq!(holder("basic  t0k#en==").unwrap(), "token of line 5");
        for pair in ["k8s:a:b", "k8s:", "bare:a:b #c", "# old:secret", "old:secret", "t0k#en==", ":", ""] {
            assert_eq!(holder(&basic(pair)), None, "{pair}");
        }
        for header in ["", "Basic", "Basic t0k", "Basic k8s:a:b #c", "Digest t0k#en==", "t0k#en=="] {
            assert_eq!(holder(header), None, "{header}");
        }
    }

    #[test]
    fn a_bad_line_is_named_and_not_quoted() {
        for line in ["secret:", "secret: ", ":secret", "user secret", "// user: secret", "secreté", "u\0:\0secret"] {
            let error = Credentials::parse(&format!("a:b\n{line}")).err().unwrap();
            assert!(error.starts_with("line 2: ") && !error.contains("secret"), "{error}");
        }
    }
}
