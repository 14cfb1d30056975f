"""Reading searches from Optuna's tables. Optuna itself would open the file for writing."""

import json
import math
import sqlite3
from collections import defaultdict
from datetime import datetime
from typing import Any

from samediff.ui._runs import Json

TABLES = {"studies", "study_directions", "trials", "trial_params", "trial_values"}
_STATES = {"FAIL": "failed"}


def summaries(connection: sqlite3.Connection) -> list[Json]:
    """Each study, with a `stamp` that changes as it goes on."""
    rows = connection.execute(
        "SELECT study_id, study_name, count(trial_id), count(datetime_complete), "
        "max(datetime_complete) FROM studies LEFT JOIN trials USING (study_id) GROUP BY study_id"
    )
    return [
        {"study": study, "name": name, "trials": trials, "ended": ended, "stamp": latest}
        for study, name, trials, ended, latest in rows
    ]


def search(connection: sqlite3.Connection, study: int) -> Json:
    """The trials of a study, and the best. Of several objectives, the first counts."""

    def rows(query: str) -> list[Any]:
        return connection.execute(query, (study,)).fetchall()

    def by_trial(columns: str, table: str, rest: str = "") -> dict[int, list[Any]]:
        found = defaultdict(list)
        source = f"{table} JOIN trials USING (trial_id) WHERE study_id = ?"
        for number, *row in rows(f"SELECT number, {columns} FROM {source} {rest}"):
            found[number].append(row)
        return found

    values = by_trial("value", "trial_values", "AND objective = 0")
    params = by_trial("param_name, param_value, distribution_json", "trial_params")
    curves = by_trial("step, intermediate_value", "trial_intermediate_values", "ORDER BY step")
    errors = by_trial("value_json", "trial_user_attributes", "AND key = 'error'")
    trials = [
        {
            "number": number,
            "state": _STATES.get(state, state.lower()),
            "value": values[number][0][0] if values[number] else None,
            "seconds": _seconds(start, end),
            "params": [[name, _setting(x, json.loads(kind))] for name, x, kind in params[number]],
            "curve": curves[number],
            "error": str(json.loads(errors[number][0][0])) if errors[number] else None,
        }
        for number, state, start, end in rows(
            "SELECT number, state, datetime_start, datetime_complete FROM trials "
            "WHERE study_id = ? ORDER BY number"
        )
    ]
    direction = rows("SELECT direction FROM study_directions WHERE study_id = ? AND objective = 0")
    maximize = direction == [("MAXIMIZE",)]
    metrics = rows(
        "SELECT value_json FROM study_system_attributes "
        "WHERE study_id = ? AND key = 'study:metric_names'"
    )
    scored = {x["number"]: x["value"] for x in trials if x["state"] == "complete"}
    scored = {number: value for number, value in scored.items() if value is not None}
    kinds = {name: kind for trial in params.values() for name, _, kind in trial}
    return {
        "metric": json.loads(metrics[0][0])[0] if metrics else "score",
        "maximize": maximize,
        "best": (max if maximize else min)(scored, key=scored.__getitem__) if scored else None,
        "settings": [
            {"name": name, "log": bool(json.loads(kind)["attributes"].get("log"))}
            for name, kind in kinds.items()
        ],
        "trials": trials,
    }


def _setting(stored: float, distribution: Json) -> float | str:
    """A choice is stored as its place among the choices."""
    choices = distribution["attributes"].get("choices")
    value = stored if choices is None else choices[int(stored)]
    return value if type(value) in (int, float) and math.isfinite(value) else str(value)


def _seconds(start: str | None, end: str | None) -> float | None:
    if not (start and end):
        return None
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
