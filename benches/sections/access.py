"""The overhead of policies, scoped tokens, JWTs and TLS."""

from dataclasses import replace

from benchmark import Benchmark
from fixtures import generate_jwt
from report import Column, print_table
from server import TEAM_GRANT, Steadycert, Target
from workload import Workload


def run_section(benchmark: Benchmark) -> None:
    columns = {target.label: measure_target(benchmark, target) for target in benchmark.targets}
    print_table("Rate relative to the admin token over HTTP", columns)


def measure_target(benchmark: Benchmark, target: Target) -> Column:
    name_count, cells = benchmark.scale_count(20_000), Column()
    with Steadycert(target) as server, Steadycert(target, "--tls=on") as tls_server:
        scoped_client = server.create_scoped_client()
        jwt = generate_jwt("bench", "steadycert")
        provider = {"type": "jwt", "issuer": "bench", "audience": "steadycert", "jwks": jwt.jwks}
        server.client.put_spec("provisioners/ci", {**provider, **TEAM_GRANT, "allow_any_subject": True})
        tls_server.prepare_workload(Workload.UNCHANGED, name_count)
        server.create_certificates("free-", name_count)
        server.prepare_workload(Workload.UNCHANGED, name_count, policy="team")
        for workload in (Workload.UNCHANGED, Workload.CSR):
            admin_job = server.build_job(workload, name_count)
            policy_job = server.build_job(workload, name_count, policy="team")
            jobs = {
                "admin": replace(admin_job, path=admin_job.path.replace("host-", "free-")),
                "scoped token and policy": replace(policy_job, client=scoped_client),
                "JWT and policy": replace(policy_job, client=server.client.clone(jwt.token)),
                "admin over HTTPS": tls_server.build_job(workload, name_count),
            }
            results = benchmark.compare_jobs(jobs)
            admin_rate = results.pop("admin").rate
            for label, result in results.items():
                cells[f"{workload.value}, {label}"] = f"{result.rate / admin_rate:.0%}"
    return cells
