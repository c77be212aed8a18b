"""How each agent is run headless against a server on loopback, with the defaults that it ships with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from scripted import Run

TASK = "Run the commands."


@dataclass(frozen=True)
class Setup:
    proofmark: Path
    peers: Path
    home: Path
    origin: str


@dataclass(frozen=True)
class Launch:
    command: list[str | Path]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Agent:
    title: str
    launch: Callable[[Setup], Launch]
    last_act: Run | str = "Done."


def proofmark(setup: Setup) -> Launch:
    model = ["--model=deepseek/deepseek-flash", f"--base-url={setup.origin}/v1", "--max-steps=5000"]
    return Launch([setup.proofmark, "run", "--json", *model, TASK], {"DEEPSEEK_API_KEY": "dummy"})


def codex(setup: Setup) -> Launch:
    config = (Path(__file__).parents[1] / "codex.toml").read_text().replace("{base_url}", f"{setup.origin}/v1")
    (setup.home / ".codex").mkdir(exist_ok=True)
    (setup.home / ".codex/config.toml").write_text(config)
    command = ["exec", "--json", "--sandbox=workspace-write", TASK]
    return Launch([setup.peers / "bin/codex", *command], {"SCRIPTED_KEY": "dummy"})


def claude(setup: Setup) -> Launch:
    flags = ["--output-format=stream-json", "--verbose", "--permission-mode=acceptEdits", "--allowedTools=Bash"]
    variables = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": setup.origin}
    return Launch(
        [setup.peers / "bin/claude", "-p", TASK, *flags], variables | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    )


def mini(setup: Setup) -> Launch:
    flags = ["--yolo", "--exit-immediately", "--model=openai/scripted", "--cost-limit=0", f"--task={TASK}"]
    variables = {"OPENAI_API_KEY": "dummy", "OPENAI_API_BASE": f"{setup.origin}/v1", "MSWEA_CONFIGURED": "1"}
    offline = {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Launch([setup.peers / "mini/bin/mini", *flags], variables | offline)


AGENTS = {
    "proofmark": Agent("Proofmark", proofmark),
    "claude": Agent("Claude Code", claude),
    "codex": Agent("Codex", codex),
    "mini": Agent("mini-swe-agent", mini, Run("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")),
}
