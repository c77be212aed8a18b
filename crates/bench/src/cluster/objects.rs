//! The Kubernetes objects of one run.

use std::time::Duration;

use serde_json::{Value, json};

use super::relay_pod::{BAIT_PORT, PORT, SECRET_FOLDER};
use crate::Plan;
use crate::container::{ATTEND_ARGUMENT, GRACE, HOME};
use crate::payload::Payload;

const RUN_LABEL: &str = "proofmark.dev/run";
const ROLE_LABEL: &str = "proofmark.dev/role";
/// How long a Job may wait for a node, beyond its pod's own deadline.
const QUEUE: Duration = Duration::from_secs(2 * 3600);
/// How long a killed driver's run is kept for it.
pub const KEPT: Duration = Duration::from_secs(24 * 3600);
/// A node that is silent for this long is lost. The default of five minutes only costs time here.
const NODE_PATIENCE_SECONDS: u32 = 60;
const NOBODY: u32 = 65534;

/// Downloads the payload from the relay at `$0` into the folder `$1`. Each further argument names
/// one file, as `PATH:SHA256`.
const FETCH: &str = r#"mkdir -p "$1" && cd "$1" && shift
for program; do
    name=${program%:*} deadline=$(($(date +%s) + 120))
    mkdir -p "${name%/*}"
    until wget -q -Y off -O "$name" "http://$0/$name"; do
        [ "$(date +%s)" -lt $deadline ] || { echo "Error: the relay cannot be reached" >&2 && exit 1; }
        sleep 1
    done
    echo "${program#*:}  $name" | sha256sum -c - && chmod 755 "$name" || exit 1
done"#;

pub struct Objects<'a> {
    pub plan: &'a Plan,
    pub payload: &'a Payload,
    pub helper_image: &'a str,
}

/// Where a run's relay is.
#[derive(Clone)]
pub struct Post {
    pub pod: String,
    /// Its Job's, which owns all else, so that the cluster clears up after a driver that is gone.
    pub uid: String,
    /// Its Service's. A name would need DNS, which is a way out.
    pub address: String,
}

impl Objects<'_> {
    pub fn name(&self, suffix: &str) -> String {
        format!("proofmark-{}-{suffix}", self.plan.run)
    }

    pub fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.plan.run)
    }

    /// It waits for the driver to send it our program.
    pub fn relay(&self) -> Value {
        let wait =
            r#"for _ in $(seq 3600); do [ -e "$0/ready" ] && exec "$@"; sleep 1; done; exit 1"#;
        let patience = (self.plan.limits.timeout() + GRACE + QUEUE + KEPT).as_secs().to_string();
        let container = json!({
            "name": "relay",
            "image": self.helper_image,
            "command": ["sh", "-c", escaped(wait), HOME, self.payload.harness, ATTEND_ARGUMENT, "relay", patience],
            "env": [{"name": "TMPDIR", "value": HOME}],
            "resources": {"requests": {"cpu": "250m", "memory": "512Mi", "ephemeral-storage": "2Gi"}},
            "securityContext": {"runAsUser": NOBODY, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [own_folder(), {"name": "models", "mountPath": SECRET_FOLDER}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let secret = json!({"name": "models", "secret": {"secretName": self.name("models")}});
        let pod = json!({"containers": [container], "volumes": [{"name": "own", "emptyDir": {}}, secret]});
        let mut job = self.job(&self.name("relay"), "relay", pod, None);
        job["spec"]["ttlSecondsAfterFinished"] = 600.into();
        job
    }

    /// The Service comes last.
    pub fn around_the_relay(&self, owner: &str, models: &str) -> [Value; 4] {
        let object = |version, kind, suffix, key: &str, body: Value| {
            let metadata = self.metadata(&self.name(suffix), "relay", Some(owner));
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, key: body})
        };
        let policy =
            |suffix, spec| object("networking.k8s.io/v1", "NetworkPolicy", suffix, "spec", spec);
        let [relay, instances] =
            ["relay", "instance"].map(|role| json!({"matchLabels": self.labels(role)}));
        let only_the_relay =
            json!([{"to": [{"podSelector": relay}], "ports": [{"protocol": "TCP", "port": PORT}]}]);
        let ports = [("relay", PORT), ("bait", BAIT_PORT)]
            .map(|(name, port)| json!({"name": name, "port": port}));
        [
            object("v1", "Secret", "models", "stringData", json!({"models.json": models})),
            policy(
                "instances",
                json!({"podSelector": instances, "policyTypes": ["Ingress", "Egress"], "egress": only_the_relay}),
            ),
            // Any port, so that only an instance's own fence can keep it from the bait.
            policy(
                "relay",
                json!({
                    "podSelector": relay,
                    "policyTypes": ["Ingress", "Egress"],
                    "ingress": [{"from": [{"podSelector": instances}]}],
                    "egress": [{}],
                }),
            ),
            object(
                "v1",
                "Service",
                "relay",
                "spec",
                json!({"selector": self.labels("relay"), "ports": ports}),
            ),
        ]
    }

    /// `arguments` are for the attendant, before the relay's address.
    pub fn instance(&self, name: &str, image: &str, arguments: &[&str], post: &Post) -> Value {
        let programs = self.payload.files.iter().map(|(path, sha256)| format!("{path}:{sha256}"));
        let from = std::net::SocketAddr::new(post.address.parse().unwrap_or([0; 4].into()), PORT);
        let fetch = ["sh".into(), "-c".into(), escaped(FETCH), from.to_string(), HOME.into()];
        let harness = &self.payload.harness;
        let container = |name, image: &str, command: Value| {
            json!({
                "name": name,
                "image": image,
                // As Docker does. A tag `latest` would be asked for again by every pod.
                "imagePullPolicy": "IfNotPresent",
                "command": command,
                "resources": self.resources(),
                "securityContext": {"runAsUser": 0},
                "volumeMounts": [own_folder()],
                "terminationMessagePolicy": "FallbackToLogsOnError",
            })
        };
        let attend =
            [&[harness.as_str(), ATTEND_ARGUMENT], arguments, &[post.address.as_str()]].concat();
        let deadline = self.plan.limits.timeout() + GRACE;
        let lost = ["not-ready", "unreachable"].map(|state| {
            let key = format!("node.kubernetes.io/{state}");
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": NODE_PATIENCE_SECONDS})
        });
        let pod = json!({
            "initContainers": [container("programs", self.helper_image, fetch.into_iter().chain(programs).collect())],
            "containers": [container("attendant", image, json!(attend))],
            "volumes": [{"name": "own", "emptyDir": {}}],
            "activeDeadlineSeconds": deadline.as_secs(),
            "tolerations": lost,
            // A lookup then fails at once, as it does with no network.
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
        });
        let mut job = self.job(name, "instance", pod, Some(&post.uid));
        job["spec"]["activeDeadlineSeconds"] = (deadline + QUEUE).as_secs().into();
        job
    }

    /// Whether somebody else's policy may let an instance out. Policies only ever add up.
    pub fn is_opened_by(&self, policy: &Value) -> bool {
        let (spec, labels) = (&policy["spec"], self.labels("instance"));
        let mut wanted = spec["podSelector"]["matchLabels"].as_object().into_iter().flatten();
        policy["metadata"]["labels"][RUN_LABEL] != labels[RUN_LABEL]
            && spec["egress"].as_array().is_some_and(|rules| !rules.is_empty())
            && wanted.all(|(label, value)| labels[label] == *value)
    }

    /// Kubernetes never runs it again: another attempt is the driver's to record.
    fn job(&self, name: &str, role: &str, mut pod: Value, owner: Option<&str>) -> Value {
        pod["restartPolicy"] = "Never".into();
        pod["terminationGracePeriodSeconds"] = 1.into();
        pod["automountServiceAccountToken"] = false.into();
        pod["enableServiceLinks"] = false.into();
        pod["nodeSelector"] =
            json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture()});
        let annotations = json!({
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "karpenter.sh/do-not-disrupt": "true",
        });
        let template = json!({"metadata": {"labels": self.labels(role), "annotations": annotations}, "spec": pod});
        let (metadata, spec) =
            (self.metadata(name, role, owner), json!({"backoffLimit": 0, "template": template}));
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    }

    fn metadata(&self, name: &str, role: &str, owner: Option<&str>) -> Value {
        let owner = owner.map(|uid| json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.name("relay"), "uid": uid}));
        json!({"name": name, "labels": self.labels(role), "ownerReferences": Vec::from_iter(owner)})
    }

    fn labels(&self, role: &str) -> Value {
        json!({RUN_LABEL: self.plan.run, ROLE_LABEL: role})
    }

    /// A limit is also the request. With none, a modest request still spreads the pods.
    fn resources(&self) -> Value {
        let limits = &self.plan.limits;
        let memory = limits
            .memory
            .as_ref()
            .map(|size| size.replace('b', "").replace('g', "Gi").replace('m', "Mi"));
        let mut resources = json!({"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {}});
        for (name, amount) in [("cpu", limits.cpus.clone()), ("memory", memory)] {
            if let Some(amount) = amount {
                resources["requests"][name] = amount.clone().into();
                resources["limits"][name] = amount.into();
            }
        }
        resources
    }
}

fn own_folder() -> Value {
    json!({"name": "own", "mountPath": HOME})
}

/// Kubernetes would take `$(NAME)` for a variable of its own.
fn escaped(script: &str) -> String {
    script.replace('$', "$$")
}

fn architecture() -> &'static str {
    if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" }
}
