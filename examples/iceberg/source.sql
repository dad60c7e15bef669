CREATE TABLE products (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    price numeric(12, 2),
    stock integer NOT NULL DEFAULT 0,
    tags text[],
    details jsonb,
    description text,
    updated_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO products (id, name, price, tags, details) VALUES
    (1, 'Kettle', 39.90, '{kitchen,"on sale"}', '{"litres": 1.7}'),
    (2, 'Lamp', 24.50, '{}', NULL);
