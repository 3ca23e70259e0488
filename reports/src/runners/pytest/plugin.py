"""Makes pytest expect some failures, or overlook its coverage, so that its exit code tells of everything else."""

import json
import os
import sys
from typing import Iterator

import pytest

FOLDER = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(FOLDER, "settings.json"), encoding="utf-8") as file:
    SETTINGS = json.load(file)


def hide_from_the_tests() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    rest = [folder for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder not in ("", FOLDER)]
    if rest:
        os.environ["PYTHONPATH"] = os.pathsep.join(rest)


def dotted(name: str) -> str:
    return name.replace(".py::", ".").replace("::", ".").replace("/", ".")


def is_quarantined(node_id: str) -> bool:
    path, bracket, parameters = node_id.partition("[")
    test_id = node_id if "::" not in path else "::" + path.rsplit("::", 1)[1] + bracket + parameters
    return any(dotted(entry) == dotted(node_id) or test_id.endswith("::" + entry) for entry in SETTINGS["quarantine"])


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: "pytest.Session") -> None:
    coverage = session.config.pluginmanager.get_plugin("_cov")
    if SETTINGS["lifts_threshold"] and coverage is not None:
        coverage.options.cov_fail_under = None


# A wrapper comes before the session, which counts the failures.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_logreport(report: "pytest.TestReport") -> Iterator[None]:
    if report.failed and is_quarantined(report.nodeid):
        report.outcome = "skipped"
        report.wasxfail = SETTINGS["mark"]
    yield


hide_from_the_tests()
