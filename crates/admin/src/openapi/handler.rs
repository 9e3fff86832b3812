//! What each kind of argument and result adds to the description of its route.

use std::marker::PhantomData;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use crate::State;
use crate::error::ApiError;
use crate::extract::{Administrator, Body, Paging, Path, Query, User};

/// One route's entry in the document.
pub(crate) struct Operation<'a> {
    pub(super) path: &'static str,
    pub(super) value: &'a mut Value,
    pub(super) schemas: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    fn parameter(&mut self, name: &str, place: &str, required: bool, schema: &Value) {
        // An absent parameter is left out, and never written as `null`.
        let mut schema = schema["anyOf"].get(0).unwrap_or(schema).clone();
        if let Some(kind) = schema["type"].get(0).cloned() {
            schema["type"] = kind;
        }
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        if let Some(all) = self.value["parameters"].as_array_mut() {
            all.push(json!({ "name": name, "in": place, "required": required, "schema": schema }));
        }
    }

    fn json<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } })
    }

    fn answer(&mut self, status: StatusCode, content: Option<Value>) {
        let mut answer = json!({ "description": status.canonical_reason() });
        if let Some(content) = content {
            answer["content"] = content;
        }
        self.value["responses"][status.as_str()] = answer;
    }
}

/// An argument of a handler.
pub(crate) trait Input {
    fn describe(_: &mut Operation<'_>) {}
}

impl Input for State {}
impl Input for User {}
impl Input for HeaderMap {}

impl Input for Administrator {
    fn describe(operation: &mut Operation<'_>) {
        operation.value["description"] = "Takes the right `administer`.".into();
    }
}

impl Input for Paging {
    fn describe(operation: &mut Operation<'_>) {
        Query::<Self>::describe(operation);
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(operation: &mut Operation<'_>) {
        let whole = T::json_schema(operation.schemas).to_value();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let is_required = whole["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            operation.parameter(name, "query", is_required, schema);
        }
    }
}

impl<T: JsonSchema> Input for Path<T> {
    fn describe(operation: &mut Operation<'_>) {
        let whole = T::json_schema(operation.schemas).to_value();
        let names = operation.path.split('/').filter_map(|step| step.strip_prefix('{')?.strip_suffix('}'));
        for (index, name) in names.enumerate() {
            operation.parameter(name, "path", true, whole["prefixItems"].get(index).unwrap_or(&whole));
        }
    }
}

impl<T: JsonSchema> Input for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.value["requestBody"] = json!({ "required": true, "content": operation.json::<T>() });
    }
}

/// A body that is a file.
pub(crate) struct Upload(pub(crate) Bytes);

impl<S: Send + Sync> FromRequest<S> for Upload {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state).await;
        bytes.map(Self).map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
    }
}

impl Input for Upload {
    fn describe(operation: &mut Operation<'_>) {
        let content = json!({ "application/octet-stream": { "schema": { "type": "string", "format": "binary" } } });
        operation.value["requestBody"] = json!({ "required": true, "content": content });
    }
}

/// The result of a handler.
pub(crate) trait Output {
    fn describe(operation: &mut Operation<'_>);
}

impl<T: Output> Output for Result<T, ApiError> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

impl<T: Output> Output for (HeaderMap, T) {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        let content = operation.json::<T>();
        operation.answer(StatusCode::OK, Some(content));
    }
}

/// JSON of a type of the core, which `S` of [`super::shapes`] describes.
pub(crate) struct Shaped<T, S>(T, PhantomData<fn() -> S>);

impl<T, S> Shaped<T, S> {
    pub(crate) fn new(value: T) -> Self {
        Self(value, PhantomData)
    }
}

impl<T: Serialize, S> IntoResponse for Shaped<T, S> {
    fn into_response(self) -> Response {
        Json(self.0).into_response()
    }
}

impl<T, S: JsonSchema> Output for Shaped<T, S> {
    fn describe(operation: &mut Operation<'_>) {
        Json::<S>::describe(operation);
    }
}

/// 201, with what was made.
pub(crate) struct Created<T>(pub(crate) T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Output for Created<T> {
    fn describe(operation: &mut Operation<'_>) {
        let content = operation.json::<T>();
        operation.answer(StatusCode::CREATED, Some(content));
    }
}

/// 204.
pub(crate) struct Done;

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

impl Output for Done {
    fn describe(operation: &mut Operation<'_>) {
        operation.answer(StatusCode::NO_CONTENT, None);
    }
}

/// A file of a known length, which tells a client if it was cut short.
pub(crate) struct Download<const IS_ZIP: bool>(pub(crate) u64, pub(crate) axum::body::Body);

impl<const IS_ZIP: bool> Download<IS_ZIP> {
    const TYPE: &str = if IS_ZIP { "application/zip" } else { "application/octet-stream" };
}

impl<const IS_ZIP: bool> IntoResponse for Download<IS_ZIP> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, Self::TYPE.to_owned()), (header::CONTENT_LENGTH, self.0.to_string())], self.1)
            .into_response()
    }
}

impl<const IS_ZIP: bool> Output for Download<IS_ZIP> {
    fn describe(operation: &mut Operation<'_>) {
        operation.answer(StatusCode::OK, Some(json!({ Self::TYPE: {} })));
    }
}

/// A handler whose arguments are `A`.
pub(crate) trait Described<A> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! described {
    ($($argument:ident)*) => {
        impl<F, R, $($argument: Input),*> Described<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future<Output: Output>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                <R::Output as Output>::describe(operation);
            }
        }
    };
}

described!(A);
described!(A B);
described!(A B C);
described!(A B C D);
described!(A B C D E);
