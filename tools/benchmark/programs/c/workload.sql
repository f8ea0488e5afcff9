-- Inserts, indexes, joins, grouping, sorting, windows, patterns, updates and deletes.
CREATE TABLE part (id INTEGER PRIMARY KEY, name TEXT, price REAL);
CREATE TABLE sale (id INTEGER PRIMARY KEY, part INTEGER, day INTEGER, amount INTEGER, note TEXT);
CREATE INDEX sale_by_part ON sale (part, day);

WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 500)
INSERT INTO part SELECT i, printf('part-%x', i * 40503 % 65536), i * 37 % 1000 / 8.0 FROM n;
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
INSERT INTO sale SELECT i, 1 + i * 7919 % 500, i * 31 % 365, 1 + i * i % 17, hex(i * 2654435761 % 99991) FROM n;
CREATE INDEX sale_by_note ON sale (note);

SELECT name, sum(amount * price) AS total FROM sale JOIN part ON part.id = sale.part
GROUP BY name ORDER BY total DESC, name LIMIT 5;
SELECT day / 30, count(DISTINCT part), avg(amount) FROM sale GROUP BY 1;
SELECT count(*) FROM sale WHERE note LIKE '%31%32%' OR note GLOB '*3[5-7]33*';
SELECT max(running) FROM (SELECT sum(amount) OVER (PARTITION BY part ORDER BY day, id) AS running FROM sale);
SELECT count(*) FROM part WHERE EXISTS (SELECT 1 FROM sale WHERE sale.part = part.id AND amount > 16 AND day < 90);

UPDATE sale SET day = day + 1, note = substr(note, 3) || amount WHERE id % 4 = 0;
DELETE FROM sale WHERE part IN (SELECT id FROM part WHERE price < 30);
SELECT count(*), sum(day), sum(length(note)) FROM sale;
PRAGMA integrity_check;
