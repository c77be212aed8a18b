//! What a Job and its pod say of an attempt.

use std::time::Duration;

use serde_json::Value;

use crate::attempt::Images;
use crate::program;

/// A registry's rate limit or a full quota may pass.
const START_PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Null for one that is not there.
#[derive(Clone, Default)]
pub struct Sighting {
    pub job: Value,
    pub pod: Value,
}

impl Sighting {
    /// Not by its readiness, which a node that is silent for a moment also takes away.
    pub fn live_pod(&self) -> Option<&str> {
        let is_running = self.pod["status"]["phase"] == "Running";
        let name = self.pod["metadata"]["name"].as_str();
        name.filter(|_| is_running && self.ending(Duration::ZERO).is_none())
    }

    pub fn has_succeeded(&self) -> bool {
        self.pod["status"]["phase"] == "Succeeded"
    }

    /// The exit code of the pod's main container, once that container has ended.
    pub fn exit_code(&self) -> Option<i64> {
        self.pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
    }

    /// Why no node has taken it, if that is so.
    pub fn unschedulable(&self) -> Option<String> {
        condition(&self.pod, "PodScheduled", "False").map(said)
    }

    /// Whether it should have got further by itself.
    pub fn is_stuck(&self) -> bool {
        self.pod.is_null() || self.failure_to_start().is_some()
    }

    /// Once nothing more can come of it: why, in case its record turns out not to be whole.
    pub fn ending(&self, stuck_for: Duration) -> Option<String> {
        let Self { job, pod } = self;
        let stuck = self.failure_to_start().unwrap_or("the Job got no pod".into());
        if let Some(disruption) = condition(pod, "DisruptionTarget", "True") {
            Some(format!("the pod was evicted or its node lost ({})", said(disruption)))
        } else if pod["metadata"]["deletionTimestamp"].is_string() {
            Some("the pod was deleted".into())
        } else if pod["status"]["phase"] == "Failed" || self.has_succeeded() {
            Some(self.last_words())
        } else if let Some(failed) = condition(job, "Failed", "True") {
            Some(format!("the pod was evicted, lost or never run ({})", said(failed)))
        } else if job.is_null() || condition(job, "Complete", "True").is_some() && pod.is_null() {
            Some("the Job or its pod was deleted".into())
        } else {
            (stuck_for > START_PATIENCE || stuck.starts_with("InvalidImageName")).then_some(stuck)
        }
    }

    /// A node tells the digest that it pulled, or else the image's id.
    pub fn images(&self, name: &str) -> Option<Images> {
        let told = self.pod["status"]["containerStatuses"][0]["imageID"]
            .as_str()
            .filter(|it| !it.is_empty())?;
        let (base_id, base_digests) = match told.contains('@') {
            true => (String::new(), vec![told.into()]),
            false => (told.into(), Vec::new()),
        };
        Some(Images { name: name.into(), base_id, base_digests, derived_id: String::new() })
    }

    fn states(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let lists = ["initContainerStatuses", "containerStatuses"]
            .map(|it| self.pod["status"][it].as_array());
        lists.into_iter().flatten().flatten().filter_map(move |it| it["state"].get(kind))
    }

    fn failure_to_start(&self) -> Option<String> {
        let is_usual =
            |it: &&Value| it["reason"] == "PodInitializing" || it["reason"] == "ContainerCreating";
        self.states("waiting").find(|it| !is_usual(it)).map(said)
    }

    fn last_words(&self) -> String {
        let status = &self.pod["status"];
        let ended = self.states("terminated").find(|it| it["exitCode"] != 0);
        match ended.filter(|_| status["reason"].is_null()) {
            None => format!("the pod ended ({})", said(status)),
            Some(ended) => {
                program::complaint(ended["message"].as_str().unwrap_or_default().as_bytes())
                    .unwrap_or(format!(
                        "the container ended early ({}, exit {})",
                        said(ended),
                        ended["exitCode"]
                    ))
            }
        }
    }
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    let mut conditions = object["status"]["conditions"].as_array()?.iter();
    conditions.find(|it| it["type"] == kind && it["status"] == status)
}

fn said(state: &Value) -> String {
    let parts = [&state["reason"], &state["message"]].into_iter().filter_map(Value::as_str);
    parts.collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_attempt_is_waited_for_only_while_something_can_come_of_it() {
        let waiting =
            |reason| json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
        let ended =
            |how| json!({"phase": "Failed", "containerStatuses": [{"state": {"terminated": how}}]});
        let lost = json!([{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}]);
        for (status, minutes_stuck, expected) in [
            (json!({"phase": "Running"}), 0, None),
            (waiting("ImagePullBackOff"), 4, None),
            (waiting("ImagePullBackOff"), 6, Some("ImagePullBackOff")),
            (waiting("InvalidImageName"), 0, Some("InvalidImageName")),
            (
                json!({"phase": "Running", "conditions": lost}),
                0,
                Some("node lost (DeletionByTaintManager)"),
            ),
            (
                json!({"phase": "Failed", "reason": "Evicted", "message": "low"}),
                0,
                Some("(Evicted: low)"),
            ),
            (
                ended(json!({"exitCode": 137, "reason": "OOMKilled"})),
                0,
                Some("(OOMKilled, exit 137)"),
            ),
            (ended(json!({"exitCode": 1, "message": "Error: no git\nHint: x"})), 0, Some("no git")),
        ] {
            let sighting = Sighting { job: json!({}), pod: json!({"status": status}) };

            let ending = sighting.ending(Duration::from_secs(60 * minutes_stuck));

            assert_eq!(ending.is_some(), expected.is_some(), "{status}");
            assert!(ending.unwrap_or_default().ends_with(expected.unwrap_or_default()), "{status}");
        }
    }
}
