-- 10,000 accounts in 94105 and 500 elsewhere. Every seventh name has a quote and a backslash.
CREATE TABLE accounts (
    id         INT PRIMARY KEY AUTO_INCREMENT,
    name       VARCHAR(300),
    postal     VARCHAR(10),
    visits     INT NOT NULL DEFAULT 0,
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    KEY (updated_at)
);
CREATE TABLE digits (d INT);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
INSERT INTO accounts (id, name, postal)
SELECT n, CONCAT(IF(n % 7 = 0, 'O''Hare \\ "Co" ', 'Company '), n), IF(n <= 10000, '94105', '10001')
FROM (SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n FROM digits a, digits b, digits c, digits d, digits e) numbers
WHERE n <= 10500;
