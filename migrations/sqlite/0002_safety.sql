-- The Postgres migration beside this one makes the same changes; the comments are here only.

-- With `auto_renew`: when `check_at` was computed. A future value shows that the clock was ahead at that time.
ALTER TABLE certificates ADD COLUMN scheduled_at INTEGER;
CREATE INDEX certificates_by_schedule_time ON certificates (kind, scheduled_at) WHERE check_stamp IS NOT NULL;
-- Format 1 has no such column, so the renewer checks every name that has a future-dated event.
UPDATE certificates SET check_at = 0
WHERE kind IN (0, 1) AND check_stamp IS NOT NULL AND name IN (SELECT name FROM events WHERE time > unixepoch());

-- A provisioner needs a claim that restricts its callers, or `allow_any_subject`. One that has neither gets the field,
-- unless it is `admin` or its issuer is public: the server suspends those. The record is edited as text, so that the
-- rest of the spec stays exactly as it was sent.
UPDATE resources
SET record = '{"sent":{"spec":{"allow_any_subject":true,' || replace(
    substr(record, length('{"sent":{"spec":{') + 1),
    ',"normalized":{"type":"jwt",', ',"normalized":{"type":"jwt","allow_any_subject":true,')
WHERE collection = 'provisioner' AND NOT record ->> '$.normalized.admin'
  AND rtrim(record ->> '$.normalized.issuer', '/') NOT IN (
      'accounts.google.com', 'gitlab.com', 'https://accounts.google.com', 'https://agent.buildkite.com',
      'https://api.pulumi.com/oidc', 'https://app.eu.terraform.io', 'https://app.terraform.io',
      'https://appleid.apple.com', 'https://codeberg.org/api/actions', 'https://gitlab.com',
      'https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0', 'https://oauth2.sigstore.dev/auth',
      'https://oidc.circleci.com', 'https://oidc.vercel.com', 'https://token.actions.githubusercontent.com',
      'https://www.facebook.com')
  AND NOT EXISTS (
      SELECT 1 FROM json_each(record, '$.normalized.claims') WHERE key NOT IN (
          'iss', 'aud', 'exp', 'nbf', 'iat', 'nonce', 'typ', 'ver', 'email_verified'));

-- A stored CRL may lack entries that are now listed. Keep its number, and have it signed again.
UPDATE crls SET version = -1;
