//! From what a person asks for to a run: a new one, or the one that its folder already holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use proofmark_exec::Cancel;
use proofmark_gate::RunId;
use proofmark_model::Upstream;

use crate::cluster::Cluster;
use crate::dataset::Dataset;
use crate::driver::{Driver, Pace, Supplies};
use crate::error::At;
use crate::event::Events;
use crate::payload::Binary;
use crate::plan::{SCHEMA_VERSION, confirm_same};
use crate::run::{DATASET, PLAN};
use crate::{
    Arm, DatasetVersion, Engine, Grader, Invocation, Kubernetes, Limits, Peer, Plan, Result, Run,
    Selection, Suite, docker, files,
};

/// Where a dataset's records wait until they are known to belong to the run.
const IMPORT: &str = "import.jsonl";

#[non_exhaustive]
pub struct Request {
    pub work: Work,
    pub out: PathBuf,
    /// This program, which attends each container.
    pub harness: PathBuf,
    /// The Proofmark to measure, if it is not this one.
    pub solver: Option<PathBuf>,
    /// The programs of Codex and Claude Code, where they are not those on `PATH`.
    pub peers: Vec<(Peer, PathBuf)>,
    pub grader: Grader,
    /// How many instances run at once.
    pub jobs: usize,
    /// Whether instances that ended in an infrastructure error get another attempt.
    pub retry: bool,
    /// Where to run the containers, if not in this machine's Docker.
    pub cluster: Option<Kubernetes>,
}

#[non_exhaustive]
pub enum Work {
    /// `dataset` is a file or a name on the hub. The suite's own is the default.
    Fresh {
        suite: Suite,
        dataset: Option<String>,
        selection: Selection,
        arm: Box<Arm>,
        limits: Limits,
    },
    /// Another run's exam and arm, with its tapes in place of the provider.
    Replay(PathBuf),
}

/// What every arm must be given alike, for their runs to be compared.
struct Exam {
    suite: Suite,
    dataset: Dataset,
    origin: String,
    selection: Selection,
    limits: Limits,
}

/// Who sits the exam, and what answers its requests.
struct Examinee {
    arm: Invocation,
    peers: Vec<Peer>,
    upstreams: Vec<Upstream>,
    replayed: Option<Run>,
}

impl Request {
    pub fn new(work: Work, out: PathBuf, harness: PathBuf) -> Self {
        let (peers, grader) = Default::default();
        Self {
            work,
            out,
            harness,
            solver: None,
            peers,
            grader,
            jobs: 1,
            retry: false,
            cluster: None,
        }
    }

    /// What the run would be. Starts nothing and stores nothing.
    pub fn plan(self, events: Events) -> Result<Plan> {
        let folder = tempfile::tempdir().at("a temporary folder")?;
        Ok(self.prepare(&folder.path().join(IMPORT), true, events)?.0)
    }

    /// Runs every selected instance that has not ended yet.
    pub fn carry_out(self, cancel: &Cancel, events: Events) -> Result<Run> {
        let (out, pace) = (self.out.clone(), Pace { jobs: self.jobs, retry: self.retry });
        let folder = Folder::claim(&out)?;
        let (plan, supplies) = self.prepare(&out.join(IMPORT), !folder.is_begun(), events)?;
        match &supplies.cluster {
            Some(place) => Cluster::confirm_usable(&out, place, &supplies.upstreams)?,
            None => docker::confirm_running()?,
        }
        let run = folder.begin_or_resume(&plan)?;
        Driver::drive(&run, supplies, pace, cancel, events)?;
        Ok(run)
    }

    /// Writes the dataset to `copy`. Only a new run takes note of its grader.
    fn prepare(self, copy: &Path, is_new: bool, events: Events) -> Result<(Plan, Supplies)> {
        let own_name = if self.solver.is_some() { "attendant" } else { "proofmark" };
        let (attendant, harness) = Binary::proofmark(own_name, &self.harness)?;
        let other = self.solver.map(|path| Binary::proofmark("proofmark", &path)).transpose()?;
        let (other, solver) = other.unzip();
        let (exam, Examinee { arm, peers, upstreams, replayed }) = self.work.resolve(copy)?;
        let path_of = |peer| self.peers.iter().find(|(it, _)| *it == peer).map(|(_, path)| &**path);
        let peers = peers.iter().map(|peer| Binary::peer(peer.program(), path_of(*peer)));
        let peers = peers.collect::<Result<Vec<_>>>()?;
        let (size, sha256) = (exam.dataset.size(), exam.dataset.sha256());
        let plan = Plan {
            schema_version: SCHEMA_VERSION,
            run: RunId::generate(),
            suite: exam.suite,
            dataset: DatasetVersion { origin: exam.origin, size, sha256 },
            instances: exam.dataset.select(&exam.selection)?,
            selection: exam.selection,
            arm,
            models: upstreams.iter().map(|it| (it.name().into(), it.address())).collect(),
            limits: exam.limits,
            solver: solver.unwrap_or(harness.clone()),
            harness,
            peers: peers.iter().map(|it| (it.name.into(), it.sha256.clone())).collect(),
            grader: if is_new { self.grader.at_the_start(exam.suite, events)? } else { None },
            replay_of: replayed.as_ref().map(|run| run.plan.run.clone()),
            engine: if self.cluster.is_some() { Engine::Kubernetes } else { Engine::Docker },
        };
        let binaries = [attendant].into_iter().chain(other).chain(peers).collect();
        Ok((plan, Supplies { binaries, upstreams, replayed, cluster: self.cluster }))
    }
}

impl Work {
    fn resolve(self, copy: &Path) -> Result<(Exam, Examinee)> {
        match self {
            Self::Fresh { suite, dataset, selection, arm: asked, limits } => {
                asked.confirm_measurable(&limits)?;
                let source = dataset.as_deref().unwrap_or(suite.hub_name());
                let (dataset, origin) = Dataset::import(source, suite, copy)?;
                let (arm, peers) = (asked.invocation(&limits), asked.peers());
                let examinee =
                    Examinee { arm, peers, upstreams: asked.into_upstreams(), replayed: None };
                Ok((Exam { suite, dataset, origin, selection, limits }, examinee))
            }
            Self::Replay(folder) => {
                let run = Run::open(&folder)?;
                let Plan { suite, dataset, selection, arm, limits, peers, .. } = run.plan.clone();
                fs::copy(run.folder.join(DATASET), copy).at(copy)?;
                let (origin, dataset) = (dataset.origin, Dataset::open(copy, suite)?);
                let peers = peers.keys().filter_map(|name| Peer::named(name)).collect();
                let examinee = Examinee { arm, peers, upstreams: Vec::new(), replayed: Some(run) };
                Ok((Exam { suite, dataset, origin, selection, limits }, examinee))
            }
        }
    }
}

/// A run's folder, locked. Dropping it leaves nothing of a run that never began.
struct Folder<'a> {
    path: &'a Path,
    _lock: File,
}

impl<'a> Folder<'a> {
    fn claim(path: &'a Path) -> Result<Self> {
        let lock = match path.join(PLAN).exists() {
            true => Run::open(path)?.lock(),
            false => files::require_unused(path, &[IMPORT, DATASET, PLAN])
                .and_then(|()| files::lock(path)),
        };
        Ok(Self { path, _lock: lock? })
    }

    fn is_begun(&self) -> bool {
        self.path.join(PLAN).exists()
    }

    fn begin_or_resume(&self, plan: &Plan) -> Result<Run> {
        let import = self.path.join(IMPORT);
        if self.is_begun() {
            fs::remove_file(&import).at(import)?;
        } else {
            fs::rename(&import, self.path.join(DATASET)).at(import)?;
            files::write_json(&self.path.join(PLAN), plan)?;
        }
        let run = Run::open(self.path)?;
        confirm_same("run", self.path, &run.plan.differences(plan)).map(|()| run)
    }
}

impl Drop for Folder<'_> {
    fn drop(&mut self) {
        // Whatever ended the work is the thing to tell, and not these.
        let _ = fs::remove_file(self.path.join(IMPORT));
        if !self.is_begun() {
            let _ = fs::remove_file(self.path.join(files::LOCK))
                .and_then(|()| fs::remove_dir(self.path));
        }
    }
}
