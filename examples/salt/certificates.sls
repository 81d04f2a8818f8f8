# Deploys a TLS certificate for nginx. The pillar `steadycert` must set `url` and `token`; its other keys are optional.
#
#   salt-call --local --file-root . --pillar-root /srv/pillar state.apply certificates sync_mods=states test=True
{% set settings = pillar['steadycert'] %}
{% set tls_directory = settings.get('folder', '/etc/nginx/tls') %}

certificates:
  steadycert.applied:
    - document:
        x509_certificates:
          {{ ('web-' ~ grains['id']) | tojson }}:
            spec:
              sans: {{ settings.get('sans', [grains['id']]) | tojson }}
            files:
              key:
                path: {{ (tls_directory ~ '/web.key') | tojson }}
                mode: "0640" # Salt reads an unquoted 0640 as the number 640, which is rejected.
              fullchain: {{ (tls_directory ~ '/web.crt') | tojson }}
            # Unlike a `watch` requisite, this command is retried on the next run if it fails.
            on_change: {{ settings.get('reload', ['systemctl', 'try-reload-or-restart', 'nginx']) | tojson }}
