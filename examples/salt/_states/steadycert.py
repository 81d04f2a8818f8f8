"""The state `steadycert.applied`, which passes a document to `steadycert apply`.

It reads its connection settings from the pillar `steadycert`: `url`, `token`, and optionally `ca_file`.
"""

import json
import os
import subprocess
from typing import Any

# Salt's loader injects these globals.
__opts__: dict[str, Any] = {}
__pillar__: dict[str, Any] = {}


def applied(name: str, document: dict[str, Any]) -> dict[str, Any]:
    settings = __pillar__["steadycert"]
    variables = {f"STEADYCERT_{key.upper()}": settings[key] for key in ["url", "token", "ca_file"] if key in settings}
    command = ["steadycert", "apply", "-f", "-", "--json", *(["--dry-run"] if __opts__["test"] else [])]
    process = subprocess.run(
        command, input=json.dumps(document), env=os.environ | variables, capture_output=True, text=True
    )
    report = json.loads(process.stdout or "{}")

    changes = {
        f"{section}/{entry_name}": {key: entry[key] for key in ["action", "reasons", "diff", "files"] if key in entry}
        for section in document
        for entry_name, entry in report.get(section, {}).items()
        if entry["changed"]
    }
    if report.get("on_change"):
        changes["on_change"] = {"commands": report["on_change"]}
    result = False if process.returncode else None if changes and __opts__["test"] else True
    return {"name": name, "result": result, "changes": changes, "comment": process.stderr.strip()}
