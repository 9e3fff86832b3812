//! Rollouts and rollback. To steer an application takes the right to write its own file.

use axum::Json;
use axum::http::StatusCode;
use confluo_core::access::Right;
use confluo_core::configs::{DEFAULT_GROUP, DEFAULT_NAMESPACE, Key};
use confluo_core::rollout::{Line, RolloutError, Target};
use confluo_sources::Coordinates;

use crate::error::ApiError;
use crate::extract::{Body, Query, User, Window};
use crate::openapi::{Shaped, shapes};
use crate::wire::{Progress, Rollback, RolledBack, RolloutDetail, RolloutFilter, Steer, Unit};
use crate::{MAX_PAGE, Parts, Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /rollouts", "List what has a policy or a blocked version", list)
        .add("GET /rollout", "Show one rollout with its instances", show)
        .add("POST /rollout", "Promote, pause, resume or abort a rollout", steer)
        .add("POST /rollback", "Return to an earlier version", roll_back)
}

/// The lines that `filter` finds, of those that the user may read.
pub(crate) fn found(user: &User, parts: &Parts, RolloutFilter { name, label }: &RolloutFilter) -> Vec<Progress> {
    let is_named = |unit: &Unit, name: &str| match unit {
        _ if unit.name() == name => true,
        Unit::Application { name: own, .. } => own.split(',').any(|own| own == name),
        Unit::Config { key } => {
            key.data_id().strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        }
    };
    let may_read = |unit: &Unit| match unit {
        Unit::Config { key } => user.may(Right::Read, key),
        Unit::Application { name, label, .. } => {
            let at = Coordinates::new(name.to_string(), "default", Some(label.to_string()));
            user.caller.may_ask(&at).is_ok()
        }
    };
    parts.rollouts.list(|Line { unit, .. }| {
        name.as_ref().is_none_or(|name| is_named(unit, name))
            && label.as_deref().is_none_or(|label| unit.label() == Some(label))
            && may_read(unit)
    })
}

/// A commit is taken in when someone reads it, and there may be no instance to do that.
async fn catch_up(parts: &Parts) {
    parts.views.review().await;
    parts.fleet.catch_up().await;
}

/// Of several that fit, the one that has something going on, or else the one that is named exactly.
async fn only(user: &User, parts: &Parts, filter: &RolloutFilter) -> Result<Progress, ApiError> {
    catch_up(parts).await;
    let (mut all, name) = (found(user, parts, filter), filter.name.as_deref().unwrap_or_default());
    let is_busy = |it: &Progress| it.line.is_busy();
    for is_better in [&is_busy as &dyn Fn(&Progress) -> bool, &|it| it.line.unit.name() == name] {
        if all.iter().any(is_better) {
            all.retain(is_better);
        }
    }
    if all.len() > 1 {
        let units = all.iter().take(10).map(|it| it.line.unit.to_string()).collect::<Vec<_>>().join(", ");
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            format_args!("give a label or a whole key, as several fit: {units}"),
        ));
    }
    all.pop().ok_or_else(|| ApiError::not_found(format_args!("rollout of {name}")))
}

fn authorize<'a>(user: &User, label: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), ApiError> {
    match names.find(|name| !user.caller.may(Right::Write, label, DEFAULT_GROUP, &format!("{name}.yml"))) {
        Some(name) => Err(ApiError::forbidden(format_args!("user {} may not write {name}.yml", user.caller.name()))),
        None => Ok(()),
    }
}

/// A [`RolloutFilter`] that has other parameters beside it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Among {
    name: Option<String>,
    label: Option<String>,
}

/// Those that are under way or blocked come first.
async fn list(
    user: User,
    parts: State,
    Query(Among { name, label }): Query<Among>,
    Query(window): Query<Window>,
) -> Shaped<Vec<Progress>, Vec<shapes::Rollout>> {
    catch_up(&parts).await;
    let mut all = found(&user, &parts, &RolloutFilter { name, label });
    all.sort_by_key(|it| !it.line.is_busy());
    Shaped::new(window.cut(all))
}

async fn show(user: User, parts: State, Query(filter): Query<RolloutFilter>) -> Result<Json<RolloutDetail>, ApiError> {
    let rollout = only(&user, &parts, &filter).await?;
    let mut instances = parts.rollouts.members(&rollout.line.unit);
    let is_canary = |key| rollout.line.run.as_ref().is_some_and(|run| run.cohort.contains(&key));
    instances.sort_by_cached_key(|it| (!is_canary(it.key.clone()), it.caught_up, it.key.clone()));
    instances.truncate(MAX_PAGE);
    Ok(Json(RolloutDetail { rollout, instances }))
}

async fn steer(
    user: User,
    parts: State,
    Body(steer): Body<Steer>,
) -> Result<Shaped<Progress, shapes::Rollout>, ApiError> {
    let before = only(&user, &parts, &RolloutFilter { name: Some(steer.name), label: steer.label }).await?;
    let unit = &before.line.unit;
    match unit {
        Unit::Application { label, name, .. } => authorize(&user, label, name.split(','))?,
        Unit::Config { key } => drop(user.key(Right::Write, key.namespace(), key.group(), key.data_id())?),
    }
    parts.rollouts.command(unit, steer.command, steer.version.as_deref(), &user.actor()).await?;
    // A line that decides nothing any more is not kept.
    let ended = || Progress {
        line: Line { stable: before.line.offered.clone(), run: None, blocked: None, ..before.line.clone() },
        waiting: None,
    };
    Ok(Shaped::new(parts.rollouts.list(|line| line.unit == *unit).pop().unwrap_or_else(ended)))
}

async fn roll_back(
    user: User,
    parts: State,
    Body(rollback): Body<Rollback>,
) -> Result<Shaped<RolledBack, shapes::RolledBack>, ApiError> {
    let Rollback { name, config, label, to, revert } = rollback;
    let target = if config {
        let key = Key::parse(&name)?;
        Target::Config(user.key(Right::Write, key.namespace(), key.group(), key.data_id())?)
    } else {
        // The default label of a repository is not known yet, so only a grant on every label will do.
        let is_stored = parts.views.is_stored();
        let scope = label.as_deref().unwrap_or(if is_stored { DEFAULT_NAMESPACE } else { "*" });
        // The files that are written back may be shared ones.
        authorize(&user, scope, name.split(',').chain((revert || is_stored).then_some("application")))?;
        // Or it would copy the files of a namespace that the user may not read.
        if is_stored && to.as_deref().and_then(|to| to.split_once('@')).is_some_and(|(other, _)| other != scope) {
            return Err(ApiError::invalid(format_args!("the version to go back to must be one of namespace {scope}")));
        }
        Target::Application(name, label)
    };
    Ok(Shaped::new(parts.rollouts.roll_back(target, to, revert, &user.actor()).await?))
}

impl From<RolloutError> for ApiError {
    fn from(error: RolloutError) -> Self {
        match error {
            RolloutError::Inapplicable(_) | RolloutError::Unwritten(_) => Self::new(StatusCode::CONFLICT, error),
            RolloutError::View(error) => error.into(),
            RolloutError::Config(error) => error.into(),
            RolloutError::Store(error) => error.into(),
        }
    }
}
