-- A customer table as an old ERP has it.
CREATE TABLE customers (
    cust_id             INT PRIMARY KEY AUTO_INCREMENT,
    cust_name           VARCHAR(300),
    addr1               VARCHAR(80),
    town                VARCHAR(40),
    zip                 VARCHAR(10),
    ship_zip            VARCHAR(10),
    tel                 VARCHAR(30),
    `Web Site`          VARCHAR(120),
    employees           INT,
    turnover            DECIMAL(12, 2),
    owner_id            INT,
    `in`                VARCHAR(5),
    password_changed_at DATETIME,
    touched             TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
);
INSERT INTO customers (cust_name, addr1, town, zip, ship_zip, tel, `Web Site`, employees, turnover, owner_id) VALUES
    ('Acme', '1 Main St', 'Boston', '02134', '02139', '555-0100', 'acme.example', 12, 1500, 7),
    ('Globex', NULL, 'Austin', '73301', NULL, NULL, NULL, NULL, NULL, 8);
