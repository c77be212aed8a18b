//! Builds the Kubernetes objects of one run: its Jobs, Secret, Service and NetworkPolicies.

use std::time::Duration;

use serde_json::{Value, json};

use super::relay_pod::{BLOCKED_PORT, PORT, SECRET_FOLDER};
use crate::BenchPlan;
use crate::container::{CONTAINER_INIT_ARGUMENT, INSTALL_FOLDER, SETUP_ALLOWANCE};
use crate::payload::InstallFiles;

const RUN_LABEL: &str = "proofmark.dev/run";
pub(super) const ROLE_LABEL: &str = "proofmark.dev/role";
/// How long a Job may wait for a node, beyond its pod's own deadline.
const QUEUE_ALLOWANCE: Duration = Duration::from_secs(2 * 3600);
/// How long the relay keeps a run's files after its driver was killed, so that the run can be
/// resumed.
pub const RETENTION: Duration = Duration::from_secs(24 * 3600);
/// A pod is evicted from a node that has not responded for this long. Kubernetes' default of five
/// minutes would only delay the run.
pub(super) const NODE_TIMEOUT_SECONDS: u32 = 60;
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

/// Builds the JSON of one run's Kubernetes objects.
pub struct RunObjects<'a> {
    pub plan: &'a BenchPlan,
    pub payload: &'a InstallFiles,
    pub helper_image: &'a str,
}

/// Identifies the running relay of a run.
#[derive(Clone)]
pub struct RelayEndpoint {
    pub pod: String,
    /// The UID of the relay's Job. That Job owns all other objects of the run, so the cluster
    /// removes them even if the driver is gone.
    pub uid: String,
    /// The IP address of the relay's Service. A host name would need DNS, through which an agent
    /// could reach the outside.
    pub address: String,
}

impl RunObjects<'_> {
    pub fn name(&self, suffix: &str) -> String {
        format!("proofmark-{}-{suffix}", self.plan.run)
    }

    pub fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.plan.run)
    }

    /// The relay's Job. Its pod waits until the driver has uploaded the payload, and then starts
    /// Proofmark as the relay.
    pub fn relay(&self) -> Value {
        let wait =
            r#"for _ in $(seq 3600); do [ -e "$0/ready" ] && exec "$@"; sleep 1; done; exit 1"#;
        let timeout = (self.plan.limits.timeout() + SETUP_ALLOWANCE + QUEUE_ALLOWANCE + RETENTION)
            .as_secs()
            .to_string();
        let container = json!({
            "name": "relay",
            "image": self.helper_image,
            "command": ["sh", "-c", escaped(wait), INSTALL_FOLDER, self.payload.harness, CONTAINER_INIT_ARGUMENT, "relay", timeout],
            "env": [{"name": "TMPDIR", "value": INSTALL_FOLDER}],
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

    /// The Secret, the two NetworkPolicies and the Service that belong to the relay's Job, whose
    /// UID is `owner`.
    pub fn relay_dependents(&self, owner: &str, models: &str) -> [Value; 4] {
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
        let ports = [("relay", PORT), ("bait", BLOCKED_PORT)]
            .map(|(name, port)| json!({"name": name, "port": port}));
        [
            object("v1", "Secret", "models", "stringData", json!({"models.json": models})),
            policy(
                "instances",
                json!({"podSelector": instances, "policyTypes": ["Ingress", "Egress"], "egress": only_the_relay}),
            ),
            // The relay accepts instances on any port. So the network check can find the second
            // port blocked only if the instance's own egress policy is enforced.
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

    /// The Job for one attempt or probe. Its first process gets `arguments`, followed by the
    /// relay's address.
    pub fn instance(
        &self,
        name: &str,
        image: &str,
        arguments: &[&str],
        endpoint: &RelayEndpoint,
    ) -> Value {
        let programs = self.payload.files.iter().map(|(path, sha256)| format!("{path}:{sha256}"));
        let from =
            std::net::SocketAddr::new(endpoint.address.parse().unwrap_or([0; 4].into()), PORT);
        let fetch =
            ["sh".into(), "-c".into(), escaped(FETCH), from.to_string(), INSTALL_FOLDER.into()];
        let harness = &self.payload.harness;
        let container = |name, image: &str, command: Value| {
            json!({
                "name": name,
                "image": image,
                // Pull only a missing image, as Docker does. By default, every pod would ask the
                // registry again for a `latest` tag.
                "imagePullPolicy": "IfNotPresent",
                "command": command,
                "resources": self.resources(),
                "securityContext": {"runAsUser": 0},
                "volumeMounts": [own_folder()],
                "terminationMessagePolicy": "FallbackToLogsOnError",
            })
        };
        let init_command =
            [&[harness.as_str(), CONTAINER_INIT_ARGUMENT], arguments, &[endpoint.address.as_str()]]
                .concat();
        let deadline = self.plan.limits.timeout() + SETUP_ALLOWANCE;
        let lost = ["not-ready", "unreachable"].map(|state| {
            let key = format!("node.kubernetes.io/{state}");
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": NODE_TIMEOUT_SECONDS})
        });
        let pod = json!({
            "initContainers": [container("programs", self.helper_image, fetch.into_iter().chain(programs).collect())],
            "containers": [container("attendant", image, json!(init_command))],
            "volumes": [{"name": "own", "emptyDir": {}}],
            "activeDeadlineSeconds": deadline.as_secs(),
            "tolerations": lost,
            // With this name server, a DNS lookup fails at once, as it does in a container with no
            // network.
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
        });
        let mut job = self.job(name, "instance", pod, Some(&endpoint.uid));
        job["spec"]["activeDeadlineSeconds"] = (deadline + QUEUE_ALLOWANCE).as_secs().into();
        job
    }

    /// Whether a NetworkPolicy that is not this run's may allow traffic out of the instances.
    /// Policies are additive, so the run's own policy cannot forbid what another allows.
    pub fn is_opened_by(&self, policy: &Value) -> bool {
        let (spec, labels) = (&policy["spec"], self.labels("instance"));
        let mut wanted = spec["podSelector"]["matchLabels"].as_object().into_iter().flatten();
        policy["metadata"]["labels"][RUN_LABEL] != labels[RUN_LABEL]
            && spec["egress"].as_array().is_some_and(|rules| !rules.is_empty())
            && wanted.all(|(label, value)| labels[label] == *value)
    }

    /// A Job that Kubernetes never restarts. Only the driver may start another attempt, since each
    /// attempt must be recorded.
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

    /// A container's resources. A limit is also used as the request. Without a limit, a modest
    /// request still spreads the pods over the nodes.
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
    json!({"name": "own", "mountPath": INSTALL_FOLDER})
}

/// Escapes `$` in a container's command, where Kubernetes would expand `$(NAME)` itself.
fn escaped(script: &str) -> String {
    script.replace('$', "$$")
}

fn architecture() -> &'static str {
    if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" }
}
