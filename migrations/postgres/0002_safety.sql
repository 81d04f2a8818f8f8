ALTER TABLE certificates ADD COLUMN scheduled_at BIGINT;
CREATE INDEX certificates_by_schedule_time ON certificates (kind, scheduled_at) WHERE check_stamp IS NOT NULL;
UPDATE certificates SET check_at = 0
WHERE kind IN (0, 1) AND check_stamp IS NOT NULL
  AND name IN (SELECT name FROM events WHERE time > extract(epoch FROM now()));

-- A spec can contain an escaped NUL, which the JSON operators reject.
UPDATE resources
SET record = '{"sent":{"spec":{"allow_any_subject":true,' || replace(
    substr(record, length('{"sent":{"spec":{') + 1),
    ',"normalized":{"type":"jwt",', ',"normalized":{"type":"jwt","allow_any_subject":true,')
WHERE collection = 'provisioner' AND name IN (
  SELECT name
  FROM (SELECT name, replace(record, '\u0000', '\u0020')::json -> 'normalized' AS spec
        FROM resources WHERE collection = 'provisioner') provisioners
  WHERE spec ->> 'admin' = 'false' AND rtrim(spec ->> 'issuer', '/') NOT IN (
      'accounts.google.com', 'gitlab.com', 'https://accounts.google.com', 'https://agent.buildkite.com',
      'https://api.pulumi.com/oidc', 'https://app.eu.terraform.io', 'https://app.terraform.io',
      'https://appleid.apple.com', 'https://codeberg.org/api/actions', 'https://gitlab.com',
      'https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0', 'https://oauth2.sigstore.dev/auth',
      'https://oidc.circleci.com', 'https://oidc.vercel.com', 'https://token.actions.githubusercontent.com',
      'https://www.facebook.com')
    AND NOT EXISTS (
      SELECT 1 FROM json_object_keys(spec -> 'claims') claim WHERE claim NOT IN (
          'iss', 'aud', 'exp', 'nbf', 'iat', 'nonce', 'typ', 'ver', 'email_verified')));

-- A stored CRL may lack entries that are now listed. Keep its number, and have it signed again.
UPDATE crls SET version = -1;
