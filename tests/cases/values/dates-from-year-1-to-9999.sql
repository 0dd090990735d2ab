-- about: the whole proleptic calendar: its ends, leap days, the days that the Gregorian reform skipped, fractions before 1970, every precision
-- setup
CREATE TABLE moments (id INT PRIMARY KEY, d DATE, dt DATETIME, dt1 DATETIME(1), dt2 DATETIME(2), dt3 DATETIME(3), dt4 DATETIME(4), dt5 DATETIME(5), dt6 DATETIME(6));
SET SESSION sql_mode = 'TIME_TRUNCATE_FRACTIONAL';
INSERT INTO moments SELECT id, LEFT(at, 10), at, at, at, at, at, at, at FROM (VALUES
  ROW(1, '0001-01-01 00:00:00.000001'), ROW(2, '0004-02-29 12:00:00.5'), ROW(3, '0069-12-31 23:59:59.999999'), ROW(4, '0999-12-31 01:02:03.123456'),
  ROW(5, '1582-10-10 10:10:10.101010'), ROW(6, '1600-02-29 00:00:00'), ROW(7, '1677-09-21 00:12:43.145224'), ROW(8, '1900-03-01 00:00:00.09'),
  ROW(9, '1969-12-31 23:59:59.999999'), ROW(10, '2000-02-29 23:59:59.000009'), ROW(11, '2262-04-11 23:47:16.854776'), ROW(12, '9999-12-31 23:59:59.999999')
) AS given (id, at);
CREATE TABLE by_day (d DATE, at DATETIME(6), n INT, PRIMARY KEY (d, at));
INSERT INTO by_day SELECT d, dt6, id FROM moments;
-- changes
INSERT INTO moments SELECT id + 100, d, dt, dt1, dt2, dt3, dt4, dt5, dt6 FROM moments;
UPDATE by_day SET n = -n WHERE n IN (1, 5, 12);
DELETE FROM by_day WHERE n IN (3, 9);
