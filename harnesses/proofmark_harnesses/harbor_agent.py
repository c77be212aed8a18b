"""Proofmark as a Harbor agent: `harbor run --agent proofmark_harnesses.harbor_agent:Proofmark`."""

import json
import posixpath
import shlex
from typing import Any, Literal

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, NonZeroAgentExitCodeError
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from . import container

# With these outcomes Proofmark itself worked correctly, so they are not reported to Harbor as an agent error.
ORDINARY_OUTCOMES = {"submitted", "no_patch", "gate_rejected", "limit_error"}


class Options(InstalledAgentOptions):  # type: ignore[misc]
    binary: str | None = None
    arm: Literal["solve", "team"] | None = None
    timeout: str | None = None
    max_steps: int | None = None
    max_cost: float | None = None
    forget_future: bool = False


class Proofmark(BaseInstalledAgent):  # type: ignore[misc]
    capabilities = AgentCapabilities(atif=True, reasoning_effort=True)
    options_model = Options

    @staticmethod
    def name() -> str:
        return "proofmark"

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None, env: dict[str, str] | None = None) -> None:
        options = cls.parse_options(kwargs, env)
        if not options.skip_install:
            container.payload_files(container.find_binary(options.binary))

    def get_version_command(self) -> str:
        return f"{container.PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("git",))
        files = container.payload_files(container.find_binary(self.options.binary))
        folders = sorted({posixpath.dirname(target) for target in files})
        await self.exec_as_root(environment, shlex.join(["mkdir", "-p", *folders]))
        for target, source in files.items():
            await environment.upload_file(source, target)
        await self.exec_as_root(environment, shlex.join(["chmod", "755", *files]))

    async def configure(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(
            environment, f"mkdir -p {container.ATTEMPTS} && chmod 777 {container.INSTALL_FOLDER} {container.ATTEMPTS}"
        )

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        if not self.model_name:
            raise ValueError("Name a model with --model PROVIDER/NAME.")
        name = container.new_attempt_name()
        folder, task = f"{container.ATTEMPTS}/{name}", self.logs_dir / "task.md"
        task.write_text(self.render_instruction(instruction), encoding="utf-8")
        await self.exec_as_agent(environment, f"mkdir {folder}")
        await environment.upload_file(task, f"{folder}/task.md")
        await self.exec_as_root(environment, f"chmod 644 {folder}/task.md")
        command = shlex.join(container.attempt_command(name, self._flags()))
        try:
            attempted = await environment.exec(command, env=self._provider_variables(self.model_name))
        finally:
            # At its own time limit, Harbor cancels the call above but leaves the command running, and then grades.
            # So the attempt must be settled in every case.
            has_begun = await self._settle(name, environment)
        if not has_begun:
            raise NonZeroAgentExitCodeError(attempted.stderr or attempted.stdout)
        result = self._result()
        if result["outcome"] not in ORDINARY_OUTCOMES:
            raise NonZeroAgentExitCodeError(f"{result['outcome']}: {result['detail']}")

    def populate_context_post_run(self, context: AgentContext) -> None:
        if not (self.logs_dir / "result.json").exists():
            return
        result = self._result()
        usage = result["usage"]
        context.n_input_tokens = usage["input_tokens"]
        context.n_cache_tokens = usage["cached_tokens"]
        context.n_output_tokens = usage["output_tokens"]
        context.cost_usd = usage["cost"]
        context.metadata = {"outcome": result["outcome"], "detail": result["detail"]}

    async def _settle(self, name: str, environment: BaseEnvironment) -> bool:
        """Ends the attempt and downloads its files. Returns whether the attempt ever began."""
        try:
            settled = await environment.exec(
                shlex.join(container.settle_command(name)), timeout_sec=container.SETTLE_TIMEOUT_SECONDS
            )
            await environment.download_dir(f"{container.ATTEMPTS}/{name}", self.logs_dir)
            if settled.return_code not in (0, container.NEVER_BEGAN):
                raise RuntimeError(f"The tree may hold work that was not accepted: {settled.stderr or settled.stdout}")
        except Exception:
            # Harbor grades even after an agent's error, so remove the container with its unaccepted work.
            await environment.stop(delete=True)
            raise
        return bool(settled.return_code == 0)

    def _flags(self) -> dict[str, object]:
        return {
            "model": self.model_name,
            "arm": self.options.arm,
            "effort": self.options.reasoning_effort,
            "timeout": self.options.timeout,
            "max-steps": self.options.max_steps,
            "max-cost": self.options.max_cost,
            "forget-future": self.options.forget_future,
        }

    def _provider_variables(self, model: str) -> dict[str, str]:
        provider = model.split("/")[0].upper()
        names = (f"{provider}_API_KEY", f"{provider}_BASE_URL")
        return {name: value for name in names if (value := self._get_env(name))}

    def _result(self) -> Any:
        return json.loads((self.logs_dir / "result.json").read_bytes())
