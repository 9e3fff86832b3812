//! Requests to a running Nacos, by the v3 routes if it has them and else by the v1 routes.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use reqwest::blocking::RequestBuilder;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cli::client::{cause_of, http_client, join, parse_url, unreachable};
use crate::cli::error::{Cause, CliError};

const PAGE_SIZE: usize = 200;
pub(super) const NAMESPACES: Route = Route { v1: "v1/console/namespaces", v3: "v3/admin/core/namespace/list" };

/// One request, in both generations of the API.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub(super) v1: &'static str,
    pub(super) v3: &'static str,
}

pub(super) struct Remote {
    http: reqwest::blocking::Client,
    base: Url,
    token: Option<String>,
    pub(super) is_v3: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    total_count: usize,
    page_items: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Login {
    access_token: String,
}

impl Remote {
    pub(super) fn connect(url: &str, user: Option<&str>, ca_file: Option<&Path>) -> Result<Self, CliError> {
        let url = parse_url(url)?;
        let base = if url.path() == "/" { join(&url, ["nacos"]) } else { url };
        let mut remote = Self { http: http_client(&base, ca_file)?, base, token: None, is_v3: true };
        if let Some(user) = user {
            remote.token = Some(remote.login(user)?);
        }
        remote.is_v3 = remote.get::<Value>(NAMESPACES, &[])?.is_some();
        Ok(remote)
    }

    fn login(&self, user: &str) -> Result<String, CliError> {
        let password =
            env::var("NACOS_PASSWORD").map_err(|_| CliError::new(format_args!("set NACOS_PASSWORD for {user}")))?;
        for path in ["v3/auth/user/login", "v1/auth/users/login"] {
            let request = self.http.post(self.url(path)).form(&[("username", user), ("password", &password)]);
            if let Some(Login { access_token }) = self.send(path, request)? {
                return Ok(access_token);
            }
        }
        Err(self.lacks("login route"))
    }

    /// `None` if there is no such thing, or no such route.
    pub(super) fn get<T: DeserializeOwned>(&self, route: Route, query: &[(&str, &str)]) -> Result<Option<T>, CliError> {
        let path = if self.is_v3 { route.v3 } else { route.v1 };
        let request = self.http.get(self.url(path)).query(query);
        self.send(path, self.token.iter().fold(request, RequestBuilder::bearer_auth))
    }

    /// Every item of a paged list, or `None` if there is no such route.
    pub(super) fn list<T: DeserializeOwned + Ord>(
        &self,
        route: Route,
        query: &[(&str, &str)],
    ) -> Result<Option<BTreeSet<T>>, CliError> {
        let mut items = BTreeSet::new();
        for number in 1.. {
            let (page_number, size) = (number.to_string(), PAGE_SIZE.to_string());
            let paging = [("search", "accurate"), ("pageNo", &page_number), ("pageSize", &size)];
            let Some(page) = self.get::<Page<T>>(route, &[query, &paging].concat())? else { return Ok(None) };
            let before = items.len();
            items.extend(page.page_items);
            if items.len() >= page.total_count {
                break;
            }
            // A write between two pages shifts them, and something would be left behind unseen.
            if items.len() == before {
                let message = format!("Nacos counts {} items in a list but gave {before}", page.total_count);
                return Err(CliError::because(Cause::Unavailable, message).hint("Try again while nobody writes to it."));
            }
        }
        Ok(Some(items))
    }

    pub(super) fn lacks(&self, what: &str) -> CliError {
        CliError::because(Cause::Unavailable, format_args!("{} has no {what} of Nacos", self.base))
            .hint("Give the server's port, 8848 by default, and its context path if that is not /nacos.")
    }

    fn url(&self, path: &str) -> Url {
        join(&self.base, path.split('/'))
    }

    fn send<T: DeserializeOwned>(&self, path: &str, request: RequestBuilder) -> Result<Option<T>, CliError> {
        let failed = |cause, what: String| CliError::because(cause, format_args!("Nacos answered {path} with {what}"));
        let response = request.send().map_err(|error| unreachable(&self.base, &error))?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED => return Ok(None),
            status if status.is_success() => {}
            status => {
                let error = failed(cause_of(status), format!("status {status}"));
                return Err(error.hint("Are --nacos-user and NACOS_PASSWORD those of its administrator?"));
            }
        }
        let body = response.bytes().map_err(|error| unreachable(&self.base, &error))?;
        if body.is_empty() {
            return Ok(None);
        }
        let mut answer: Value = serde_json::from_slice(&body)
            .map_err(|_| failed(Cause::Unavailable, "something other than JSON".into()))?;
        // Some routes wrap their answer, and report a failure there with status 200.
        let data = match answer.get("code").and_then(Value::as_i64) {
            None => answer,
            Some(0 | 200) => answer["data"].take(),
            Some(code) => return Err(failed(Cause::Unavailable, format!("error code {code}"))),
        };
        serde_json::from_value(data).map_err(|_| failed(Cause::Unavailable, "JSON of an unknown shape".into()))
    }
}
