"""Ensures that the certificate `web` has the specified SANs, using a generated client.

pip install -r requirements.txt
openapi-python-client generate --path ../../openapi/openapi.json --config config.yaml --meta none
python ensure_certificate.py web.internal [--dry-run]
"""

import argparse
import os
import ssl
import sys

from steadycert_client import AuthenticatedClient
from steadycert_client.api.x509_certificates import put_x509_certificate
from steadycert_client.models import Problem, X509CertificateRequest, X509CertificateSpec


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sans", nargs="+")
    parser.add_argument("--dry-run", action="store_true")
    arguments = parser.parse_args()

    tls_context = ssl.create_default_context(cafile=os.environ.get("STEADYCERT_CA_FILE"))
    client = AuthenticatedClient(os.environ["STEADYCERT_URL"], os.environ["STEADYCERT_TOKEN"], verify_ssl=tls_context)
    request = X509CertificateRequest(spec=X509CertificateSpec(sans=arguments.sans, lifetime="30d"))
    response = put_x509_certificate.sync_detailed("web", client=client, body=request, dry_run=arguments.dry_run)

    result = response.parsed
    if result is None:
        sys.exit(f"unexpected status {response.status_code}")
    if isinstance(result, Problem):
        messages = [f"{error.field}: {error.message}" for error in result.errors] or [result.detail]
        sys.exit("\n".join([result.code, *messages]))
    print(result.action, *result.reasons)
    for change in result.diff:
        print(f"{change.field}: {change.before} -> {change.after}")
    # `status` is absent in a dry run for a certificate that does not exist yet.
    if result.status:
        print(f"serial {result.status.serial}, due {result.status.renew_at}")


if __name__ == "__main__":
    main()
