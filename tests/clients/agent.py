"""A pydantic-ai agent that works in the current repository until `mergegate check` passes.

Its model is pydantic-ai's `TestModel`, which calls the one tool again for as long as it asks for a retry.
Spans, with content capture on, go where the `OTEL_*` variables say. It prints its trace id and attempts as JSON.
"""

import argparse
import json
import os
import pathlib
import subprocess

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel

Files = dict[str, str]


def git(*arguments: str) -> str:
    identity = ["-c", "user.name=agent", "-c", "user.email=agent@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], text=True, timeout=60).strip()


def commit(files: Files, message: str) -> str:
    for path, content in files.items():
        pathlib.Path(path).write_text(content)
    git("add", "--all")
    git("commit", "--message", message)
    return git("rev-parse", "HEAD")


def work(prompt: str, message: str, drafts: list[Files]) -> dict[str, object]:
    attempts: list[dict[str, str]] = []
    trace_ids: list[str] = []
    model = TestModel(custom_output_text="My work is finished.")
    agent = Agent(model, name="coder", instructions="Work until the gate is content.")

    @agent.tool_plain(retries=len(drafts) - 1)
    def commit_and_check() -> str:
        """Commits the next draft, and asks the gate for its verdict."""
        context: dict[str, str] = {}
        propagate.inject(context)
        head = commit(drafts[len(attempts)], f"{message}\n\nTraceparent: {context['traceparent']}")
        environment = {**os.environ, "TRACEPARENT": context["traceparent"]}
        check = subprocess.run(["mergegate", "check", "--json"], env=environment, stdout=subprocess.PIPE, timeout=200)
        attempts.append({"head": head, "verdict": json.loads(check.stdout)["verdict"]})
        trace_ids.append(trace.format_trace_id(trace.get_current_span().get_span_context().trace_id))
        if check.returncode != 0:
            raise ModelRetry("The gate refused this draft.")
        return "The gate accepted this draft."

    agent.run_sync(prompt)
    return {"trace_id": trace_ids[0], "attempts": attempts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", default="Make the change.")
    parser.add_argument("--message", default="Make the change", help="of each commit, before its trailer")
    parser.add_argument("drafts", nargs="+", type=json.loads, help='one for each attempt: {"path": "content"}')
    arguments = parser.parse_args()

    provider = TracerProvider(resource=Resource.create({"service.name": "coding-agent"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider, include_content=True))
    print(json.dumps(work(arguments.prompt, arguments.message, arguments.drafts)))
    provider.shutdown()


main()
