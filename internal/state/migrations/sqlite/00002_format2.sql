-- +goose Up

-- Identity: what the ledger's IDs and keys refer to.
ALTER TABLE jobs ADD registry           TEXT    NOT NULL DEFAULT '{}'; -- the connections and steps, with their IDs
ALTER TABLE jobs ADD source             TEXT    NOT NULL DEFAULT '{}'; -- a state.SourceBinding
ALTER TABLE jobs ADD key_rules          TEXT    NOT NULL DEFAULT '';   -- the rules of the complete spelling index
ALTER TABLE jobs ADD has_spellings      INTEGER NOT NULL DEFAULT 0;    -- 0 while the spelling index is empty
ALTER TABLE jobs ADD indexed_definition TEXT    NOT NULL DEFAULT '';   -- the definition whose owners are all stored

-- Field state: a job that has run in format 1 has none yet.
ALTER TABLE jobs ADD backfill_phase     INTEGER NOT NULL DEFAULT 0;    -- a state.BackfillPhase
UPDATE jobs SET backfill_phase = 2 WHERE definition <> '';

-- Restoration: detecting a restored backup, and reconciling it.
ALTER TABLE jobs ADD location_id        TEXT    NOT NULL DEFAULT '';   -- the file or table in which the job last ran
ALTER TABLE jobs ADD generation         INTEGER NOT NULL DEFAULT 0;    -- also in the name of a file beside this one
ALTER TABLE jobs ADD is_restoring       INTEGER NOT NULL DEFAULT 0;    -- 1 until the job has been reconciled
ALTER TABLE jobs ADD restored_version   INTEGER NOT NULL DEFAULT 0;    -- the last_version of the backup

-- Deletes: a state.DeleteCheck.
ALTER TABLE jobs ADD swept_read         INTEGER NOT NULL DEFAULT 0;    -- the read that began the last complete sweep
ALTER TABLE jobs ADD checked_read       INTEGER NOT NULL DEFAULT 0;    -- the swept_read whose missing keys are marked
ALTER TABLE jobs ADD deletes_due_at     INTEGER NOT NULL DEFAULT 0;    -- when to check the missing keys again
ALTER TABLE jobs ADD excluded_due_at    INTEGER NOT NULL DEFAULT 0;    -- when to check the keys that `where` excludes
ALTER TABLE jobs ADD missing_count      INTEGER NOT NULL DEFAULT 0;    -- the keys that wait for on_delete
ALTER TABLE jobs ADD missing_samples    BLOB;                          -- a few of those keys

-- Rechecks: a state.RecheckTimes.
ALTER TABLE jobs ADD recheck_due_at     INTEGER NOT NULL DEFAULT 0;    -- when lookups may next be repeated
ALTER TABLE jobs ADD api_recheck_due_at INTEGER NOT NULL DEFAULT 0;    -- the same for those that cost API calls

-- Health: a state.Snapshot. jobs.announced holds JSON once the job's webhook has been checked.
ALTER TABLE jobs ADD polled_at          INTEGER NOT NULL DEFAULT 0;    -- the latest poll of a long run in progress
ALTER TABLE jobs ADD progress_at        INTEGER NOT NULL DEFAULT 0;    -- when that run last made progress
ALTER TABLE jobs ADD daemon_started_at  INTEGER NOT NULL DEFAULT 0;    -- 0 unless a daemon is expected
ALTER TABLE runs ADD is_maintenance     INTEGER NOT NULL DEFAULT 0;    -- 1 for an undo or a repair
ALTER TABLE blocks ADD queued_at        INTEGER NOT NULL DEFAULT 0;    -- 0 for retries, and for a block of format 1
CREATE INDEX runs_ok ON runs (job, started_at) WHERE ok = 1;
CREATE INDEX blocks_changes ON blocks (job, id) WHERE queued_at > 0;
CREATE INDEX rejects_in_doubt ON rejects (job, last_at) WHERE code = 'IN_DOUBT';

-- Problems: the conditions that outlast a run. They replace jobs.held_deletes.
CREATE TABLE problems (
    job     INTEGER NOT NULL,
    code    TEXT    NOT NULL,
    message TEXT    NOT NULL,
    since   INTEGER NOT NULL,
    PRIMARY KEY (job, code)
);
INSERT INTO problems SELECT id, 'DELETES_HELD', held_deletes, unixepoch() * 1000 FROM jobs WHERE held_deletes <> '';
ALTER TABLE jobs DROP COLUMN held_deletes;

-- Holds: the work that waits for approval.
ALTER TABLE jobs ADD approved_at        INTEGER NOT NULL DEFAULT 0;    -- the deletes held by then are released
ALTER TABLE rejects ADD held_fields     TEXT    NOT NULL DEFAULT '';   -- ledger.Record.HeldFields, one to a line
CREATE INDEX rejects_held ON rejects (job, code, held_fields, key) WHERE held_fields <> '' AND due_at IS NULL;
CREATE INDEX rejects_first ON rejects (job, first_at) WHERE first_at > 0 AND held_fields = '';

-- Limits: the amounts that count against one for 24 hours.
CREATE TABLE counters (
    job    INTEGER NOT NULL,
    name   TEXT    NOT NULL,
    hour   INTEGER NOT NULL, -- Unix time, in hours
    amount INTEGER NOT NULL,
    PRIMARY KEY (job, name, hour)
);

-- Retries: when every retried reject of a large cause last failed again.
CREATE TABLE failed_probes (
    job       INTEGER NOT NULL,
    step      TEXT    NOT NULL,
    code      TEXT    NOT NULL,
    failed_at INTEGER NOT NULL,
    PRIMARY KEY (job, step, code)
);
CREATE INDEX rejects_cause_due ON rejects (job, step, code, due_at, last_at);

-- Turns: the objects in which a job creates the records that it does not find.
CREATE TABLE turns (
    job         INTEGER NOT NULL,
    target      BLOB    NOT NULL, -- the target's identity and the object's name
    object      INTEGER NOT NULL, -- the object's ID in the job
    ticket      INTEGER NOT NULL, -- of the job's latest turn; the lowest is granted first
    is_released INTEGER NOT NULL,
    PRIMARY KEY (job, target)
);

-- Key snapshots: the target keys that an object had before a large load.
CREATE TABLE key_snapshots (
    job          INTEGER NOT NULL,
    key_space    INTEGER NOT NULL,
    last_version INTEGER NOT NULL,
    data         BLOB    NOT NULL, -- a ledger.KeySnapshot
    PRIMARY KEY (job, key_space)
);

-- Change log: what each run has written.
CREATE TABLE changes (
    job       INTEGER NOT NULL,
    id        INTEGER NOT NULL,
    run       TEXT    NOT NULL,
    sent_at   INTEGER NOT NULL,
    first_key BLOB    NOT NULL, -- the lowest and the highest source key
    last_key  BLOB    NOT NULL,
    key_mask  INTEGER NOT NULL, -- a Bloom filter of the source keys
    data      BLOB    NOT NULL, -- a ledger.ChangeBlock
    PRIMARY KEY (job, id)
);
CREATE INDEX changes_sent ON changes (job, sent_at);
CREATE INDEX changes_run ON changes (job, run, id);
