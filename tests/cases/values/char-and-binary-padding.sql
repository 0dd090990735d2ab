-- about: CHAR drops trailing spaces in every charset and BINARY keeps its zero padding; lengths on both sides of the one-byte length prefix
-- setup
CREATE TABLE padded (id INT PRIMARY KEY, c0 CHAR(0), c5 CHAR(5), c63 CHAR(63), c64 CHAR(64), c255 CHAR(255),
  west CHAR(255) CHARACTER SET latin1, two CHAR(5) CHARACTER SET ucs2, four CHAR(5) CHARACTER SET utf32, little CHAR(5) CHARACTER SET utf16le,
  v63 VARCHAR(63), v64 VARCHAR(64), b0 BINARY(0), b3 BINARY(3), b255 BINARY(255), vb255 VARBINARY(255), vb256 VARBINARY(256),
  tt TINYTEXT, mt MEDIUMTEXT, tb TINYBLOB, mb MEDIUMBLOB) DEFAULT CHARSET = utf8mb4;
INSERT INTO padded VALUES
  (1, '', 'a  ', ' b ', 'c\t ', '     ', 'é  ', 'Ā ', '🦉 ', '† ', 'a  ', '  ', '', 'a', 'a ', 'a\0', 'a ', 'a ', ' ', 0x00, 0x2000),
  (2, '', '', '', '', '', '', '', '', '', '', '', '', '', '', '', '', '', '', '', ''),
  (3, '', '🦉🦉🦉🦉🦉', REPEAT('🦉', 63), REPEAT('🦉', 64), REPEAT('🦉', 255), REPEAT('ÿ', 255), 'abcde', 'abcde', 'abcde', REPEAT('🦉', 63), REPEAT('🦉', 64),
    '', 0x202020, REPEAT(0xFF, 255), REPEAT(0x00, 255), REPEAT(0x20, 256), REPEAT('x', 255), REPEAT('é', 40000), REPEAT(0xFE, 255), REPEAT(0x00FF, 40000)),
  (4, NULL, 'a\0', '\0 ', _utf8mb4 0x61C2A0, _utf8mb4 0x61E38080, _latin1 0x61A0, _ucs2 0x2000, _utf32 0x00002020, _utf8mb4 0xE28080, NULL, NULL, NULL, 0x000100, 0x00, NULL, NULL, NULL, NULL, NULL, NULL);
-- changes
INSERT INTO padded SELECT id + 100, c0, c5, c63, c64, c255, west, two, four, little, v63, v64, b0, b3, b255, vb255, vb256, tt, mt, tb, mb FROM padded;
SET SESSION sql_mode = 'PAD_CHAR_TO_FULL_LENGTH';
UPDATE padded SET c5 = 'z', west = c5 WHERE id = 2;
