//! The HTTP API, called in process.

mod access;
mod bad_input;
mod configs;
mod history;
mod naming;
mod polls;
mod transfer;

use std::net::SocketAddr;

use ::http::{HeaderMap, Request};
use bytes::Bytes;
use confluo_core::access::Settings;
use confluo_nacos::Nacos;
use http_body_util::{BodyExt, Full};
use serde_json::Value;

use crate::support::{PEER, Server};

const ADMIN_PASSWORD: &str = "admin-sesame";
const FORM: &str = "application/x-www-form-urlencoded";
const V1: &str = "/v1/cs/configs";
const V3: &str = "/v3/admin/cs/config";
/// One configuration, in the parameters of every version.
const KEY: &str = "dataId=a.yml&group=G&groupName=G";

/// Somebody who calls a server.
#[derive(Clone)]
struct Web {
    nacos: Nacos,
    peer: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

/// A server with authentication on, and its administrator.
async fn start() -> (Server, Web) {
    start_with(Settings::default()).await
}

async fn start_with(access: Settings) -> (Server, Web) {
    let access = Settings { admin_password: Some(ADMIN_PASSWORD.into()), ..access };
    let server = Server::with(access, Default::default()).await;
    let admin = Web::of(&server).log_in("admin", ADMIN_PASSWORD).await;
    (server, admin)
}

impl Web {
    fn of(server: &Server) -> Self {
        Self { nacos: server.nacos.clone(), peer: PEER.into(), headers: Vec::new() }
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let mut web = self.clone();
        web.headers.push((name, value.to_owned()));
        web
    }

    fn anonymous(&self) -> Self {
        Self { headers: Vec::new(), ..self.clone() }
    }

    async fn log_in(&self, name: &str, password: &str) -> Self {
        let login = self.post("/v1/auth/login", &format!("username={name}&password={password}")).await.json();
        self.anonymous().with("authorization", &format!("Bearer {}", login["accessToken"].as_str().unwrap()))
    }

    /// A new user whose role, of the same name, has these permissions.
    async fn user(&self, name: &str, permissions: &[(&str, &str)]) -> Self {
        self.post("/v3/auth/user", &format!("username={name}&password=sesame")).await.json();
        self.post("/v3/auth/role", &format!("username={name}&role={name}")).await.json();
        for (resource, action) in permissions {
            self.post("/v3/auth/permission", &format!("role={name}&resource={resource}&action={action}")).await.json();
        }
        self.log_in(name, "sesame").await
    }

    async fn publish(&self, key: &str, content: &str) {
        assert_eq!(self.post(V1, &format!("{key}&content={content}")).await.text(), "true");
    }

    async fn read(&self, key: &str) -> Reply {
        self.get(&format!("{V1}?{key}")).await
    }

    async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, FORM, "").await
    }

    async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, FORM, "").await
    }

    async fn post(&self, path: &str, form: &str) -> Reply {
        self.send("POST", path, FORM, form.to_owned()).await
    }

    async fn send(&self, method: &str, path: &str, media: &str, body: impl Into<Bytes>) -> Reply {
        let request = Request::builder().method(method).uri(format!("/nacos{path}")).header("content-type", media);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.body(Full::new(body.into())).unwrap();
        let (head, body) = self.nacos.serve_http(request, self.peer).await.into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.collect().await.unwrap().to_bytes() }
    }
}

impl Reply {
    fn raw(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The body of a reply that must have status 200.
    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!(self.status, 200, "{}", self.raw());
        self.raw()
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, status: u16, cause: &str) {
        assert!(self.status == status && self.raw().contains(cause), "{} {}", self.status, self.raw());
    }
}

/// One field of each of a list's items.
fn column<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
