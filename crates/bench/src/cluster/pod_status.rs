//! Interprets the status of a Job and its pod.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::objects::{NODE_TIMEOUT_SECONDS, ROLE_LABEL};
use crate::attempt::ImageIds;
use crate::program;

/// How long a pod may fail to start before its attempt is given up. A registry's rate limit or a
/// full quota may clear within this time.
const START_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// How long the relay's node may be silent, which is how long Kubernetes tolerates that by default.
const RELAY_NODE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A Job and its pod as `kubectl get` last showed them. An object that does not exist is null.
#[derive(Clone, Default)]
pub struct PodStatus {
    pub job: Value,
    pub pod: Value,
    /// Since when the listings have shown that the pod's node is silent.
    pub silent_since: Option<Instant>,
}

impl PodStatus {
    /// The pod's name, if the pod is running. Readiness is not used, because a pod also loses it
    /// when its node is unresponsive for a moment.
    pub fn live_pod(&self) -> Option<&str> {
        let is_running = self.pod["status"]["phase"] == "Running";
        let name = self.pod["metadata"]["name"].as_str();
        name.filter(|_| is_running && self.end_reason(Duration::ZERO).is_none())
    }

    pub fn has_succeeded(&self) -> bool {
        self.pod["status"]["phase"] == "Succeeded"
    }

    /// The exit code of the pod's main container, once that container has ended.
    pub fn exit_code(&self) -> Option<i64> {
        self.pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
    }

    /// The scheduler's reason, if no node can take the pod.
    pub fn unschedulable(&self) -> Option<String> {
        condition(&self.pod, "PodScheduled", "False").map(reason_and_message)
    }

    /// Whether the pod's node has stopped reporting. The control plane then marks the pod as not
    /// ready, while what the node last said of the containers stays.
    pub fn is_node_silent(&self) -> bool {
        condition(&self.pod, "Ready", "False").is_some()
            && condition(&self.pod, "ContainersReady", "True").is_some()
    }

    /// Kubernetes evicts nothing while all of its nodes are silent, so the driver keeps the time too.
    fn is_node_lost(&self) -> bool {
        let timeout = match self.pod["metadata"]["labels"][ROLE_LABEL] == "relay" {
            true => RELAY_NODE_TIMEOUT,
            false => Duration::from_secs(NODE_TIMEOUT_SECONDS.into()),
        };
        self.silent_since.is_some_and(|since| since.elapsed() > timeout)
    }

    /// Whether the Job has no pod, or its pod has trouble starting.
    pub fn is_stuck(&self) -> bool {
        self.pod.is_null() || self.failure_to_start().is_some()
    }

    /// If the Job has ended or will never start, returns the reason. The caller shows the reason
    /// only if the attempt's files are incomplete.
    pub fn end_reason(&self, stuck_for: Duration) -> Option<String> {
        let Self { job, pod, .. } = self;
        let stuck = self.failure_to_start().unwrap_or("the Job got no pod".into());
        if let Some(disruption) = condition(pod, "DisruptionTarget", "True") {
            Some(format!(
                "the pod was evicted or its node lost ({})",
                reason_and_message(disruption)
            ))
        } else if self.is_node_lost() {
            Some("the pod's node is silent".into())
        } else if pod["metadata"]["deletionTimestamp"].is_string() {
            Some("the pod was deleted".into())
        } else if pod["status"]["phase"] == "Failed" || self.has_succeeded() {
            Some(self.exit_reason())
        } else if let Some(failed) = condition(job, "Failed", "True") {
            Some(format!("the pod was evicted, lost or never run ({})", reason_and_message(failed)))
        } else if job.is_null() || condition(job, "Complete", "True").is_some() && pod.is_null() {
            Some("the Job or its pod was deleted".into())
        } else {
            (stuck_for > START_TIMEOUT || stuck.starts_with("InvalidImageName")).then_some(stuck)
        }
    }

    /// The image that the pod runs. A node reports either the digest that it pulled or the image's
    /// id.
    pub fn images(&self, name: &str) -> Option<ImageIds> {
        let told = self.pod["status"]["containerStatuses"][0]["imageID"]
            .as_str()
            .filter(|it| !it.is_empty())?;
        let (base_id, base_digests) = match told.contains('@') {
            true => (String::new(), vec![told.into()]),
            false => (told.into(), Vec::new()),
        };
        Some(ImageIds { name: name.into(), base_id, base_digests, derived_id: String::new() })
    }

    fn states(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let lists = ["initContainerStatuses", "containerStatuses"]
            .map(|it| self.pod["status"][it].as_array());
        lists.into_iter().flatten().flatten().filter_map(move |it| it["state"].get(kind))
    }

    fn failure_to_start(&self) -> Option<String> {
        let is_usual =
            |it: &&Value| it["reason"] == "PodInitializing" || it["reason"] == "ContainerCreating";
        self.states("waiting").find(|it| !is_usual(it)).map(reason_and_message)
    }

    fn exit_reason(&self) -> String {
        let status = &self.pod["status"];
        let ended = self.states("terminated").find(|it| it["exitCode"] != 0);
        match ended.filter(|_| status["reason"].is_null()) {
            None => format!("the pod ended ({})", reason_and_message(status)),
            Some(ended) => {
                program::error_message(ended["message"].as_str().unwrap_or_default().as_bytes())
                    .unwrap_or(format!(
                        "the container ended early ({}, exit {})",
                        reason_and_message(ended),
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

fn reason_and_message(state: &Value) -> String {
    let parts = [&state["reason"], &state["message"]].into_iter().filter_map(Value::as_str);
    parts.collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_silent_node_ends_an_attempt_sooner_than_the_relay() {
        let conditions = json!([{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]);
        for (role, seconds, is_live) in [
            ("instance", 50, true),
            ("instance", 70, false),
            ("relay", 70, true),
            ("relay", 310, false),
        ] {
            let metadata = json!({"name": "pod", "labels": {ROLE_LABEL: role}});
            let pod = json!({"metadata": metadata, "status": {"phase": "Running", "conditions": conditions}});
            let silent_since = Some(Instant::now() - Duration::from_secs(seconds));
            let status = PodStatus { job: json!({}), pod, silent_since };

            assert!(status.is_node_silent());
            assert_eq!(status.live_pod().is_some(), is_live, "{role} after {seconds} s");
        }
    }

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
            let pod_status =
                PodStatus { job: json!({}), pod: json!({"status": status}), silent_since: None };

            let end_reason = pod_status.end_reason(Duration::from_secs(60 * minutes_stuck));

            assert_eq!(end_reason.is_some(), expected.is_some(), "{status}");
            assert!(
                end_reason.unwrap_or_default().ends_with(expected.unwrap_or_default()),
                "{status}"
            );
        }
    }
}
