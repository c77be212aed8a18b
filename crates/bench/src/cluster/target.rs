//! Records the context and namespace of a run, because `kubectl`'s current context may change while
//! the run goes on.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::kubectl::Kubectl;
use crate::{Error, Result, files};

/// This file is in a run's folder for as long as the cluster holds any object of that run.
pub const TARGET_FILE: &str = "cluster.json";

/// The user's options for running on a Kubernetes cluster.
#[derive(Clone, Debug)]
pub struct KubernetesOptions {
    /// The context and the namespace default to `kubectl`'s current ones.
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// The image for the relay and the init containers. It must have BusyBox's programs.
    pub helper_image: String,
}

/// `cluster.json`: where a run's Jobs are. Both fields may be null when the driver itself runs in a
/// pod, which has no kubeconfig.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClusterTarget {
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl ClusterTarget {
    /// Returns the stored target of the run in `folder`, or for a new run the requested one. Fails
    /// if the request contradicts the stored target.
    pub fn of(folder: &Path, asked: &KubernetesOptions) -> Result<Self> {
        let asked = Self { context: asked.context.clone(), namespace: asked.namespace.clone() };
        if !folder.join(TARGET_FILE).exists() {
            return Ok(asked.pinned());
        }
        let held: Self = files::read_json(&folder.join(TARGET_FILE))?;
        for (flag, asked, held) in [
            ("context", asked.context, &held.context),
            ("namespace", asked.namespace, &held.namespace),
        ] {
            if asked.is_some() && asked != *held {
                let held = held.as_deref().unwrap_or("of its driver's pod");
                let hint = format!("Leave out --{flag}, or if that is gone, delete {TARGET_FILE}.");
                return Err(Error::usage(format!("this run has Jobs in the {flag} {held}"), hint));
            }
        }
        Ok(held)
    }

    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.context.as_deref(), self.namespace.as_deref())
    }

    /// Fills each unset field from `kubectl`'s current configuration.
    fn pinned(self) -> Self {
        let current = |field: &str| {
            let output = format!("--output=jsonpath={{.contexts[0].{field}}}");
            let told = self.kubectl().text(&["config", "view", "--minify", &output]);
            told.ok().filter(|it| !it.is_empty())
        };
        let context = self.context.clone().or_else(|| current("name"));
        let namespace = self.namespace.clone().or_else(|| current("context.namespace"));
        Self { namespace: namespace.or(context.is_some().then(|| "default".into())), context }
    }
}
