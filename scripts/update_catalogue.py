#!/usr/bin/env python3
"""Rewrites crates/model/src/catalogue/models.tsv from LiteLLM's catalogue of models.

The table keeps the figures that Proofmark uses, for the built-in providers' models that can call tools.
"""

import argparse
import json
import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any
from urllib.request import urlopen

Entry = dict[str, Any]

SOURCE = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
TABLE = Path(__file__).parent.parent / "crates/model/src/catalogue/models.tsv"
HEADER = """\
# Written by scripts/update_catalogue.py on {day}, from the figures in LiteLLM's catalogue
# (https://github.com/BerriAI/litellm, MIT licence, copyright Berri AI).
# Columns: name, window, output limit, reasoning, images, prices, and for a model whose long requests
# cost more, their length and prices. Prices are dollars for a million tokens of input, cached input,
# cache writes and output.
"""
SAME_NAME = ["anthropic", "azure", "deepseek", "gemini", "groq", "mistral", "openai", "openrouter", "xai"]
# OpenRouter passes on these makers' own prices, and the catalogue lists few of its models.
OPENROUTER_MAKERS = {"anthropic": "anthropic", "gemini": "google", "openai": "openai", "xai": "x-ai"}
# These count the output limit against a rate limit or the credit, however short the reply turns out.
CHARGES_FOR_THE_LIMIT = ("groq/", "openrouter/")
NOT_FOR_CODE = re.compile(r"^ft:|audio|tts|search|robotics|realtime|computer-use|voxtral")
COSTS = [
    "input_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "output_cost_per_token",
]


def own_name(key: str, provider: str) -> str | None:
    """The model's name as `--model` takes it, if a built-in provider serves it."""
    name = key.removeprefix(provider.split("-")[0] + "/")
    if provider in SAME_NAME and not (provider == "azure" and "/" in name):
        return f"{provider}/{name}"
    if provider == "bedrock_mantle" and name.startswith("anthropic."):
        return f"bedrock/{name}"
    if provider.startswith("vertex_ai") and name.startswith(("claude-", "gemini-")):
        return f"vertex/{name}" if name.startswith("claude-") else f"vertex/google/{name}"
    return None


def prices(entry: Entry, suffix: str = "") -> str:
    costs = [entry.get(cost + suffix, entry.get(cost)) for cost in COSTS]
    if not costs[0] or not costs[3]:
        return ""
    # The catalogue writes 0 for a cache write that costs nothing extra.
    return ",".join(f"{cost * 1e6:.6g}" if cost else "" for cost in costs)


def reasoning(name: str, entry: Entry) -> str:
    if not entry.get("supports_reasoning"):
        return "none"
    return "budget" if "claude" in name and not entry.get("supports_adaptive_thinking") else "effort"


def row(name: str, entry: Entry) -> str:
    output = "" if name.startswith(CHARGES_FOR_THE_LIMIT) else entry.get("max_output_tokens", "")
    images = "images" if entry.get("supports_vision") else "text"
    cells = [name, entry["max_input_tokens"], output, reasoning(name, entry), images, prices(entry)]
    tiers = [int(it[1]) for key in entry if (it := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key))]
    if tiers and prices(entry):
        cells += [min(tiers) * 1000, prices(entry, f"_above_{max(tiers)}k_tokens")]
    return "\t".join(map(str, cells)).rstrip()


def usable(catalogue: dict[str, Entry]) -> Iterator[tuple[str, Entry]]:
    for key, entry in catalogue.items():
        name = own_name(key, entry.get("litellm_provider", ""))
        can_code = entry.get("mode") in ("chat", "responses") and entry.get("supports_function_calling")
        if name and can_code and entry.get("max_input_tokens") and not NOT_FOR_CODE.search(key):
            yield name, entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a copy of the catalogue, in place of a download")
    file = parser.parse_args().file
    models = dict(usable(json.loads(file.read_bytes() if file else urlopen(SOURCE).read())))
    for name, entry in list(models.items()):
        provider, model = name.split("/", 1)
        if provider in OPENROUTER_MAKERS and not re.search(r"\d{8}|\d{4}-\d\d-\d\d|latest", model):
            model = re.sub(r"(\d)-(\d)", r"\1.\2", model) if provider == "anthropic" else model
            models.setdefault(f"openrouter/{OPENROUTER_MAKERS[provider]}/{model}", entry)
    rows = "".join(row(name, entry) + "\n" for name, entry in sorted(models.items()))
    TABLE.write_text(HEADER.format(day=date.today()) + rows)


if __name__ == "__main__":
    main()
