"""Keys, CSRs, OCSP requests and credentials for the benchmark's requests, all generated at run time."""

import base64
import datetime
import functools
import hashlib
import json
import time
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.x509 import ocsp

KEY_COUNT = 10_000
SUBJECT = x509.Name.from_rfc4514_string("CN=web.bench.internal")


class CertificateAuthority(NamedTuple):
    certificate_pem: str
    key_pem: str


class SignedJwt(NamedTuple):
    token: str
    jwks: dict[str, object]
    """The key set that verifies `token`."""


@functools.cache
def get_csrs() -> list[str]:
    builder = x509.CertificateSigningRequestBuilder(SUBJECT)
    keys = (ec.generate_private_key(ec.SECP256R1()) for _ in range(KEY_COUNT))
    return [builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode() for key in keys]


@functools.cache
def get_ssh_public_keys() -> list[str]:
    keys = (ed25519.Ed25519PrivateKey.generate().public_key() for _ in range(KEY_COUNT))
    return [key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode() for key in keys]


def generate_self_signed_ca() -> CertificateAuthority:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    certificate = (
        x509.CertificateBuilder(SUBJECT, SUBJECT, key.public_key(), 1, now, now + datetime.timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return CertificateAuthority(certificate.public_bytes(Encoding.PEM).decode(), key_pem.decode())


def build_ocsp_requests(issuer_pem: str, serials: list[str]) -> list[bytes]:
    issuer = x509.load_pem_x509_certificate(issuer_pem.encode())
    name_hash = hashlib.sha1(issuer.subject.public_bytes()).digest()
    key_hash = hashlib.sha1(issuer.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)).digest()
    serial_numbers = (int(serial.replace(":", ""), 16) for serial in serials)
    return [
        ocsp.OCSPRequestBuilder()
        .add_certificate_by_hash(name_hash, key_hash, serial_number, hashes.SHA1())
        .build()
        .public_bytes(Encoding.DER)
        for serial_number in serial_numbers
    ]


def generate_jwt(issuer: str, audience: str) -> SignedJwt:
    """Signs with RS256, as CI providers and Kubernetes do."""
    key = rsa.generate_private_key(65537, 2048)
    claims = {"iss": issuer, "aud": audience, "sub": "job", "exp": int(time.time()) + 3600}
    signing_input = ".".join(encode_base64url(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
    signature = key.sign(signing_input.encode(), padding.PKCS1v15(), hashes.SHA256())
    modulus = key.public_key().public_numbers().n.to_bytes(256, "big")
    jwk = {"kty": "RSA", "n": encode_base64url(modulus), "e": "AQAB"}
    return SignedJwt(f"{signing_input}.{encode_base64url(signature)}", {"keys": [jwk]})


def encode_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
