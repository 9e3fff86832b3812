//! Routes that describe themselves. The document follows from the types that each handler takes and gives, so a route
//! cannot be added without appearing in it.

mod handler;
pub(crate) mod shapes;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub(crate) use self::handler::{Created, Done, Download, Input, Shaped, Upload};
use self::handler::{Described, Operation};
use crate::Parts;
use crate::wire::Failure;

/// Where the API is.
pub(crate) const BASE: &str = "/api/v1";

#[derive(Default)]
pub(crate) struct Routes {
    router: Router<Arc<Parts>>,
    entries: Vec<Entry>,
}

struct Entry {
    method: Method,
    path: &'static str,
    summary: &'static str,
    describe: fn(&mut Operation<'_>),
}

impl Routes {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Adds a route, which is given as `METHOD /path`.
    pub(crate) fn add<H, T, A>(mut self, route: &'static str, summary: &'static str, handler: H) -> Self
    where
        H: Handler<T, Arc<Parts>> + Described<A>,
        T: 'static,
    {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let method: Method = method.parse().expect("a route starts with a method");
        let filter = MethodFilter::try_from(method.clone()).expect("the method is a usual one");
        self.router = self.router.route(&format!("{BASE}{path}"), on(filter, handler));
        self.entries.push(Entry { method, path, summary, describe: H::describe });
        self
    }

    /// Lets the routes so far take bodies of up to [`crate::MAX_UPLOAD`].
    pub(crate) fn with_large_bodies(self) -> Self {
        Self { router: self.router.layer(DefaultBodyLimit::max(crate::MAX_UPLOAD)), ..self }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.entries.extend(other.entries);
        Self { router: self.router.merge(other.router), ..self }
    }

    pub(crate) fn into_router(self) -> Router<Arc<Parts>> {
        self.router
    }
}

/// The OpenAPI document of the routes that need credentials and of those that do not.
pub(crate) fn document(guarded: &Routes, open: &Routes) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), Map::new());
    let failure = json!({
        "description": "Every error has this shape.",
        "content": { "application/json": { "schema": schemas.subschema_for::<Failure>() } },
    });
    for (routes, is_open) in [(guarded, false), (open, true)] {
        for Entry { method, path, summary, describe } in &routes.entries {
            let words = path.split(['/', '-', '{', '}']).filter(|word| !word.is_empty());
            let (method, words) = (method.as_str().to_lowercase(), Vec::from_iter(words));
            let error = json!({ "$ref": "#/components/responses/Failure" });
            let mut value = json!({
                "operationId": format!("{method}_{}", words.join("_")),
                "summary": summary,
                "tags": [words[0]],
                "parameters": [],
                "responses": { "4XX": error, "5XX": error },
            });
            if is_open {
                value["security"] = json!([]);
            }
            describe(&mut Operation { path, value: &mut value, schemas: &mut schemas });
            paths.entry(*path).or_insert_with(|| json!({}))[method] = value;
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Confluo", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": BASE }],
        "security": [{ "password": [] }, { "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "password": { "type": "http", "scheme": "basic" },
                "token": { "type": "http", "scheme": "bearer" },
            },
            "responses": { "Failure": failure },
            "schemas": schemas.take_definitions(true),
        },
    })
}
