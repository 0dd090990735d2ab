-- about: one INSERT of 100,000 rows, then an UPDATE and a DELETE over many of them: transactions that span many events and sink batches
-- chunk_rows: 1000
-- setup
CREATE TABLE digit (n INT PRIMARY KEY);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE bulk (id INT PRIMARY KEY, n INT, label VARCHAR(20));
INSERT INTO bulk SELECT -1 - (a.n * 1000 + b.n * 100 + c.n * 10 + d.n), d.n, 'backfilled' FROM digit a, digit b, digit c, digit d;
-- changes
INSERT INTO bulk SELECT a.n * 10000 + b.n * 1000 + c.n * 100 + d.n * 10 + e.n, e.n, CONCAT('row ', a.n, b.n, c.n, d.n, e.n)
  FROM digit a, digit b, digit c, digit d, digit e;
BEGIN;
UPDATE bulk SET n = n + 100 WHERE id % 5 = 0;
DELETE FROM bulk WHERE id % 7 = 0;
COMMIT;
