"""The soak's input, which follows from each row's number, and the right answer to it, worked out without SQL."""

from collections import Counter
from collections.abc import Iterable

CUSTOMERS = 1000

Row = tuple[int, ...]


def scrambled(number: int) -> int:
    return (number * 0x9E3779B97F4A7C15 % 2**64) >> 32


def order(number: int) -> dict[str, int]:
    return {"id": number, "customer": scrambled(number) % CUSTOMERS, "amount": scrambled(number) % 9973}


def payment(number: int) -> dict[str, int]:
    """Most come a little before or after their order. One in five is for any earlier one, however old."""
    dice = scrambled(number)
    paid = dice % (number + 1) if number % 5 == 0 else max(0, number + 500 - dice % 2000)
    return {"id": number, "order_id": paid, "tip": dice % 97}


def joined(count: int) -> list[Row]:
    """The payment, order, customer and total of each match among the first `count` orders and payments."""
    pairs = [(paid, order(paid["order_id"])) for paid in map(payment, range(count)) if paid["order_id"] < count]
    return [(paid["id"], its["id"], its["customer"], its["amount"] + paid["tip"]) for paid, its in pairs]


def totals(rows: list[Row]) -> list[Row]:
    """Each customer's count and sum of `joined` rows."""
    counts, sums = Counter[int](), Counter[int]()
    for _, _, customer, total in rows:
        counts[customer] += 1
        sums[customer] += total
    return [(customer, counts[customer], sums[customer]) for customer in counts]


def compare(what: str, right: list[Row], found: Iterable[Row]) -> bool:
    """A row is known by its first column."""
    by_key, rows = {row[0]: row for row in right}, list(found)
    times = Counter(row[0] for row in rows)
    lost = [row for row in right if row[0] not in times]
    doubled = [key for key, count in times.items() for _ in range(count - 1)]
    wrong = [row for row in rows if by_key.get(row[0]) != row]
    print(f"{what}: {len(right):,} rows; {len(lost)} lost, {len(doubled)} doubled, {len(wrong)} wrong")
    for name, examples in [("lost", lost[:5]), ("doubled", doubled[:5]), ("wrong", wrong[:5])]:
        if examples:
            print(f"  {name}: {examples}")
    return bool(right) and not (lost or doubled or wrong)


def latest(updates: Iterable[Row]) -> list[Row]:
    """Each customer's last row of `totals`, and any update whose count had not grown, which so counts as doubled."""
    last, repeated = dict[int, Row](), []
    for row in updates:
        if row[0] in last and row[1] <= last[row[0]][1]:
            repeated.append(row)
        last[row[0]] = row
    return [*last.values(), *repeated]
