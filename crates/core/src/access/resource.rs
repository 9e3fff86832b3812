//! Grants as Nacos writes them: a resource such as `dev:DEFAULT_GROUP:config/pay*`, and `r`, `w` or `rw`.

use super::grant::{Grant, GrantError, Namespaces, Right, Scope};
use super::pattern::Patterns;
use crate::configs::DEFAULT_NAMESPACE;

impl Grant {
    /// The grant that a Nacos permission stands for.
    pub fn from_nacos(resource: &str, action: &str) -> Result<Self, GrantError> {
        let rights = match action {
            "r" => "read",
            "w" => "write",
            "rw" => "read,write",
            _ => return Err(GrantError(format!("`{action}` is not an action: use r, w or rw"))),
        };
        let scope = scope_text(resource).ok_or_else(|| {
            GrantError(format!("`{resource}` is not namespace:group: followed by *, config/NAME or naming/NAME"))
        })?;
        format!("{rights} {scope}").parse()
    }

    /// The Nacos permissions that say the same of namespaces. Grants on applications have none.
    pub fn to_nacos(&self) -> Vec<(String, &'static str)> {
        let action = match (self.gives(Right::Read), self.gives(Right::Write)) {
            (true, true) => "rw",
            (true, false) => "r",
            (false, true) => "w",
            (false, false) => return Vec::new(),
        };
        let resources = match &self.scope {
            Scope::Everything => vec!["*:*:*".to_owned()],
            Scope::Applications(_) => Vec::new(),
            Scope::Namespaces(scope) => resources(scope),
        };
        resources.into_iter().map(|resource| (resource, action)).collect()
    }
}

fn scope_text(resource: &str) -> Option<String> {
    // In a grant's text these would start another name or term.
    if resource.contains(|c: char| c == ',' || c.is_whitespace()) {
        return None;
    }
    let (namespace, rest) = resource.split_once(':')?;
    let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
    let (group, target) = None
        .or_else(|| rest.split_once(":config/").map(|(group, id)| (group, format!("data={id}"))))
        .or_else(|| rest.split_once(":naming/").map(|(group, name)| (group, format!("service={name}"))))
        .or_else(|| rest.strip_suffix(":*").map(|group| (group, String::new())))?;
    Some(format!("namespace={namespace} group={group} {target}"))
}

fn resources(scope: &Namespaces) -> Vec<String> {
    let mut targets: Vec<String> = [("config", &scope.data_ids), ("naming", &scope.services)]
        .into_iter()
        .flat_map(|(kind, names)| names.iter().flat_map(Patterns::iter).map(move |name| format!("{kind}/{name}")))
        .collect();
    if targets.is_empty() {
        targets.push("*".into());
    }
    let mut resources = Vec::new();
    for namespace in scope.names.iter() {
        for group in scope.groups.iter() {
            resources.extend(targets.iter().map(|target| format!("{namespace}:{group}:{target}")));
        }
    }
    resources
}
