//! The headers that a request carries for a secret manager.

use std::sync::Arc;

use confluo_sources::Pass;
use http::HeaderMap;

use crate::Spring;

impl Spring {
    /// `None` unless the back end has a use for them, so that they cannot multiply cached answers.
    pub(crate) fn pass(&self, headers: &HeaderMap) -> Option<Arc<Pass>> {
        let text = |name| Some(headers.get(name)?.to_str().ok()?.trim().to_owned()).filter(|text| !text.is_empty());
        let pass =
            || Pass { token: text("x-config-token"), project: text("x-project-id"), prefix: text("x-secret-prefix") };
        self.views.takes_passes().then(pass).filter(|pass| *pass != Pass::default()).map(Arc::new)
    }
}
