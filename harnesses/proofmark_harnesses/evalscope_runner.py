"""`proofmark-evalscope CONFIG`: EvalScope's SWE-bench Pro, with Proofmark as its external agent."""

import argparse
import json
from pathlib import Path
from typing import ClassVar

import evalscope
from evalscope.agent.external.runners import AgentRunner, AgentRunResult, BridgeEndpoint, ExternalAgentTask
from evalscope.api.agent import AgentEnvironment
from evalscope.api.registry import register_runner
from evalscope.benchmarks.swe_bench_pro.swe_bench_pro_agentic_adapter import INSTANCE_TEMPLATE
from evalscope.config import TaskConfig, parse_task_config
from evalscope.run import run_task

from . import container

FRAMEWORK = "proofmark"
BENCHMARK = "swe_bench_pro"
RECORD_VERSION = 1
# The same time limit as in `bench run`. EvalScope's own default is ten minutes.
DEFAULT_SECONDS = 3600.0


@register_runner(FRAMEWORK)
class ProofmarkRunner(AgentRunner):  # type: ignore[misc]
    framework = FRAMEWORK
    # EvalScope does not tell a runner its output folder, so `evaluate` stores the whole config here.
    evaluation: ClassVar[TaskConfig]

    def __init__(
        self, model_name: str, binary: str | None = None, arm: str | None = None, max_steps: int | None = None
    ) -> None:
        self.files = container.payload_files(container.find_binary(binary))
        self.flags = {"model": f"local/{model_name}", "arm": arm, "max-steps": max_steps}
        self.name = container.new_attempt_name()

    async def setup(self, env: AgentEnvironment) -> None:
        self.folder = own_folder(self.evaluation) / "attempts" / self.name
        self.folder.mkdir(parents=True)
        volumes = {
            **{str(source): {"bind": target, "mode": "ro"} for target, source in self.files.items()},
            str(self.folder): {"bind": f"{container.ATTEMPTS}/{self.name}", "mode": "rw"},
        }
        env.merge_sandbox_config({"volumes": volumes})

    async def run(self, task: ExternalAgentTask, env: AgentEnvironment, bridge: BridgeEndpoint) -> AgentRunResult:
        (self.folder / "task.md").write_text(statement_in(task.instruction), encoding="utf-8")
        seconds = task.timeout or DEFAULT_SECONDS
        attempted = await env.exec(
            container.attempt_command(
                self.name, {**self.flags, "timeout": seconds, "staged": True, "forget-future": True}
            ),
            env={"LOCAL_BASE_URL": f"{bridge.base_url}/openai/v1", "LOCAL_API_KEY": bridge.trial_token},
            timeout=seconds + container.SETTLE_TIMEOUT_SECONDS,
        )
        settled = await env.exec(container.settle_command(self.name), timeout=container.SETTLE_TIMEOUT_SECONDS)
        if settled.returncode != 0:
            # EvalScope grades the tree whenever a runner returns. Only an exception prevents that.
            raise RuntimeError(f"Proofmark left no tree to grade:\n{attempted.stderr}{settled.stderr}")
        # Write this file last, and outside the attempt's folder, which the container could write to.
        sample = self.folder.with_suffix(".json")
        sample.write_text(json.dumps({"sample_id": task.metadata["sample_id"]}))
        return AgentRunResult(output=settled.stdout)


def statement_in(instruction: str) -> str:
    """Extracts the problem statement. The rest is advice for EvalScope's own agent, such as to write no tests."""
    before, after = INSTANCE_TEMPLATE.split("{problem_statement}")
    if not (instruction.startswith(before) and instruction.endswith(after)):
        raise ValueError(f"The instruction is not that of {BENCHMARK}. Skills cannot be added to it.")
    return instruction[len(before) : -len(after)]


def own_folder(config: TaskConfig) -> Path:
    return Path(config.work_dir).resolve() / "proofmark"


def evaluate(config: TaskConfig) -> None:
    """Runs the evaluation, and leaves what `proofmark bench capture` needs."""
    agent = config.agent_config
    if config.datasets != [BENCHMARK] or getattr(agent, "framework", None) != FRAMEWORK:
        raise ValueError(f"Set `datasets: [{BENCHMARK}]` and `agent_config.framework: {FRAMEWORK}`.")
    if "timeout" not in agent.model_fields_set:
        agent.timeout = DEFAULT_SECONDS
    # Construct a runner now, so that a wrong option fails before the dataset and the first image are downloaded.
    ProofmarkRunner(**{"model_name": config.model, **agent.kwargs})
    ProofmarkRunner.evaluation = config
    run_task(config)
    record = {"schema_version": RECORD_VERSION, "version": evalscope.__version__, "config": config.to_dict()}
    own_folder(config).mkdir(exist_ok=True)
    (own_folder(config) / "evalscope.json").write_text(json.dumps(record, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="EvalScope's task config, as .yaml or .json")
    evaluate(parse_task_config(parser.parse_args().config))
