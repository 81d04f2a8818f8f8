-- The SQLite schema beside this one explains the tables. Text sorts by bytes, as it does there.

CREATE TABLE meta (
    id               BIGINT PRIMARY KEY,
    sequence         BIGINT NOT NULL,
    access_epoch     BIGINT NOT NULL,
    issuer_epoch     BIGINT NOT NULL,
    compromise_epoch BIGINT NOT NULL,
    master_key       BYTEA
);
INSERT INTO meta VALUES (1, 0, 0, 0, 0, NULL);

CREATE TABLE resources (
    collection  TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    secret_hash BYTEA UNIQUE,
    record      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);

CREATE TABLE certificates (
    kind        BIGINT NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    revision    BIGINT NOT NULL,
    generation  BIGINT NOT NULL,
    issued_id   BIGINT,
    policy      TEXT COLLATE "C",
    issuer      TEXT COLLATE "C",
    not_after   BIGINT,
    renew_at    BIGINT,
    revoked     BIGINT NOT NULL,
    check_at    BIGINT,
    check_stamp BIGINT,
    record      TEXT,
    sealed_key  BYTEA,
    PRIMARY KEY (kind, name)
);
-- Partial, so that a plan made on an empty table cannot search one of these by `kind` alone.
CREATE INDEX certificates_by_end ON certificates (kind, not_after, name) WHERE not_after IS NOT NULL;
CREATE INDEX certificates_by_renewal ON certificates (kind, renew_at, name) WHERE renew_at IS NOT NULL;
CREATE INDEX certificates_by_issuer ON certificates (kind, issuer, not_after, name) WHERE issuer IS NOT NULL;
CREATE INDEX certificates_by_policy ON certificates (kind, policy, name) WHERE policy IS NOT NULL;
CREATE INDEX certificates_revoked ON certificates (kind, revoked, name) WHERE revoked = 1;
CREATE INDEX certificates_to_check ON certificates (kind, check_at) WHERE check_at IS NOT NULL;
CREATE INDEX certificates_by_stamp ON certificates (kind, issuer, check_stamp) WHERE check_stamp IS NOT NULL;

CREATE TABLE tags (
    kind BIGINT NOT NULL,
    tag  TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, tag, name)
);

CREATE TABLE issued (
    id          BIGINT PRIMARY KEY,
    kind        BIGINT NOT NULL,
    serial      BYTEA,
    name        TEXT COLLATE "C",
    generation  BIGINT NOT NULL,
    policy      TEXT COLLATE "C",
    issuer_key  TEXT COLLATE "C",
    key_hash    BIGINT NOT NULL,
    not_after   BIGINT NOT NULL,
    record      TEXT NOT NULL,
    certificate BYTEA NOT NULL
);
CREATE UNIQUE INDEX issued_by_serial ON issued (kind, serial) WHERE serial IS NOT NULL;
CREATE INDEX issued_by_name ON issued (kind, name, generation) WHERE name IS NOT NULL;
CREATE INDEX issued_by_issuer_key ON issued (issuer_key, not_after);
CREATE INDEX issued_by_key ON issued ((id / 2048), key_hash);

CREATE TABLE revocations (
    issued_id  BIGINT PRIMARY KEY,
    issuer_key TEXT COLLATE "C" NOT NULL,
    sequence   BIGINT NOT NULL,
    serial     BYTEA NOT NULL,
    not_after  BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL,
    reason     TEXT NOT NULL
);
CREATE INDEX revocations_by_issuer_key ON revocations (issuer_key, sequence);

CREATE TABLE compromised_keys (
    key_id BYTEA NOT NULL,
    scope  TEXT NOT NULL
);
CREATE INDEX compromised_keys_by_id ON compromised_keys (key_id);

CREATE TABLE crls (
    issuer_key TEXT COLLATE "C" PRIMARY KEY,
    number     BIGINT NOT NULL,
    version    BIGINT NOT NULL,
    signed_at  BIGINT NOT NULL,
    der        BYTEA NOT NULL
);

CREATE TABLE events (
    id     BIGINT PRIMARY KEY,
    time   BIGINT NOT NULL,
    name   TEXT COLLATE "C" NOT NULL,
    policy TEXT COLLATE "C",
    record TEXT NOT NULL
);
