# A web server's TLS certificate and its SSH host certificate.
x509_certificates:
  web-${hostname}:
    spec:
      policy: hosts
      sans: ["${hostname}.internal"]
    files:
      key: {path: /etc/nginx/tls/web.key}
      fullchain: {path: /etc/nginx/tls/web.crt}
      # STEADYCERT_CA_FILE: this keeps the server trusted after a root rotation. `issuer` is the server's --tls-issuer.
      ca: {path: /etc/steadycert/ca.pem, issuer: default}
    on_change: [systemctl, try-reload-or-restart, nginx]

ssh_certificates:
  host-${hostname}:
    spec:
      policy: hosts
      type: host
      principals: ["${hostname}.internal"]
    files:
      key: {path: /etc/ssh/ssh_host_ed25519_key}
      cert: {path: /etc/ssh/ssh_host_ed25519_key-cert.pub} # HostCertificate
      ca: {path: /etc/ssh/user_ca.pub, issuer: user} # TrustedUserCAKeys
      krl: {path: /etc/ssh/revoked.krl, issuer: user} # RevokedKeys
    on_change: [systemctl, try-reload-or-restart, ssh]
