-- An old ERP's customers: Latin-1, terse names, padded codes, a zero date, a
-- stamp that is NULL until the first edit and has no index, and three bad rows.
SET sql_mode = '';
SET NAMES utf8mb4;
CREATE TABLE tblCustomer (
    CustNo       INT(6) UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
    CustName     VARCHAR(60),
    Addr1        VARCHAR(60) NOT NULL DEFAULT '',
    City         VARCHAR(60) NOT NULL DEFAULT '',
    Zip          CHAR(10),
    `Phone No`   VARCHAR(30),
    CustType     CHAR(1) NOT NULL DEFAULT 'C',
    CreditLimit  DECIMAL(10,2),
    FirstOrder   DATE NOT NULL DEFAULT '0000-00-00',
    DelFlag      CHAR(1) NOT NULL DEFAULT 'N',
    DateAdded    DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
    LastModified DATETIME ON UPDATE CURRENT_TIMESTAMP
) DEFAULT CHARSET = latin1;

INSERT INTO tblCustomer (CustNo, CustName, Addr1, City, Zip, `Phone No`, CustType, CreditLimit, FirstOrder, DelFlag, DateAdded, LastModified)
WITH RECURSIVE tens (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM tens WHERE n < 99),
    numbers (n) AS (SELECT tens.n * 12 + twelve.n + 1 FROM tens, tens twelve WHERE twelve.n < 12)
SELECT 1000 + n,
    CONCAT(ELT(1 + n % 4, 'Müller', 'Côté & Fils', 'O''Hare', 'NORTHSIDE'), ELT(1 + n % 3, ' Tools ', ' Freight ', ' Supply '), n, IF(n % 7, '', '  ')),
    CONCAT(n, ' Mill Rd'), ELT(1 + n % 3, 'Boston', 'Salem', 'Lowell'), LPAD(1800 + n % 400, 5, '0'),
    IF(n % 5, CONCAT('555-01', LPAD(n % 100, 2, '0')), NULL), IF(n % 9, 'C', 'P'), n % 20 * 250.25,
    IF(n % 6, '2009-03-02' + INTERVAL n DAY, '0000-00-00'), IF(n % 25, 'N', 'Y'),
    '2009-03-01 09:00:00' + INTERVAL n DAY, IF(n % 2, NULL, '2021-06-01 12:00:00' + INTERVAL n HOUR)
FROM numbers;

UPDATE tblCustomer SET CustName = NULL, LastModified = NULL WHERE CustNo = 1017;
UPDATE tblCustomer SET City = 'Salem (use the back gate, ask at the office first)', LastModified = NULL WHERE CustNo = 1203;
UPDATE tblCustomer SET CustType = 'X', LastModified = NULL WHERE CustNo = 1611;
