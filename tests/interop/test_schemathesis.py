"""Fuzzes the API with schemathesis. No response may be a 500 or violate the OpenAPI file.

Set STEADYCERT_FUZZ_SECONDS to fuzz for that duration, and STEADYCERT_FUZZ_SEED to generate different requests.
"""

import json
import os
import select
import socket
from pathlib import Path

from conftest import PROJECT_ROOT

OPENAPI_PATH = PROJECT_ROOT / "openapi/openapi.json"
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def create_fixtures(server, provider_url):
    """Creates a resource for each operation to act on, and returns the configuration for schemathesis_hooks.py."""
    grant = {"policies": ["fixture"], "names": ["*"], "actions": ["read"]}
    specs = {
        "/v1/x509/issuers": {"parent": "root"},
        "/v1/ssh/issuers": {},
        "/v1/policies": {"x509": {"issuers": ["*"], "sans": ["**"]}},
        "/v1/tokens": grant,
        "/v1/provisioners": {
            "type": "jwt",
            "issuer": provider_url,
            "audience": "steadycert",
            "allow_any_subject": True,
            **grant,
        },
        "/v1/x509/certificates": {"sans": ["web.internal"]},
        "/v1/ssh/certificates": {"type": "host", "principals": ["web.internal"]},
    }
    for collection, spec in specs.items():
        for name in ["fixture", "disposable"]:
            server.put(f"{collection}/{name}", {"spec": spec})
    parameters = {}
    for kind in ["x509", "ssh"]:
        issuer = f"/v1/{kind}/issuers/fixture"
        replaced_key = server.get(issuer)["status"]["keys"][0]["id"]
        # A replaced key is listed only until the last certificate that it signed expires.
        leaves = f"/v1/{kind}/certificates"
        server.put(f"{leaves}/old", {"spec": specs[leaves] | {"issuer": "fixture"}})
        server.put(issuer, {"spec": specs[f"/v1/{kind}/issuers"] | {"key_version": 2, "activate_after": "0s"}})
        server.post(f"{leaves}/old/revoke", {})
        serial = server.get(f"{leaves}/disposable")["status"]["serial"]
        parameters[kind] = {"id": replaced_key, "serial": serial}
    return {"specs": specs, "parameters": parameters, "provider_url": provider_url}


def test_responses_conform_to_openapi(server, shell):
    seconds, seed = os.environ.get("STEADYCERT_FUZZ_SECONDS"), os.environ.get("STEADYCERT_FUZZ_SEED", "1")
    limit_flags = ["--max-time", seconds] if seconds else ["--max-examples", "12"]
    response_log = shell.directory / "responses.log"
    with socket.create_server(("127.0.0.1", 0)) as provider:
        config = create_fixtures(server, f"http://127.0.0.1:{provider.getsockname()[1]}") | {
            "response_log": str(response_log)
        }
        (shell.directory / "config.json").write_text(json.dumps(config))
        shell.environment["FUZZ_CONFIG"] = "config.json"
        shell.environment["SCHEMATHESIS_HOOKS"] = str(Path(__file__).with_name("schemathesis_hooks.py"))
        flags = ["--url", server.url, "--header", f"Authorization: Bearer {server.token}", "--max-redirects", "0"]
        flags += ["--checks", ",".join(CHECKS), "--seed", seed, "--generation-database", "none", "--no-color"]
        flags += ["--suppress-health-check", "all", *limit_flags]
        print(shell.run_command("schemathesis", "run", OPENAPI_PATH, *flags, timeout=None).stdout)
        assert select.select([provider], [], [], 0)[0] == [], "the server fetched keys although no JWT was presented"

    provisioners = server.get("/v1/provisioners?limit=1000")["items"]
    assert {provisioner["spec"]["issuer"] for provisioner in provisioners} == {config["provider_url"]}
    paths = json.loads(OPENAPI_PATH.read_text())["paths"].values()
    operations = {operation["operationId"] for path in paths for operation in path.values()}
    responses = map(str.split, response_log.read_text().splitlines())
    assert operations - {operation for operation, status in responses if status.startswith("2")} == set()
