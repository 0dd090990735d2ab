-- about: YEAR 0000 and both ends of its range; BIT at widths around a byte, with the top bit set; both as keys
-- setup
CREATE TABLE flags (id INT PRIMARY KEY, y YEAR, b1 BIT(1), b7 BIT(7), b8 BIT(8), b9 BIT(9), b33 BIT(33), b63 BIT(63), b64 BIT(64), after_bits INT UNSIGNED, signed_tail INT);
INSERT INTO flags VALUES
  (1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
  (2, 1901, 1, 127, 255, 511, 0x1FFFFFFFF, 0x7FFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF, 4294967295, -1),
  (3, 2155, 1, 64, 128, 256, 0x100000000, 0x4000000000000000, 0x8000000000000000, 2147483648, -2147483648),
  (4, '0', 0, 1, 48, 1, 1, 1, 0x0102030405060708, 1, 1),
  (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE by_year (y YEAR PRIMARY KEY, n INT);
INSERT INTO by_year VALUES (0, 1), (1901, 2), (1969, 3), (1970, 4), (1999, 5), (2000, 6), (2069, 7), (2155, 8);
CREATE TABLE by_bits (b BIT(64) PRIMARY KEY, n INT);
INSERT INTO by_bits VALUES (0, 1), (48, 2), (49, 3), (0x3132, 4), (0x7FFFFFFFFFFFFFFF, 5), (0x8000000000000000, 6), (0xFFFFFFFFFFFFFFFE, 7), (0xFFFFFFFFFFFFFFFF, 8);
-- changes
INSERT INTO flags SELECT id + 100, y, b1, b7, b8, b9, b33, b63, b64, after_bits, signed_tail FROM flags;
UPDATE by_year SET n = 10 WHERE n = 1;
DELETE FROM by_year WHERE n = 6;
UPDATE by_bits SET n = 80 WHERE n = 8;
DELETE FROM by_bits WHERE n = 6;
