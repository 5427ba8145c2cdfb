"""Progress as plain lines, which read alike in a terminal, a saved notebook and a log that several jobs share."""

import sys
import time
from collections.abc import Iterable, Iterator

EVERY = 20.0  # seconds


def progress[Item](items: Iterable[Item], title: str, total: int, start: int = 0) -> Iterator[Item]:
    """`items`, of which `start` were done before. Work that ends quickly prints nothing."""
    began = printed = time.monotonic()
    for done, item in enumerate(items, start + 1):
        yield item
        now = time.monotonic()
        if now - printed >= EVERY and done < total:
            minutes_left = (now - began) / (done - start) * (total - done) / 60
            print(f"{title}: {done:,} of {total:,}, about {minutes_left:.1f} min left", file=sys.stderr, flush=True)
            printed = now
