//! Which cluster a run is on. `kubectl`'s current context may change in the middle of a run.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::kubectl::Kubectl;
use crate::{Error, Result, files};

/// In a run's folder for as long as the cluster holds something of that run.
pub const PLACE: &str = "cluster.json";

/// Where a run's Jobs go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kubernetes {
    /// By default, those that `kubectl` is set to.
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// For the relay and the init containers. It needs BusyBox's programs.
    pub helper_image: String,
}

impl Kubernetes {
    pub fn new(helper_image: String) -> Self {
        Self { context: None, namespace: None, helper_image }
    }
}

/// Inside a pod there is no context to name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl Place {
    /// Where the run in `folder` has its Jobs, or else where it is to have them.
    pub fn of(folder: &Path, asked: &Kubernetes) -> Result<Self> {
        let asked = Self { context: asked.context.clone(), namespace: asked.namespace.clone() };
        if !folder.join(PLACE).exists() {
            return Ok(asked.pinned());
        }
        let held: Self = files::read_json(&folder.join(PLACE))?;
        for (flag, asked, held) in [
            ("context", asked.context, &held.context),
            ("namespace", asked.namespace, &held.namespace),
        ] {
            if asked.is_some() && asked != *held {
                let held = held.as_deref().unwrap_or("of its driver's pod");
                let hint = format!("Leave out --{flag}, or if that is gone, delete {PLACE}.");
                return Err(Error::usage(format!("this run has Jobs in the {flag} {held}"), hint));
            }
        }
        Ok(held)
    }

    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.context.as_deref(), self.namespace.as_deref())
    }

    fn pinned(self) -> Self {
        let current = |field: &str| {
            let output = format!("--output=jsonpath={{.contexts[0].{field}}}");
            let told = self.kubectl().ask(&["config", "view", "--minify", &output]);
            told.ok().filter(|it| !it.is_empty())
        };
        let context = self.context.clone().or_else(|| current("name"));
        let namespace = self.namespace.clone().or_else(|| current("context.namespace"));
        Self { namespace: namespace.or(context.is_some().then(|| "default".into())), context }
    }
}
