-- What each format makes of empty, nested and damaged values, and of folders.
CREATE TABLE people (id INT, name STRING, age INT, tags ARRAY<STRING>, dev ROW<os STRING, v STRING>)
  WITH ('connector' = 'filesystem', 'path' = 'in/people.csv', 'format' = 'csv');
CREATE TABLE damaged_csv (id INT, name STRING, age INT) WITH (
  'connector' = 'filesystem', 'path' = 'in/damaged.csv', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true',
  'csv.field-delimiter' = '|', 'csv.quote-character' = '''', 'csv.null-literal' = 'NULL', 'csv.allow-comments' = 'true'
);
CREATE TABLE damaged_json (id INT, n INT, ts TIMESTAMP(3), dev ROW<os STRING, v INT>, ns ARRAY<INT>) WITH (
  'connector' = 'filesystem', 'path' = 'in/damaged.json', 'format' = 'json', 'json.ignore-parse-errors' = 'true'
);
CREATE TABLE parts (id INT, `day` DATE, name STRING, country STRING) PARTITIONED BY (`day`, country)
  WITH ('connector' = 'filesystem', 'path' = 'in/parts', 'format' = 'csv');

CREATE TABLE people_out WITH ('connector' = 'filesystem', 'path' = 'out/people', 'format' = 'json')
  LIKE people (EXCLUDING ALL);
CREATE TABLE csv_out WITH ('connector' = 'filesystem', 'path' = 'out/csv', 'format' = 'json')
  LIKE damaged_csv (EXCLUDING ALL);
CREATE TABLE json_out WITH ('connector' = 'filesystem', 'path' = 'out/json', 'format' = 'json')
  LIKE damaged_json (EXCLUDING ALL);
CREATE TABLE parts_out (id INT, `day` DATE, name STRING, country STRING)
  WITH ('connector' = 'filesystem', 'path' = 'out/parts', 'format' = 'json');

EXECUTE STATEMENT SET BEGIN
  INSERT INTO people_out SELECT * FROM people;
  INSERT INTO csv_out SELECT * FROM damaged_csv;
  INSERT INTO json_out SELECT * FROM damaged_json;
  INSERT INTO parts_out SELECT * FROM parts;
END;
