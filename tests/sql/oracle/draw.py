"""The random choices that make a query, recorded in a tree so that they can be replayed and simplified.

A node of the tree names an operator, and holds its inputs and its choices. Any list of numbers is valid as choices,
and 0, which also stands in for a missing one, always picks the simplest option.
"""

from dataclasses import dataclass, field, replace

from relation import Need, either

CONSTRUCTS = set()
OPERATORS = {}


class Construct(str):
    """An option that the report counts, and that must occur."""


def construct(name):
    CONSTRUCTS.add(name)
    return Construct(name)


def options(*names):
    return [construct(name) for name in names]


def operator(name, weight, *needs):
    """Registers a function from a Draw to a Relation. It may meet `needs`, besides Need.ANY."""

    def register(function):
        OPERATORS[function.__name__] = (function, construct(name), weight, {Need.ANY, *needs})
        return function

    return register


def node(name="table"):
    return {"operator": name, "choices": {}, "inputs": []}


class Unfit(Exception):
    """An input is not what its operator needs."""


@dataclass
class Query:
    """What all nodes of one query share."""

    sizes: dict
    """The most rows of each table."""
    tables: set = field(default_factory=set)
    steps: list = field(default_factory=list)
    constructs: set = field(default_factory=set)
    names: int = 0
    work: float = 0
    """Roughly how many rows the busiest operator handles."""


STEP, WITH = options("several steps", "WITH")
SAME_INPUT = construct("one input read twice")


class Draw:
    """Builds one node. With a `grower`, the choices and inputs that the node lacks are made up and added to it."""

    def __init__(self, tree, query, need=Need.ANY, window=None, grower=None, depth=0):
        self.tree, self.query, self.need, self.window, self.grower, self.depth = (
            tree,
            query,
            need,
            window,
            grower,
            depth,
        )
        self.part_name, self.used, self.inputs, self.withs = "", {}, [], []

    def build(self):
        function, name, _, _ = OPERATORS[self.tree["operator"]]
        self.note(name)
        relation = function(self)
        if not relation.meets(self.need):
            raise Unfit
        self.cost(relation.rows)
        return replace(relation, sql=f"WITH {', '.join(self.withs)} {relation.sql}") if self.withs else relation

    def part(self, name):
        """Later choices go in a list of their own, so that dropping earlier ones does not shift them."""
        self.part_name = name
        return self

    def below(self, count):
        choices, at = self.tree["choices"].setdefault(self.part_name, []), self.used.get(self.part_name, 0)
        self.used[self.part_name] = at + 1
        if self.grower and at == len(choices):
            choices.append(self.grower.random.randrange(count))
        return choices[at] % count if at < len(choices) else 0

    def one_in(self, count):
        return self.below(count) == count - 1

    def pick(self, items):
        if not items:
            raise Unfit
        return self.note(items[self.below(len(items))])

    def some(self, items, least, most):
        items = list(items)
        count = min(least + self.below(most - least + 1), len(items))
        return [items.pop(self.below(len(items))) for _ in range(count)]

    def maybe(self, name, one_in):
        return self.one_in(one_in) and bool(self.note(name))

    def note(self, item):
        if isinstance(item, Construct):
            self.query.constructs.add(item)
        return item

    def cost(self, rows):
        self.query.work = max(self.query.work, rows)

    def name(self, prefix):
        self.query.names += 1
        return f"{prefix}{self.query.names}"

    def input(self, need=Need.ANY, window=None):
        """The next input. Its windows are `window`, if it has any."""
        at, inputs = len(self.inputs), self.tree["inputs"]
        if at == len(inputs):
            inputs.append(self.grower.grow(self.depth - 1, need, window) if self.grower else node())
        self.inputs.append(Draw(inputs[at], self.query, need, window).build())
        return self.inputs[-1]

    def two_inputs(self, need=Need.ANY, window=None):
        left = self.input(need, window)
        if self.part("same").maybe(SAME_INPUT, 8):
            left = self.named(left)
            return left, left
        return left, self.input(need, window)

    def named(self, relation):
        """Makes a step or a common table expression of a query."""
        if relation.sql.isidentifier():
            return relation
        name = self.name("r")
        # A step cannot read a common table expression.
        if self.part("names").pick([WITH] if self.withs else [WITH, STEP]) == STEP:
            self.query.steps.append((name, relation.sql))
        else:
            self.withs.append(f"{name} AS ({relation.sql})")
        return replace(relation, sql=name)

    def source(self, relation):
        """An item of FROM that reads `relation`, and its columns."""
        if self.part("names").one_in(4):
            relation = self.named(relation)
        return self.aliased(relation.sql if relation.sql.isidentifier() else f"({relation.sql})", relation.columns)

    def aliased(self, sql, columns, batch=None):
        alias = self.name("q")
        sql = either(sql, batch) if batch else sql
        return f"{sql} AS {alias}", [replace(column, sql=f"{alias}.{column.sql}") for column in columns]
