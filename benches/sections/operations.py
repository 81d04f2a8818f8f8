"""The latency of the remaining API operations, one request at a time, with small and large inputs."""

import itertools
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmark import Benchmark
from client import measure_ms
from fixtures import generate_self_signed_ca, get_csrs
from report import Column, format_mib, format_ms, print_table
from server import SSH_PATH, X509_PATH, Steadycert, Target, build_ssh_body, build_x509_body


class Operation(NamedTuple):
    """Operations come from generators, so that the setup between two of them runs in order and is not timed."""

    label: str
    execute: Callable[[], object]
    repeat_count: int


def run_section(benchmark: Benchmark) -> None:
    columns = {target.label: measure_target(benchmark, target, "--tls=off") for target in benchmark.targets}
    tls_target = benchmark.targets[0]
    columns[f"{tls_target.label}, HTTPS"] = measure_target(benchmark, tls_target, "--tls=on")
    print_table("Request", columns)


def measure_target(benchmark: Benchmark, target: Target, tls_flag: str) -> Column:
    with Steadycert(target, tls_flag) as server:
        operations = itertools.chain(
            generate_certificate_operations(server),
            generate_bulk_operations(benchmark, server),
            generate_admin_operations(server),
        )
        cells = {label: format_ms(measure_ms(execute, repeat_count)) for label, execute, repeat_count in operations}
        cells["Peak resident memory"] = format_mib(server.get_peak_rss_mib())
    return cells


def generate_certificate_operations(server: Steadycert) -> Iterator[Operation]:
    send, path, body = server.client.send_request, f"{X509_PATH}/one", build_x509_body(1)
    serial = server.client.request_json("PUT", path, body)["status"]["serial"]
    yield Operation("GET", partial(send, "GET", path), 50)
    yield Operation("Dry run of a change", partial(send, "PUT", f"{path}?dry_run=true", build_x509_body(2)), 50)
    yield Operation("`fullchain.pem`", partial(send, "GET", f"{path}/fullchain.pem"), 50)
    yield Operation("`key.pem`, with its event", partial(send, "GET", f"{path}/key.pem"), 50)
    yield Operation("PKCS#12", partial(send, "POST", f"{path}/pkcs12", {"password": "bench"}), 5)
    yield Operation("Lookup by serial", partial(send, "GET", f"/v1/x509/issued/{serial}"), 50)
    counter = itertools.count()
    yield Operation("Change a label", lambda: send("PUT", path, {**body, "labels": {"n": str(next(counter))}}), 50)
    certificate_pem, key_pem = generate_self_signed_ca()
    import_body = {"spec": {"import": True, "certificate": certificate_pem}, "secrets": {"private_key": key_pem}}
    yield Operation("Import", lambda: send("PUT", f"{X509_PATH}/import-{next(counter)}", import_body), 20)
    rsa_body = build_x509_body(1, key={"algorithm": "rsa-2048"})
    yield Operation(
        "New RSA-2048 key and certificate", lambda: send("PUT", f"{X509_PATH}/rsa-{next(counter)}", rsa_body), 9
    )
    server.create_certificates("spare-", 100)
    spare_paths = (f"{X509_PATH}/spare-{index}" for index in range(100))
    yield Operation("Revoke", lambda: send("POST", f"{next(spare_paths)}/revoke"), 50)
    yield Operation("DELETE", lambda: send("DELETE", next(spare_paths)), 50)


def generate_bulk_operations(benchmark: Benchmark, server: Steadycert) -> Iterator[Operation]:
    send, counter = server.client.send_request, itertools.count()
    x509_body = {"spec": {"sans": [f"w{index}.bench.internal" for index in range(1000)]}}
    yield Operation("1,000 SANs, new", lambda: send("PUT", f"{X509_PATH}/large-{next(counter)}", x509_body), 9)
    yield Operation("1,000 SANs, unchanged", partial(send, "PUT", f"{X509_PATH}/large-0", x509_body), 9)
    ssh_body = build_ssh_body(0, principals=[f"u{index}" for index in range(256)])
    yield Operation("256 principals, new", lambda: send("PUT", f"{SSH_PATH}/large-{next(counter)}", ssh_body), 9)

    generation_count, path = benchmark.scale_count(2000), f"{X509_PATH}/reissued"
    yield Operation("Reissue", partial(send, "PUT", f"{path}?reissue=always", build_x509_body(1)), generation_count)
    get_history = partial(send, "GET", f"{path}/history")
    yield Operation(f"History page of 100, of {generation_count:,} generations", get_history, 9)
    yield Operation(f"Revoke {generation_count:,} generations", partial(send, "POST", f"{path}/revoke"), 1)

    for entry_count in (10, benchmark.scale_count(10_000)):
        entries = {f"apply-{entry_count}-{index}": build_x509_body(index) for index in range(entry_count)}
        apply_document = partial(send, "POST", "/v1/apply", json.dumps({"x509_certificates": entries}).encode())
        yield Operation(f"Apply {entry_count:,}, new", apply_document, 1)
        yield Operation(f"Apply {entry_count:,}, unchanged", apply_document, 3)
    yield Operation("Events page of 1,000", partial(send, "GET", "/v1/events?limit=1000"), 9)

    shared_count, csr = benchmark.scale_count(10_000), get_csrs()[0]
    server.create_certificates("shared-", shared_count, lambda index: build_x509_body(index, csr=csr))
    revoke_key = partial(send, "POST", f"{X509_PATH}/shared-0/revoke", {"reason": "key_compromise"})
    yield Operation(f"Revoke a compromised key that {shared_count:,} certificates share", revoke_key, 1)


def generate_admin_operations(server: Steadycert) -> Iterator[Operation]:
    send, put_spec = server.client.send_request, server.client.put_spec
    counter, key_versions = itertools.count(), itertools.count(1)
    yield Operation("GET an issuer", partial(send, "GET", "/v1/x509/issuers/default"), 20)
    yield Operation("`ca.pem` of an issuer", partial(send, "GET", "/v1/x509/issuers/default/ca.pem"), 50)
    issuer = {"parent": "root", "subject": {"CN": "Team"}}
    yield Operation("New issuer", lambda: put_spec(f"x509/issuers/team-{next(counter)}", issuer), 20)
    yield Operation(
        "Rotate an issuer", lambda: put_spec("x509/issuers/rotated", {**issuer, "key_version": next(key_versions)}), 9
    )
    policy = {"x509": {"issuers": ["default"], "sans": ["*.bench.internal"]}}
    yield Operation("New policy", lambda: put_spec(f"policies/team-{next(counter)}", policy), 20)
    yield Operation("New token", lambda: put_spec(f"tokens/team-{next(counter)}", {"admin": True}), 20)
