"""Replaying cases on a real model, with recorded results in place of tools."""

from envoy_flask.evals.planning import DEFAULT_REPEATS, MAX_REPEATS, Draft, Plan, plan
from envoy_flask.evals.replays import read, start, stop
from envoy_flask.evals.reports import Report

__all__ = [
    "DEFAULT_REPEATS",
    "MAX_REPEATS",
    "Draft",
    "Plan",
    "Report",
    "plan",
    "read",
    "start",
    "stop",
]
