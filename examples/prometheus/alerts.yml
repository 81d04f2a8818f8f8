# Alerts for a Prometheus job named `steadycert` that scrapes each replica's --metrics-listen.
# Every replica reports the same database gauges, so they are aggregated with min or max. Counters are per replica.
groups:
  - name: steadycert
    rules:
      - alert: SteadycertDown
        expr: up{job="steadycert"} == 0 or absent(up{job="steadycert"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A steadycert replica cannot be scraped.

      - alert: SteadycertDatabaseDown
        expr: steadycert_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its database. See its log for the cause."

      - alert: SteadycertRootDue
        expr: max by (job) (steadycert_roots_due) > 0
        labels: {severity: warning}
        annotations:
          summary: A root, imported or external CA is in the last third of its lifetime. Rotate it with a higher key_version.

      - alert: SteadycertIssuerExpiring
        expr: min by (job) (steadycert_issuer_nearest_expiry_seconds) < 30 * 86400
        labels: {severity: critical}
        annotations:
          summary: An issuer's chain expires within 30 days or has expired. All its certificates expire with it.

      - alert: SteadycertRenewalsFailing
        # A failed renewal is retried at least once an hour.
        expr: sum by (job, kind) (increase(steadycert_renewal_failures_total[90m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Automatic renewal of {{ $labels.kind }} certificates is failing. See the renewal_failed events."

      - alert: SteadycertCertificateExpiring
        # This threshold suits lifetimes of weeks or more. Keep it below your shortest renew_before.
        expr: min by (job, kind) (steadycert_certificate_nearest_expiry_seconds{kind="x509"}) < 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A certificate expires in {{ $value | humanizeDuration }} and has not been renewed.

      - alert: SteadycertCertificatesExpired
        # This alert fires until the certificate is renewed or deleted.
        expr: max by (job) (steadycert_certificates{kind="x509", state="expired"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} certificates have expired."

      - alert: SteadycertReissuingInALoop
        # Raise the threshold if specs change this often on purpose.
        expr: sum by (job, kind) (increase(steadycert_reissues_total{reason="spec_changed"}[1h])) > 100
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Specs keep changing. Two clients may be writing different specs to the same name.

      - alert: SteadycertClockWrong
        expr: abs(steadycert_clock_skew_seconds) > 60 or increase(steadycert_clock_jumps_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.instance }} has jumped, or differs from the Postgres server's clock.

      - alert: SteadycertErrors
        expr: sum by (job, code) (rate(steadycert_errors_total{code=~"internal|unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests keep failing with the error code {{ $labels.code }}.

      - alert: SteadycertShedding
        expr: sum by (job, limit) (rate(steadycert_shed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.limit }} limit keeps shedding requests.
