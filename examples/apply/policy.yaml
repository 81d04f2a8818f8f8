# An admin applies this once. Here ${hostname} is a claim of the caller's token, so a host can request only its own name.
policies:
  hosts:
    spec:
      x509: {issuers: [default], sans: ["${hostname}.internal"]}
      ssh: {types: [host], principals: ["${hostname}.internal"]}
