"""Starts Jaeger on loopback, runs `mergegate check` with an exporter, and reads the spans from Jaeger's API.

conda-forge's Jaeger is 1.31, which has no OTLP port. A relay decodes the gate's protobuf with OpenTelemetry's
own classes and posts it to Jaeger's Zipkin port. The arguments are the paths of Jaeger and of mergegate.
"""

import http.server
import json
import os
import pathlib
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

POLICY = 'version = 1\n[[oracle]]\nid = "unit"\nrun = "test -f feature"\n'
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


ZIPKIN, QUERY, COLLECTOR = free_address(), free_address(), free_address()


def tags(attributes: Sequence[KeyValue]) -> dict[str, str]:
    return {pair.key: str(getattr(pair.value, pair.value.WhichOneof("value"))) for pair in attributes}


def zipkin_spans(request: ExportTraceServiceRequest) -> Iterator[dict[str, object]]:
    for group in request.resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield {
                "traceId": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parentId": span.parent_span_id.hex(),
                "name": span.name,
                "timestamp": span.start_time_unix_nano // 1000,
                "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
                "localEndpoint": {"serviceName": tags(group.resource.attributes)["service.name"]},
                "tags": tags(span.attributes),
            }


class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(list(zipkin_spans(request))).encode()
        onward = urllib.request.Request(f"http://{ZIPKIN}/api/v2/spans", body, {"Content-Type": "application/json"})
        DIRECT.open(onward, timeout=10).close()
        self.send_response(200)
        self.end_headers()


def start_jaeger(binary: str) -> subprocess.Popen[bytes]:
    listeners = {
        "collector.zipkin.host-port": ZIPKIN,
        "query.http-server.host-port": QUERY,
        "collector.grpc-server.host-port": COLLECTOR,
    }
    unused = ["admin.http.", "collector.http-server.", "http-server.", "query.grpc-server."]
    unused += [f"processor.{name}.server-" for name in ["jaeger-binary", "jaeger-compact", "zipkin-compact"]]
    listeners |= {f"{name}host-port": "127.0.0.1:0" for name in unused}
    flags = [f"--{flag}={address}" for flag, address in listeners.items()]
    # Jaeger would also send spans of its own to a fixed port.
    return subprocess.Popen([binary, "--log-level=error", *flags], env={"JAEGER_DISABLED": "true"})


def ask_jaeger(url: str) -> Any:
    """Waits until the answer is no error."""
    for _ in range(150):
        try:
            with DIRECT.open(url, timeout=10) as reply:
                return json.load(reply)
        except OSError:
            time.sleep(0.2)
    sys.exit(f"Jaeger never answered {url}")


def check(mergegate: str, folder: pathlib.Path, relay_port: int, trace_id: str) -> None:
    repository = folder / "repository"
    (repository / ".mergegate").mkdir(parents=True)
    (repository / ".mergegate/policy.toml").write_text(POLICY)
    history = """
        git init -q -b main && git config user.name demo && git config user.email demo@example.invalid
        git add . && git commit -qm Start
        git checkout -qb change && touch feature && git add . && git commit -qm 'Add the feature'
    """
    environment = {
        "PATH": os.environ["PATH"],
        "MERGEGATE_DATA_DIR": str(folder / "data"),
        "MERGEGATE_EXPORT_WAIT": "10s",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{relay_port}",
        "TRACEPARENT": f"00-{trace_id}-{secrets.token_hex(8)}-01",
    }
    for command in [["sh", "-ec", history], [mergegate, "check"]]:
        subprocess.run(command, cwd=repository, env=environment, check=True, timeout=120)


def main(jaeger_binary: str, mergegate: str) -> None:
    relay = http.server.HTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    trace_id = "f" + secrets.token_hex(16)[1:]
    jaeger = start_jaeger(jaeger_binary)
    try:
        ask_jaeger(f"http://{QUERY}/api/services")
        with tempfile.TemporaryDirectory() as folder:
            check(mergegate, pathlib.Path(folder), relay.server_port, trace_id)
        time.sleep(1)  # Jaeger stores spans after it has answered.
        [trace] = ask_jaeger(f"http://{QUERY}/api/traces/{trace_id}")["data"]
        held = {span["operationName"]: {tag["key"]: tag["value"] for tag in span["tags"]} for span in trace["spans"]}
        print(f"\nJaeger holds these spans of trace {trace_id}:\n{json.dumps(held, indent=2)}")
        if held.get("verify oracle.unit", {}).get("mergegate.rule") != "oracle.unit":
            sys.exit("The oracle's span is not among them.")
        if sys.stdin.isatty():
            input(f"See http://{QUERY}/trace/{trace_id}, and press Enter to stop Jaeger. ")
    finally:
        jaeger.terminate()


main(*sys.argv[1:])
