-- +goose Up
-- The SQLite migration explains the tables and columns.

-- Identity
ALTER TABLE jobs ADD registry           TEXT   NOT NULL DEFAULT '{}';
ALTER TABLE jobs ADD source             TEXT   NOT NULL DEFAULT '{}';
ALTER TABLE jobs ADD key_rules          TEXT   NOT NULL DEFAULT '';
ALTER TABLE jobs ADD has_spellings      BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD indexed_definition TEXT   NOT NULL DEFAULT '';

-- Field state
ALTER TABLE jobs ADD backfill_phase     BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET backfill_phase = 2 WHERE definition <> '';

-- Restoration
ALTER TABLE jobs ADD location_id        TEXT   NOT NULL DEFAULT '';
ALTER TABLE jobs ADD generation         BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD is_restoring       BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD restored_version   BIGINT NOT NULL DEFAULT 0;

-- Deletes
ALTER TABLE jobs ADD swept_read         BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD checked_read       BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD deletes_due_at     BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD excluded_due_at    BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD missing_count      BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD missing_samples    BYTEA;

-- Rechecks
ALTER TABLE jobs ADD recheck_due_at     BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD api_recheck_due_at BIGINT NOT NULL DEFAULT 0;

-- Health
ALTER TABLE jobs ADD polled_at          BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD progress_at        BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD daemon_started_at  BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD is_maintenance     BIGINT NOT NULL DEFAULT 0;
ALTER TABLE blocks ADD queued_at        BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_ok ON runs (job, started_at) WHERE ok = 1;
CREATE INDEX blocks_changes ON blocks (job, id) WHERE queued_at > 0;
CREATE INDEX rejects_in_doubt ON rejects (job, last_at) WHERE code = 'IN_DOUBT';

-- Problems
CREATE TABLE problems (
    job     BIGINT NOT NULL,
    code    TEXT   NOT NULL,
    message TEXT   NOT NULL,
    since   BIGINT NOT NULL,
    PRIMARY KEY (job, code)
);
INSERT INTO problems SELECT id, 'DELETES_HELD', held_deletes, now_ms() FROM jobs WHERE held_deletes <> '';
ALTER TABLE jobs DROP COLUMN held_deletes;

-- Holds
ALTER TABLE jobs ADD approved_at        BIGINT NOT NULL DEFAULT 0;
ALTER TABLE rejects ADD held_fields     TEXT   NOT NULL DEFAULT '';
CREATE INDEX rejects_held ON rejects (job, code, held_fields, key) WHERE held_fields <> '' AND due_at IS NULL;
CREATE INDEX rejects_first ON rejects (job, first_at) WHERE first_at > 0 AND held_fields = '';

-- Limits
CREATE TABLE counters (
    job    BIGINT NOT NULL,
    name   TEXT   NOT NULL,
    hour   BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (job, name, hour)
);

-- Retries
CREATE TABLE failed_probes (
    job       BIGINT NOT NULL,
    step      TEXT   NOT NULL,
    code      TEXT   NOT NULL,
    failed_at BIGINT NOT NULL,
    PRIMARY KEY (job, step, code)
);
CREATE INDEX rejects_cause_due ON rejects (job, step, code, due_at, last_at) WHERE step <> '';

-- Turns
CREATE TABLE turns (
    job         BIGINT NOT NULL,
    target      BYTEA  NOT NULL,
    object      BIGINT NOT NULL,
    ticket      BIGINT NOT NULL,
    is_released BIGINT NOT NULL,
    PRIMARY KEY (job, target)
);

-- Key snapshots
CREATE TABLE key_snapshots (
    job          BIGINT NOT NULL,
    key_space    BIGINT NOT NULL,
    last_version BIGINT NOT NULL,
    data         BYTEA  NOT NULL,
    PRIMARY KEY (job, key_space)
);

-- Change log
CREATE TABLE changes (
    job       BIGINT NOT NULL,
    id        BIGINT NOT NULL,
    run       TEXT   NOT NULL,
    sent_at   BIGINT NOT NULL,
    first_key BYTEA  NOT NULL,
    last_key  BYTEA  NOT NULL,
    key_mask  BIGINT NOT NULL,
    data      BYTEA  NOT NULL,
    PRIMARY KEY (job, id)
);
CREATE INDEX changes_sent ON changes (job, sent_at);
CREATE INDEX changes_run ON changes (job, run, id);
