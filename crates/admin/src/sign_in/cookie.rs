//! The two cookies. Scripts can read neither.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, header};

pub(crate) struct Cookie {
    name: &'static str,
    same_site: &'static str,
}

pub(crate) const SESSION: Cookie = Cookie { name: "confluo-session", same_site: "Strict" };
/// Ties a provider's answer to the browser that asked. It has to come along when the provider sends the browser back.
pub(super) const ATTEMPT: Cookie = Cookie { name: "confluo-sign-in", same_site: "Lax" };

impl Cookie {
    pub(crate) fn get<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        // Another application on the same host may have set cookies that are not text.
        let pairs = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(self.name)?.strip_prefix('=')).next()
    }

    pub(super) fn set(&self, value: &str, lifetime: Duration, is_secure: bool) -> HeaderMap {
        let (Self { name, same_site }, secure) = (self, if is_secure { "; Secure" } else { "" });
        let line =
            format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite={same_site}{secure}", lifetime.as_secs());
        HeaderValue::try_from(line).into_iter().map(|line| (header::SET_COOKIE, line)).collect()
    }

    pub(super) fn clear(&self) -> HeaderMap {
        self.set("", Duration::ZERO, false)
    }
}
