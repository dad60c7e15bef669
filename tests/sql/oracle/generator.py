"""Makes a random query of a seed, and smaller ones of a query that fails."""

import copy
import os
import random
from contextlib import suppress

import joins  # noqa: F401 - Each of these registers its operators.
import ordering  # noqa: F401
import subqueries  # noqa: F401
from draw import CONSTRUCTS, OPERATORS, Draw, Query, Unfit, node
from relation import Need, spellings
from rows import TABLES

# The most rows of each table, of which a query gets the first with which no operator has more than WORK.
SIZES, WORK = [30, 16, 8], 2000
# The same for the one table that now and then has thousands of rows, most of them with one key.
LARGE_SIZE, LARGE_WORK = 2000, 30_000
# Only these, to look at some operators more closely.
WANTED = os.environ["STREAMJOB_OPERATORS"].split(",") if "STREAMJOB_OPERATORS" in os.environ else sorted(OPERATORS)


class Grower:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def grow(self, depth, need=Need.ANY, window=None):
        """A tree of at most `depth` operators above its tables, or one more if it needs windows."""
        names = [name for name in WANTED if need in OPERATORS[name][3] and OPERATORS[name][2]]
        if depth <= 0 or not names:
            names = ["windowed_rows", "window_aggregate"] if need == Need.WINDOWED else ["table"]
        while True:
            name = self.random.choices(names, [OPERATORS[name][2] or 1 for name in names])[0]
            # The inputs of an operator need not be equally deep.
            tree, own_depth = node(name), depth - (self.random.random() < 0.25)
            with suppress(Unfit):
                Draw(tree, Query(dict.fromkeys(TABLES, 1)), need, window, self, own_depth).build()
                return tree


def built(tree, size, large=None):
    query = Query({name: LARGE_SIZE if name == large else size for name in TABLES})
    return query, Draw(tree, query).build()


def described(tree):
    """What random.rs takes. `tree` is the root, with the sizes of the tables."""
    query, relation = built(tree["root"], tree["size"])
    sql, batch = spellings(f"SELECT * FROM {relation.sql}" if relation.sql.isidentifier() else relation.sql)
    steps = [(name, *spellings(step)) for name, step in query.steps]
    is_same = batch == sql and all(ours == theirs for _, ours, theirs in steps)
    if steps:
        batch = f"WITH {', '.join(f'{name} AS ({theirs})' for name, _, theirs in steps)} SELECT * FROM ({batch})"
    sizes = {
        name: {"mostRows": tree["size"], "largeRows": LARGE_SIZE * (name == tree["large"])} for name in query.tables
    }
    case = {
        "name": f"random query {tree['seed']}",
        "tables": {name: TABLES[name] | sizes[name] for name in sorted(query.tables)},
        "steps": [{"name": name, "sql": ours} for name, ours, _ in steps],
        "sql": sql,
        "batch": None if is_same else batch,
        "appends": relation.appends,
    }
    return {"case": case, "constructs": sorted(query.constructs), "tree": tree}


def query(seed):
    grower = Grower(seed)
    while True:
        root = grower.grow(grower.random.choice([1, 2, 2, 3, 3]))
        for size in SIZES:
            query, _ = built(root, size)
            if query.tables and query.work <= WORK:
                large = grower.random.choice(sorted(query.tables))
                fits = grower.random.random() < 0.3 and built(root, size, large)[0].work <= LARGE_WORK
                return described({"seed": seed, "root": root, "size": size, "large": large if fits else None})


def constructs():
    """Those that must occur."""
    return sorted(CONSTRUCTS) if WANTED == sorted(OPERATORS) else []


def simpler(tree):
    """The trees that differ from `tree` by one simplification."""
    yield from tree["inputs"]
    yield from (node() | {"choices": {"": [0, table]}} for table in range(4))
    for at, source in enumerate(tree["inputs"]):
        for other in simpler(source):
            yield tree | {"inputs": [*tree["inputs"][:at], other, *tree["inputs"][at + 1 :]]}
    for part, choices in tree["choices"].items():
        zeroed = ([*choices[:at], 0, *choices[at + 1 :]] for at, choice in enumerate(choices) if choice)
        for other in [[], *zeroed]:
            yield tree | {"choices": tree["choices"] | {part: other}}


def smaller(tree):
    """The queries that are simpler and shorter than that of `tree`, with the shortest first."""

    def text(query):
        return "".join(step["sql"] for step in [*query["case"]["steps"], query["case"]])

    found, length = {}, len(text(described(tree)))
    for root in simpler(tree["root"]):
        with suppress(Unfit):
            other = described(tree | {"root": copy.deepcopy(root)})
            is_cheap = built(other["tree"]["root"], tree["size"], tree["large"])[0].work <= LARGE_WORK
            if len(text(other)) < length and other["case"]["tables"] and is_cheap:
                found[text(other)] = other
    return sorted(found.values(), key=lambda query: len(text(query)))
