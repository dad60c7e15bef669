-- Every type, as each format writes it.
SET 'table.local-time-zone' = 'Europe/Berlin';
CREATE TABLE flat (
  id INT, s STRING, b BOOLEAN, f FLOAT, d DOUBLE, m DECIMAL(10, 2), `day` DATE, t TIME, ts TIMESTAMP(3),
  `at` TIMESTAMP_LTZ(3), bin BYTES, tags ARRAY<STRING>, dev ROW<os STRING, v INT>
) WITH ('connector' = 'filesystem', 'path' = 'out/csv', 'format' = 'csv');
CREATE TABLE whole (extra MAP<STRING, DOUBLE>) WITH ('path' = 'out/json', 'format' = 'json') LIKE flat;
CREATE TABLE source WITH ('path' = 'in/values.json') LIKE whole;
CREATE TABLE iso WITH (
  'path' = 'out/iso',
  'json.timestamp-format.standard' = 'ISO-8601',
  'json.encode.decimal-as-plain-number' = 'true',
  'json.encode.ignore-null-fields' = 'true'
) LIKE whole;
CREATE TABLE piped WITH (
  'path' = 'out/piped',
  'csv.field-delimiter' = '|',
  'csv.quote-character' = '''',
  'csv.null-literal' = 'NULL',
  'csv.array-element-delimiter' = '+'
) LIKE flat;
CREATE TABLE tabbed WITH ('path' = 'out/tabbed', 'csv.field-delimiter' = '\t') LIKE flat;
CREATE TABLE unquoted WITH ('path' = 'out/unquoted', 'csv.disable-quote-character' = 'true') LIKE flat;
CREATE TABLE screen WITH ('connector' = 'print', 'print-identifier' = 'values') LIKE whole (EXCLUDING OPTIONS);
CREATE VIEW no_map AS SELECT id, s, b, f, d, m, `day`, t, ts, `at`, bin, tags, dev FROM source;

EXECUTE STATEMENT SET BEGIN
  INSERT INTO whole SELECT * FROM source;
  INSERT INTO iso SELECT * FROM source;
  INSERT INTO screen SELECT * FROM source;
  INSERT INTO flat SELECT * FROM no_map;
  INSERT INTO piped SELECT * FROM no_map;
  INSERT INTO tabbed SELECT * FROM no_map;
  INSERT INTO unquoted SELECT * FROM no_map;
END;
