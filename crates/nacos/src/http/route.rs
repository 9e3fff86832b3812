//! Which handler answers a path and a method.

use super::call::Call;
use super::reply::{Answer, Api};
use super::{configs, history, namespaces, naming, poll, read, search, transfer, users};
use crate::failure::Kind;

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// Needs no credentials.
    Open(Open),
    Guarded(Resource),
}

#[derive(Clone, Copy)]
pub(super) enum Open {
    Login,
    FirstAdministrator,
    /// A liveness probe, with the body that it expects.
    Alive(&'static str),
    /// The same, but it fails once the server is stopping.
    Ready(&'static str),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    /// What a client gets, and in v1 and v2 also where it publishes.
    Content,
    Detail,
    Catalog,
    Metadata,
    Beta,
    Search,
    Batch,
    Export,
    Import,
    Clone,
    Listeners,
    Listens,
    History,
    HistoryList,
    HistoryChange,
    HistoryPrevious,
    HistoryConfigs,
    Namespace,
    NamespaceList,
    NamespaceCheck,
    Directory(users::Table, users::Listing),
    Naming(naming::Resource),
}

const UP: &str = r#"{"status":"UP"}"#;
const OK: &str = r#"{"code":0,"message":"success","data":"ok"}"#;

impl Route {
    pub(super) fn of(path: &str) -> (Api, Self) {
        // Nacos can also run without its context path.
        let path = path.strip_prefix("/nacos").unwrap_or(path);
        let api = match path.get(..4) {
            Some("/v2/") => Api::V2,
            Some("/v3/") => Api::V3,
            _ => Api::V1,
        };
        (api, Resource::of(path).map_or_else(|| Self::Open(Open::of(path)), Self::Guarded))
    }
}

impl Open {
    fn of(path: &str) -> Self {
        match path {
            "/v1/auth/login" | "/v1/auth/users/login" | "/v3/auth/user/login" => Self::Login,
            "/v1/auth/admin" | "/v1/auth/users/admin" | "/v3/auth/user/admin" => Self::FirstAdministrator,
            "" | "/" | "/index.html" | "/v1/console/health/liveness" => Self::Alive("OK"),
            "/v2/console/health/liveness" | "/v3/admin/core/state/liveness" => Self::Alive(OK),
            "/v1/console/health/readiness" => Self::Ready("OK"),
            "/v2/console/health/readiness" | "/v3/admin/core/state/readiness" => Self::Ready(OK),
            "/v1/cs/health" => Self::Ready("UP"),
            "/v1/ns/operator/metrics" | "/actuator/health" => Self::Ready(UP),
            _ => Self::Unknown,
        }
    }
}

impl Resource {
    fn of(path: &str) -> Option<Self> {
        use users::{Listing, Table};
        Some(match path {
            "/v1/cs/configs" | "/v2/cs/config" | "/v3/client/cs/config" => Self::Content,
            "/v3/admin/cs/config" => Self::Detail,
            "/v1/cs/configs/catalog" => Self::Catalog,
            "/v3/admin/cs/config/metadata" => Self::Metadata,
            "/v3/admin/cs/config/beta" => Self::Beta,
            "/v2/cs/config/searchDetail" | "/v3/admin/cs/config/list" => Self::Search,
            "/v3/admin/cs/config/batch" => Self::Batch,
            "/v3/admin/cs/config/export" => Self::Export,
            "/v3/admin/cs/config/import" => Self::Import,
            "/v3/admin/cs/config/clone" => Self::Clone,
            "/v1/cs/configs/listener" | "/v3/admin/cs/config/listener" => Self::Listeners,
            "/v1/cs/listener" | "/v3/admin/cs/listener" => Self::Listens,
            "/v1/cs/history" | "/v2/cs/history" | "/v3/admin/cs/history" => Self::History,
            "/v2/cs/history/list" | "/v3/admin/cs/history/list" => Self::HistoryList,
            "/v2/cs/history/detail" => Self::HistoryChange,
            "/v1/cs/history/previous" | "/v2/cs/history/previous" | "/v3/admin/cs/history/previous" => {
                Self::HistoryPrevious
            }
            "/v1/cs/history/configs" | "/v2/cs/history/configs" | "/v3/admin/cs/history/configs" => {
                Self::HistoryConfigs
            }
            "/v1/console/namespaces" | "/v2/console/namespace" | "/v3/admin/core/namespace" => Self::Namespace,
            "/v2/console/namespace/list" | "/v3/admin/core/namespace/list" => Self::NamespaceList,
            "/v3/admin/core/namespace/check" => Self::NamespaceCheck,
            "/v1/auth/users" | "/v3/auth/user" | "/v3/auth/user/list" => Self::Directory(Table::Users, Listing::Rows),
            "/v1/auth/roles" | "/v3/auth/role" | "/v3/auth/role/list" => Self::Directory(Table::Roles, Listing::Rows),
            "/v1/auth/permissions" | "/v3/auth/permission" | "/v3/auth/permission/list" => {
                Self::Directory(Table::Permissions, Listing::Rows)
            }
            "/v1/auth/users/search" | "/v3/auth/user/search" => Self::Directory(Table::Users, Listing::Names),
            "/v1/auth/roles/search" | "/v3/auth/role/search" => Self::Directory(Table::Roles, Listing::Names),
            _ => Self::Naming(naming::Resource::of(path)?),
        })
    }

    /// What v2 and v3 give a path of its own, v1 selects by a parameter.
    fn selected(self, call: &Call<'_>) -> Self {
        if call.api != Api::V1 {
            return self;
        }
        let select = |field| match (self, field) {
            (Self::Content, ("show", "all")) => Some(Self::Detail),
            (Self::Content, ("beta", "true")) => Some(Self::Beta),
            (Self::Content, ("search", "accurate" | "blur")) => Some(Self::Search),
            (Self::Content, ("delType", "ids")) => Some(Self::Batch),
            (Self::Content, ("export" | "exportV2", "true")) => Some(Self::Export),
            (Self::Content, ("import", "true")) => Some(Self::Import),
            (Self::Content, ("clone", "true")) => Some(Self::Clone),
            (Self::History, ("search", "accurate")) => Some(Self::HistoryList),
            (Self::Namespace, ("checkNamespaceIdExist", "true")) => Some(Self::NamespaceCheck),
            _ => None,
        };
        let lists = self == Self::Namespace && call.method() == "GET" && call.form.get("show") != Some("all");
        call.form.fields().find_map(select).unwrap_or(if lists { Self::NamespaceList } else { self })
    }
}

pub(super) async fn dispatch(resource: Resource, call: &Call<'_>) -> Answer {
    match resource.selected(call) {
        Resource::Content if call.method() == "GET" => read::content(call),
        Resource::Naming(resource) => naming::answer(resource, call).await,
        // Boxed, so that the future of a read stays small.
        resource => Box::pin(manage(resource, call)).await,
    }
}

async fn manage(resource: Resource, call: &Call<'_>) -> Answer {
    use Resource::*;
    let is_writable = resource == Detail || resource == Content && call.api != Api::V3;
    match (resource, call.method()) {
        (_, "POST") if is_writable => configs::publish(call).await,
        (_, "DELETE") if is_writable => configs::remove(call).await,
        (Detail, "GET") => configs::detail(call),
        (Catalog, "GET") => configs::catalog(call),
        (Metadata, "PUT") => configs::describe(call).await,
        (Beta, "GET") => configs::beta(call),
        (Beta, "DELETE") => configs::stop_beta(call).await,
        (Batch, "DELETE") => configs::remove_by_ids(call).await,
        (Search, "GET") => search::page(call),
        (Export, "GET") => transfer::export(call).await,
        (Import, "POST") => transfer::import(call).await,
        (Clone, "POST") => transfer::clone(call).await,
        (Listeners, "POST") if call.api == Api::V1 => poll::answer(call).await,
        (Listeners, "GET") => poll::listeners(call),
        (Listens, "GET") => poll::listens(call),
        (History, "GET") => history::entry(call).await,
        (HistoryList, "GET") => history::list(call).await,
        (HistoryChange, "GET") => history::change(call).await,
        (HistoryPrevious, "GET") => history::previous(call).await,
        (HistoryConfigs, "GET") => search::namespace(call),
        (Namespace, "GET") => namespaces::show(call),
        (Namespace, "POST") => namespaces::create(call).await,
        (Namespace, "PUT") => namespaces::rename(call).await,
        (Namespace, "DELETE") => namespaces::delete(call).await,
        (NamespaceList, "GET") => Ok(namespaces::list(call)),
        (NamespaceCheck, "GET") => namespaces::check(call),
        (Directory(table, listing), _) => users::answer(call, table, listing).await,
        (_, method) => Err(Kind::WrongMethod.because(format_args!("this route does not take {method}"))),
    }
}
