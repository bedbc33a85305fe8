CREATE TABLE customers (
    id INT PRIMARY KEY, name VARCHAR(80), postal CHAR(5), phone VARCHAR(20), website VARCHAR(80), head_office_id INT,
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at)
);
CREATE TABLE contacts (
    id INT PRIMARY KEY, customer_id INT, surname VARCHAR(120), email VARCHAR(80),
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at)
);
CREATE TABLE orders (
    id INT PRIMARY KEY, customer_id INT, seller_email VARCHAR(80), status CHAR(1), placed_on DATE, net DECIMAL(10,2),
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at)
);
CREATE TABLE order_lines (order_id INT, line INT, sku VARCHAR(20), quantity INT, PRIMARY KEY (order_id, line));

INSERT INTO customers (id, name, postal, phone, website, head_office_id) VALUES
    (1, 'Bakery North', '01234', '555-0101', 'north.example', 2),
    (2, 'Bakery Region', '01234', NULL, NULL, 3),
    (3, 'Bakery Group', '94105', '555-0103', NULL, NULL),
    (4, 'Optics', '10001', '555-0104', NULL, NULL);
INSERT INTO contacts (id, customer_id, surname, email) VALUES
    (1, 1, 'Buyer', 'Buyer@example.com'), (2, 1, 'Accounts', 'accounts@example.com'), (3, 3, 'Legal', 'legal@example.com'),
    (4, 4, 'Reception', 'reception@example.com'), (5, 5, 'Early', 'early@example.com');
INSERT INTO orders (id, customer_id, seller_email, status, placed_on, net) VALUES
    (10, 1, 'EAST@example.com', 'P', '2026-12-31', 10.01), (11, 4, 'west@example.com', 'N', '2027-01-02', 250);
INSERT INTO order_lines VALUES (10, 1, 'FLOUR', 3), (10, 2, 'YEAST', 1), (11, 1, 'LENS', 2);
