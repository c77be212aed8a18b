//! Turns a `bench run` request into a new run, or resumes the run that its output folder already
//! holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use proofmark_exec::Cancel;
use proofmark_gate::RunId;
use proofmark_model::Upstream;

use crate::cluster::Cluster;
use crate::dataset::Dataset;
use crate::driver::{Driver, DriverOptions, RunInputs};
use crate::error::PathContext;
use crate::event::EventSink;
use crate::payload::Binary;
use crate::plan::{SCHEMA_VERSION, check_same};
use crate::run::{DATASET, PLAN};
use crate::{
    Arm, ArmInvocation, BenchLimits, BenchPlan, BenchRun, BenchSuite, DatasetVersion, Engine,
    Grader, InstanceSelection, KubernetesOptions, PeerProgram, Result, docker, files,
};

/// The file that holds the imported dataset until the run is known to start. A resumed run keeps
/// its own copy.
const IMPORT: &str = "import.jsonl";

/// Everything that the user gave to `bench run`.
pub struct BenchRequest {
    pub work: BenchWorkload,
    pub out: PathBuf,
    /// The path of this program, which also runs as each container's first process.
    pub harness: PathBuf,
    /// The Proofmark to measure, if it is not this one.
    pub solver: Option<PathBuf>,
    /// The paths of the Codex and Claude Code executables, if they are not to be taken from `PATH`.
    pub peers: Vec<(PeerProgram, PathBuf)>,
    pub grader: Grader,
    /// How many instances run at once.
    pub jobs: usize,
    /// Whether instances that ended in an infrastructure error get another attempt.
    pub retry: bool,
    /// Where to run the containers, if not in this machine's Docker.
    pub cluster: Option<KubernetesOptions>,
}

/// What a run is to do: attempt a dataset's tasks, or replay an earlier run.
pub enum BenchWorkload {
    /// `dataset` is a file or a name on the Hugging Face hub. The default is the suite's official
    /// dataset.
    Fresh {
        suite: BenchSuite,
        dataset: Option<String>,
        selection: InstanceSelection,
        arm: Box<Arm>,
        limits: BenchLimits,
    },
    /// Repeats the tasks and the arm of the run in this folder, with its recorded responses in
    /// place of the provider.
    Replay(PathBuf),
}

/// The tasks and limits of a run. Two runs can be compared only if these are the same.
struct TaskSet {
    suite: BenchSuite,
    dataset: Dataset,
    origin: String,
    selection: InstanceSelection,
    limits: BenchLimits,
}

/// The arm under test, and the source of its model responses: providers, or an earlier run's tapes.
struct ResolvedArm {
    arm: ArmInvocation,
    peers: Vec<PeerProgram>,
    upstreams: Vec<Upstream>,
    replayed: Option<BenchRun>,
}

impl BenchRequest {
    /// Returns the plan that the run would have, without starting or storing anything.
    pub fn plan(self, events: EventSink) -> Result<BenchPlan> {
        let folder = tempfile::tempdir().at("a temporary folder")?;
        Ok(self.prepare(&folder.path().join(IMPORT), true, events)?.0)
    }

    /// Runs every selected instance that has not ended yet.
    pub fn execute(self, cancel: &Cancel, events: EventSink) -> Result<BenchRun> {
        let (out, options) =
            (self.out.clone(), DriverOptions { jobs: self.jobs, retry: self.retry });
        let folder = RunFolder::claim(&out)?;
        let (plan, inputs) = self.prepare(&out.join(IMPORT), !folder.is_begun(), events)?;
        match &inputs.cluster {
            Some(target) => Cluster::check_usable(&out, target, &inputs.upstreams)?,
            None => docker::check_running()?,
        }
        let run = folder.begin_or_resume(&plan)?;
        Driver::drive(&run, inputs, options, cancel, events)?;
        Ok(run)
    }

    /// Resolves the request into a plan, and writes the dataset to `copy`. Only a new run records
    /// the grader's version.
    fn prepare(
        self,
        copy: &Path,
        is_new: bool,
        events: EventSink,
    ) -> Result<(BenchPlan, RunInputs)> {
        let own_name = if self.solver.is_some() { "attendant" } else { "proofmark" };
        let (harness_binary, harness) = Binary::proofmark(own_name, &self.harness)?;
        let other = self.solver.map(|path| Binary::proofmark("proofmark", &path)).transpose()?;
        let (other, solver) = other.unzip();
        let (tasks, ResolvedArm { arm, peers, upstreams, replayed }) = self.work.resolve(copy)?;
        let path_of = |peer| self.peers.iter().find(|(it, _)| *it == peer).map(|(_, path)| &**path);
        let peers = peers.iter().map(|peer| Binary::peer(peer.program(), path_of(*peer)));
        let peers = peers.collect::<Result<Vec<_>>>()?;
        let (size, sha256) = (tasks.dataset.size(), tasks.dataset.sha256());
        let plan = BenchPlan {
            schema_version: SCHEMA_VERSION,
            run: RunId::generate(),
            suite: tasks.suite,
            dataset: DatasetVersion { origin: tasks.origin, size, sha256 },
            instances: tasks.dataset.select(&tasks.selection)?,
            selection: tasks.selection,
            arm,
            models: upstreams.iter().map(|it| (it.name().into(), it.address())).collect(),
            limits: tasks.limits,
            solver: solver.unwrap_or(harness.clone()),
            harness,
            peers: peers.iter().map(|it| (it.name.into(), it.sha256.clone())).collect(),
            grader: if is_new {
                self.grader.version_for_new_run(tasks.suite, events)?
            } else {
                None
            },
            replay_of: replayed.as_ref().map(|run| run.plan.run.clone()),
            engine: if self.cluster.is_some() { Engine::Kubernetes } else { Engine::Docker },
        };
        let binaries = [harness_binary].into_iter().chain(other).chain(peers).collect();
        Ok((plan, RunInputs { binaries, upstreams, replayed, cluster: self.cluster }))
    }
}

impl BenchWorkload {
    fn resolve(self, copy: &Path) -> Result<(TaskSet, ResolvedArm)> {
        match self {
            Self::Fresh { suite, dataset, selection, arm: asked, limits } => {
                asked.check_measurable(&limits)?;
                let source = dataset.as_deref().unwrap_or(suite.hub_name());
                let (dataset, origin) = Dataset::import(source, suite, copy)?;
                let (arm, peers) = (asked.invocation(&limits), asked.peers());
                let arm_setup =
                    ResolvedArm { arm, peers, upstreams: asked.into_upstreams(), replayed: None };
                Ok((TaskSet { suite, dataset, origin, selection, limits }, arm_setup))
            }
            Self::Replay(folder) => {
                let run = BenchRun::open(&folder)?;
                let BenchPlan { suite, dataset, selection, arm, limits, peers, .. } =
                    run.plan.clone();
                fs::copy(run.folder.join(DATASET), copy).at(copy)?;
                let (origin, dataset) = (dataset.origin, Dataset::open(copy, suite)?);
                let peers = peers.keys().filter_map(|name| PeerProgram::named(name)).collect();
                let arm_setup =
                    ResolvedArm { arm, peers, upstreams: Vec::new(), replayed: Some(run) };
                Ok((TaskSet { suite, dataset, origin, selection, limits }, arm_setup))
            }
        }
    }
}

/// A run's locked output folder. If the run never began, dropping this value removes the folder.
struct RunFolder<'a> {
    path: &'a Path,
    _lock: File,
}

impl<'a> RunFolder<'a> {
    fn claim(path: &'a Path) -> Result<Self> {
        let lock = match path.join(PLAN).exists() {
            true => BenchRun::open(path)?.lock(),
            false => files::require_unused(path, &[IMPORT, DATASET, PLAN])
                .and_then(|()| files::lock(path)),
        };
        Ok(Self { path, _lock: lock? })
    }

    fn is_begun(&self) -> bool {
        self.path.join(PLAN).exists()
    }

    fn begin_or_resume(&self, plan: &BenchPlan) -> Result<BenchRun> {
        let import = self.path.join(IMPORT);
        if self.is_begun() {
            fs::remove_file(&import).at(import)?;
        } else {
            fs::rename(&import, self.path.join(DATASET)).at(import)?;
            files::write_json(&self.path.join(PLAN), plan)?;
        }
        let run = BenchRun::open(self.path)?;
        check_same("run", self.path, &run.plan.differences(plan)).map(|()| run)
    }
}

impl Drop for RunFolder<'_> {
    fn drop(&mut self) {
        // Clean-up errors are ignored, so that they do not hide the error that ended the run.
        let _ = fs::remove_file(self.path.join(IMPORT));
        if !self.is_begun() {
            let _ = fs::remove_file(self.path.join(files::LOCK))
                .and_then(|()| fs::remove_dir(self.path));
        }
    }
}
