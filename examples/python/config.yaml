# Without these overrides, the generator omits request and response bodies with unknown media types.
content_type_overrides:
  application/ocsp-request: application/octet-stream
  application/ocsp-response: application/octet-stream
  application/pkix-cert: application/octet-stream
  application/pkix-crl: application/octet-stream
  application/x-pkcs12: application/octet-stream
