"""Hooks for the schemathesis process that test_schemathesis.py starts.

Random names return 404 and random specs are rejected, so the hooks rewrite about half of the requests to use existing
resources and mostly valid specs.
"""

import json
import os
import zlib
from pathlib import Path

import schemathesis

CONFIG = json.loads(Path(os.environ["FUZZ_CONFIG"]).read_text())

schemathesis.serializer.alias("application/ocsp-request", "application/octet-stream")


def coerce_to_dict(value):
    return value if isinstance(value, dict) else {}


def use_existing_resource(case):
    existing = CONFIG["parameters"]["ssh" if "/ssh/" in case.operation.path else "x509"] | {"name": "fixture"}
    case.path_parameters = {key: existing.get(key, value) for key, value in case.path_parameters.items()}


def protect_fixtures(case):
    """Redirects destructive requests away from the resources that other requests depend on."""
    method, path = case.method.upper(), case.operation.path
    if case.path_parameters.get("name") in ["fixture", "root", "default", "host"]:
        if method == "DELETE" or path.endswith("/revoke"):
            case.path_parameters["name"] = "disposable"
        elif method == "PUT" and "/issuers/" in path:
            case.path_parameters["name"] = "new"


def keep_one_generated_field(case, field_index):
    """Replaces the generated spec with a valid spec plus one of the generated fields."""
    valid_spec = CONFIG["specs"].get(case.operation.path.removesuffix("/{name}"))
    fields = list(coerce_to_dict(coerce_to_dict(case.body).get("spec")).items())
    if valid_spec is not None and fields:
        case.body = case.body | {"spec": valid_spec | dict([fields[field_index % len(fields)]])}


def override_provisioner_issuers(case):
    """Points each provisioner at the test's socket: its `issuer` is the only URL in a spec that the server fetches."""
    bodies = [case.body] if "provisioners" in case.operation.path else []
    for body in [*bodies, *coerce_to_dict(coerce_to_dict(case.body).get("provisioners")).values()]:
        spec = coerce_to_dict(coerce_to_dict(body).get("spec"))
        if isinstance(spec.get("issuer"), str):
            spec["issuer"] = CONFIG["provider_url"]


@schemathesis.hook
def before_call(context, case, kwargs):
    field_index, should_rewrite = divmod(zlib.crc32(ascii([case.path_parameters, case.query, case.body]).encode()), 2)
    is_example = case.meta.phase.name == "examples"
    if should_rewrite or is_example:
        use_existing_resource(case)
    if should_rewrite and not is_example:
        keep_one_generated_field(case, field_index)
    protect_fixtures(case)
    override_provisioner_issuers(case)


@schemathesis.hook
def after_call(context, case, response):
    with open(CONFIG["response_log"], "a") as response_log:
        print(case.operation.definition.raw["operationId"], response.status_code, file=response_log)
