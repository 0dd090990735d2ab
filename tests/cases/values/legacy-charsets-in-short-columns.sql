-- about: legacy charsets in VARCHAR, ENUM, SET and a key; trail bytes that look like a backslash; latin1 bytes that look like a byte order mark
-- setup
CREATE TABLE words (id INT PRIMARY KEY, west VARCHAR(9) CHARACTER SET latin1, cyrillic VARCHAR(9) CHARACTER SET koi8r, japanese VARCHAR(9) CHARACTER SET sjis,
  chinese VARCHAR(9) CHARACTER SET big5, wide VARCHAR(9) CHARACTER SET utf16, old VARCHAR(9) CHARACTER SET utf8mb3,
  e ENUM('да', 'нет') CHARACTER SET cp1251, s SET('表', '能') CHARACTER SET sjis, wide_e ENUM('é', 'Ā') CHARACTER SET ucs2);
INSERT INTO words VALUES (1, _latin1 0xFFFE4100, 'ёжик', '表ソ能', '功許蓋', '🦉é', '€ﬁ', 'да', '表,能', 'é'),
  (2, _latin1 0xEFBBBF81909D, '', 'ｱｲｳ', '', _utf16 0xFEFF0041, '', 'нет', '能', 'Ā');
CREATE TABLE by_word (k VARCHAR(9) CHARACTER SET sjis PRIMARY KEY, n INT);
INSERT INTO by_word VALUES ('a', 1), ('ソ', 2), ('十', 3), ('能', 4), ('表', 5), ('表表', 6), ('ｱ', 7);
-- changes
INSERT INTO words SELECT id + 100, west, cyrillic, japanese, chinese, wide, old, e, s, wide_e FROM words;
UPDATE by_word SET n = 50 WHERE n = 5;
DELETE FROM by_word WHERE n = 2;
