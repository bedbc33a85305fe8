CREATE TABLE accounts (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    postal     TEXT NOT NULL,
    updated_at DATETIME NOT NULL
);

WITH RECURSIVE
    ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1500),
    trades(n, trade) AS (VALUES (0, 'Bakery'), (1, 'Freight'), (2, 'Optics'), (3, 'Print Works'), (4, 'Tool & Die'))
INSERT INTO accounts
SELECT id, trade || ' ' || id, iif(id <= 1200, '94105', '10001'), datetime('now', '-' || id || ' hours')
FROM ids JOIN trades ON n = id % 5;
