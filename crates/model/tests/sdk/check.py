"""Checks the requests on stdin, and the server's answers to them, against the official SDKs' types."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any
from urllib.request import Request, urlopen

from anthropic.types import RawMessageStreamEvent, message_create_params
from openai.types.chat import ChatCompletionChunk, completion_create_params
from openai.types.responses import ResponseStreamEvent, response_create_params
from pydantic import ConfigDict, TypeAdapter

FORMATS: dict[str, tuple[Any, Any]] = {
    "chat/completions": (completion_create_params.CompletionCreateParamsStreaming, ChatCompletionChunk),
    "messages": (message_create_params.MessageCreateParamsStreaming, RawMessageStreamEvent),
    "responses": (response_create_params.ResponseCreateParamsStreaming, ResponseStreamEvent),
}


def exhaust(value: object) -> None:
    """Pydantic checks the items of an `Iterable` only as they are read."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value.values() if isinstance(value, dict) else value:
            exhaust(item)


def check(base_url: str, request: dict[str, Any]) -> None:
    path = "responses" if "input" in request else "messages" if "system" in request else "chat/completions"
    request_type, event_type = FORMATS[path]
    unknown = request.keys() - request_type.__annotations__.keys()
    assert not unknown, f"{path} has no {unknown}"
    # Chat-completions servers have fields of their own, such as Gemini's signatures.
    config = ConfigDict(arbitrary_types_allowed=True, extra="ignore" if path == "chat/completions" else "forbid")
    requests = TypeAdapter(list[request_type], config=config)  # type: ignore[valid-type]
    exhaust(requests.validate_python([request]))

    with urlopen(Request(f"{base_url}/{path}", json.dumps(request).encode())) as answer:
        events = [line.removeprefix(b"data: ") for line in answer if line.startswith(b"data: {")]
    assert events, f"{path} sent no event"
    adapter = TypeAdapter(event_type)
    for event in events:
        adapter.validate_json(event)


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        check(sys.argv[1], each)
