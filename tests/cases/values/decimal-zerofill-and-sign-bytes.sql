-- about: DECIMAL with ZEROFILL, and values whose two's complement needs a sign byte
-- setup
CREATE TABLE sums (id INT PRIMARY KEY, filled DECIMAL(8,2) ZEROFILL, whole DECIMAL(38,0), fraction DECIMAL(30,30), d9 DECIMAL(9,0), d10 DECIMAL(10,1), d19 DECIMAL(19,0));
INSERT INTO sums VALUES (1, 1.5, REPEAT('9', 38), 0.5, 127, 12.8, 9223372036854775807), (2, 0, CONCAT('-', REPEAT('9', 38)), -0.5, -128, -12.9, 9223372036854775808),
  (3, 999999.99, 18446744073709551616, 0, 32768, -3276.8, -9223372036854775809), (4, NULL, -1, NULL, -999999999, 0.1, 0);
-- changes
INSERT INTO sums SELECT id + 100, filled, whole, fraction, d9, d10, d19 FROM sums;
