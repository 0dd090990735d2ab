-- about: a key on a prefix of TEXT, VARCHAR and BLOB; the value changes beyond the prefix, where MySQL sees the same key
-- setup
CREATE TABLE pages (url TEXT, n INT, PRIMARY KEY (url(4)));
INSERT INTO pages VALUES ('a', 1), ('aaaa-one', 2), ('aaab-two', 3), ('aaac-three', 4), ('é🦉é🦉-four', 5), (CONCAT('long', REPEAT('x', 3000)), 6), ('zzzz', 7);
CREATE TABLE blobs (tenant INT, body BLOB, label VARCHAR(20), n INT, PRIMARY KEY (tenant, body(2), label(1)));
INSERT INTO blobs VALUES (1, 0x00, 'a', 1), (1, 0x0000FF, 'az', 2), (1, 0x0000AA, 'bz', 3), (1, 0x000011, 'cz', 4), (1, 0x000000, 'dz', 5), (1, 0xFFFFFF, 'a', 6), (2, '', '', 7);
-- changes
UPDATE pages SET url = 'aaaa-renamed' WHERE n = 2;
UPDATE pages SET n = 60 WHERE n = 6;
REPLACE INTO pages VALUES ('aaab-replaced', 30);
DELETE FROM pages WHERE n = 5;
UPDATE blobs SET body = 0x0000EE, label = 'ay' WHERE n = 2;
DELETE FROM blobs WHERE n = 3;
