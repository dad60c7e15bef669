"""Prints four and a half days of made-up clicks, from 1 March 2026 on, as JSON Lines."""

import json
import random

START_MS = 1_772_323_200_000

random.seed(1)
for number in range(12_960):
    click = {
        "id": number,
        # Clicks arrive up to a minute out of order.
        "ms": START_MS + number * 30_000 + random.randrange(60_000),
        "page": f"/products/{random.randrange(200)}",
        "device": {"os": random.choice(["android", "ios", "linux"]), "version": random.choice([None, *range(99)])},
        "tags": random.sample(["ad", "new", "search"], random.randrange(3)),
    }
    print(json.dumps(click))
