x509_certificates:
  web:
    spec: {sans: [web.internal], lifetime: 30d}
    files:
      key: tls/web.key
      fullchain: tls/web.crt # nginx needs the intermediates in the same file.
      ca: tls/ca.pem
    # nginx cannot start before the files exist, so the first run has nothing to reload.
    on_change: [sh, -c, 'test ! -e nginx.pid || nginx -p "$PWD" -c nginx.conf -e stderr -s reload']
