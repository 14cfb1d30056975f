import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def _fail_if_skipped(report):
    """With SAMEDIFF_NO_SKIPS set, as in CI, a missing peer, JVM or fixture is a failure."""
    if report.skipped and os.environ.get("SAMEDIFF_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"SAMEDIFF_NO_SKIPS forbids this skip: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
