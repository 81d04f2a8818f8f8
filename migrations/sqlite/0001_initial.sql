-- The Postgres schema beside this one has the same tables and columns; the comments are here only.
-- Times are Unix seconds. `kind` is 0 for X.509 and 1 for SSH. A `record` is JSON.

-- One row. Every commit updates it first, so writers take turns and ids are in commit order.
CREATE TABLE meta (
    id               INTEGER PRIMARY KEY,
    sequence         INTEGER NOT NULL,
    -- Each epoch rises with any change to what a replica may have cached.
    access_epoch     INTEGER NOT NULL,
    issuer_epoch     INTEGER NOT NULL,
    compromise_epoch INTEGER NOT NULL,
    -- The id of the master key that new secrets are sealed under; null until the database is set up.
    master_key       BLOB
) STRICT;
INSERT INTO meta VALUES (1, 0, 0, 0, 0, NULL);

-- Issuers, policies, provisioners and tokens.
CREATE TABLE resources (
    collection  TEXT NOT NULL,
    name        TEXT NOT NULL,
    secret_hash BLOB UNIQUE,
    record      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
) STRICT;

-- What each name holds now. A deleted name keeps its row, with no `issued_id`, so that generations never restart.
CREATE TABLE certificates (
    kind        INTEGER NOT NULL,
    name        TEXT NOT NULL,
    revision    INTEGER NOT NULL,
    generation  INTEGER NOT NULL,
    issued_id   INTEGER,
    policy      TEXT,
    issuer      TEXT,
    not_after   INTEGER,
    renew_at    INTEGER,
    revoked     INTEGER NOT NULL,
    -- With `auto_renew`: when the renewer looks next, and the state of the issuer when it last did.
    check_at    INTEGER,
    check_stamp INTEGER,
    record      TEXT,
    sealed_key  BLOB,
    PRIMARY KEY (kind, name)
) STRICT;
CREATE INDEX certificates_by_end ON certificates (kind, not_after, name);
CREATE INDEX certificates_by_renewal ON certificates (kind, renew_at, name);
CREATE INDEX certificates_by_issuer ON certificates (kind, issuer, not_after, name);
CREATE INDEX certificates_by_policy ON certificates (kind, policy, name) WHERE policy IS NOT NULL;
CREATE INDEX certificates_revoked ON certificates (kind, revoked, name) WHERE revoked = 1;
CREATE INDEX certificates_to_check ON certificates (kind, check_at) WHERE check_at IS NOT NULL;
CREATE INDEX certificates_by_stamp ON certificates (kind, issuer, check_stamp) WHERE check_stamp IS NOT NULL;

-- The labels, SANs and principals that lists filter by.
CREATE TABLE tags (
    kind INTEGER NOT NULL,
    tag  TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (kind, tag, name)
) STRICT, WITHOUT ROWID;

-- Every generation. An import has no `serial` or `issuer_key`; an intermediate's certificate has no `name`.
CREATE TABLE issued (
    id          INTEGER PRIMARY KEY,
    kind        INTEGER NOT NULL,
    serial      BLOB,
    name        TEXT,
    generation  INTEGER NOT NULL,
    policy      TEXT,
    issuer_key  TEXT,
    -- The first 64 bits of the id of the certified key.
    key_hash    INTEGER NOT NULL,
    not_after   INTEGER NOT NULL,
    record      TEXT NOT NULL,
    certificate BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX issued_by_serial ON issued (kind, serial);
CREATE INDEX issued_by_name ON issued (kind, name, generation);
CREATE INDEX issued_by_issuer_key ON issued (issuer_key, not_after);
-- In runs of ids, so that a commit writes to the last few pages and not to one at random for each certificate.
CREATE INDEX issued_by_key ON issued ((id / 2048), key_hash);

-- All that a CRL or a KRL needs. The highest `sequence` under a key is the version of its list.
CREATE TABLE revocations (
    issued_id  INTEGER PRIMARY KEY,
    issuer_key TEXT NOT NULL,
    sequence   INTEGER NOT NULL,
    serial     BLOB NOT NULL,
    not_after  INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL,
    reason     TEXT NOT NULL
) STRICT;
CREATE INDEX revocations_by_issuer_key ON revocations (issuer_key, sequence);

-- Keys that are not signed again. `scope` is JSON: null for all names, or the names of the caller who reported it.
CREATE TABLE compromised_keys (
    key_id BLOB NOT NULL,
    scope  TEXT NOT NULL
) STRICT;
CREATE INDEX compromised_keys_by_id ON compromised_keys (key_id);

-- The latest CRL of each issuer key, so that every replica serves the same bytes.
CREATE TABLE crls (
    issuer_key TEXT PRIMARY KEY,
    number     INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    signed_at  INTEGER NOT NULL,
    der        BLOB NOT NULL
) STRICT;

CREATE TABLE events (
    id     INTEGER PRIMARY KEY,
    time   INTEGER NOT NULL,
    name   TEXT NOT NULL,
    policy TEXT,
    record TEXT NOT NULL
) STRICT;
