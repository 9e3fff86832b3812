//! A request whose caller is known, and the parameters that most routes share.

use std::fmt::Write;
use std::net::IpAddr;

use ::http::HeaderName;
use ::http::request::Parts;
use compact_str::CompactString;
use confluo_core::access::{Caller, Right};
use confluo_core::audit::Actor;
use confluo_core::configs::{DEFAULT_NAMESPACE, Edit, Key};
use serde_json::{Value, json};

use super::form::{Form, number};
use super::reply::Api;
use crate::Shared;
use crate::failure::{Failure, Kind};
use crate::write::authorize;

pub(super) static ACCESS_TOKEN: HeaderName = HeaderName::from_static("accesstoken");
pub(super) static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
static TAG: HeaderName = HeaderName::from_static("vipserver-tag");
static APPLICATION: HeaderName = HeaderName::from_static("client-appname");
const DEFAULT_PAGE_SIZE: usize = 100;

pub(super) struct Call<'a> {
    pub(super) shared: &'a Shared,
    pub(super) api: Api,
    pub(super) head: &'a Parts,
    pub(super) form: Form<'a>,
    pub(super) caller: Caller,
    /// The peer, or the client that a trusted proxy names.
    pub(super) address: IpAddr,
}

/// A header's value, unless it is empty or not text.
pub(super) fn header(head: &Parts, name: impl ::http::header::AsHeaderName) -> Option<&str> {
    head.headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).filter(|value| !value.is_empty())
}

impl Call<'_> {
    pub(super) fn method(&self) -> &str {
        match self.head.method.as_str() {
            "HEAD" => "GET",
            method => method,
        }
    }

    pub(super) fn actor(&self) -> Actor {
        self.caller.at(self.address)
    }

    /// Commits edits that have been authorised, if there are any.
    pub(super) async fn write(&self, edits: Vec<Edit>) -> Result<(), Failure> {
        if !edits.is_empty() {
            self.shared.configs.write(edits, &self.actor()).await?;
        }
        Ok(())
    }

    pub(super) fn namespace(&self) -> &str {
        let named = match self.api {
            Api::V1 => self.form.given("tenant"),
            Api::V2 if self.method() == "GET" => self.form.given("namespaceId").or_else(|| self.form.given("tenant")),
            Api::V2 | Api::V3 => self.form.given("namespaceId"),
        };
        named.unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The name of the parameter, and of the JSON field, that holds a group.
    pub(super) fn group_name(&self) -> &'static str {
        if self.api == Api::V3 { "groupName" } else { "group" }
    }

    /// The configuration that the parameters name, if the caller has `right` to it.
    pub(super) fn key(&self, right: Right) -> Result<Key, Failure> {
        let data_id = self.form.required("dataId")?;
        let key = Key::new(self.namespace(), self.form.required(self.group_name())?, data_id)?;
        authorize(&self.caller, right, &key)?;
        Ok(key)
    }

    pub(super) fn require_administrator(&self) -> Result<(), Failure> {
        self.require(self.caller.is_administrator(), "is not an administrator")
    }

    /// Without this, a caller with no rights there would take a namespace for empty.
    pub(super) fn require_namespace(&self, namespace: &str) -> Result<(), Failure> {
        self.require(self.caller.sees_namespace(namespace), "has no rights in this namespace")
    }

    fn require(&self, is_allowed: bool, otherwise: &str) -> Result<(), Failure> {
        is_allowed
            .then_some(())
            .ok_or_else(|| Kind::Denied.because(format_args!("user {} {otherwise}", self.caller.name())))
    }

    /// The address that a beta release is matched against. As over gRPC it is the client's own word, which is safe
    /// because it only chooses among versions that the caller may read. It is never used as an identity.
    pub(super) fn claimed_address(&self) -> CompactString {
        let claim = header(self.head, &FORWARDED_FOR).or_else(|| header(self.head, &REAL_IP));
        let claim = claim.and_then(|list| list.split(',').next()?.trim().parse().ok());
        let mut text = CompactString::default();
        let _ = write!(text, "{}", claim.unwrap_or(self.address));
        text
    }

    /// With its address, this is who a polling client is in the fleet.
    pub(super) fn application(&self) -> &str {
        header(self.head, &APPLICATION).unwrap_or(confluo_core::fleet::NAMELESS)
    }

    pub(super) fn tag(&self) -> Option<&str> {
        self.form.given("tag").or_else(|| header(self.head, &TAG))
    }

    pub(super) fn paging(&self, max_size: usize) -> Result<Paging, Failure> {
        let read = |name, default| match self.form.given(name) {
            Some(text) => number(name, text).map(std::num::NonZeroUsize::get),
            None => Ok(default),
        };
        Ok(Paging { number: read("pageNo", 1)?, size: read("pageSize", DEFAULT_PAGE_SIZE)?.min(max_size) })
    }
}

/// Which page of a list is wanted.
#[derive(Clone, Copy)]
pub(super) struct Paging {
    number: usize,
    pub(super) size: usize,
}

impl Paging {
    pub(super) fn skip(self) -> usize {
        (self.number - 1).saturating_mul(self.size)
    }

    pub(super) fn page(self, total: usize, items: impl Iterator<Item = Value>) -> Value {
        let mut page =
            json!({ "totalCount": total, "pageNumber": self.number, "pagesAvailable": total.div_ceil(self.size) });
        page["pageItems"] = items.collect();
        page
    }
}
