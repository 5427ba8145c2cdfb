"""What the name of a table or a key is about."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache

from relpfn.data.columns import KEY_WORDS, words

LAYER_WORDS = {"tbl", "dim", "fact", "fct", "raw", "stg", "staging", "src", "base", "vw"}


@lru_cache(maxsize=100_000)
def stem(name: str) -> str:
    """`Categories`, `category_id` and `CATEGORYID` agree."""
    text = "".join(part for part in words(name) if part not in KEY_WORDS | {"tbl", "dim"})
    if len(words(name)) == 1:
        text = text.removesuffix("id")
    text = {"people": "person", "children": "child"}.get(text, text)
    return text.rstrip("s").removesuffix("e").rstrip("s").replace("y", "i")


def table_stems(names: Collection[str]) -> dict[str, set[str]]:
    """What each table may be called in a key: by its name, or by that less `raw_` and what all the names share."""
    parts = {name: words(name.rpartition("__")[2].rpartition(".")[2]) for name in names}
    counts = Counter(word for name in names for word in set(parts[name]))
    # `order` is in both `order` and `order_lines`, but is no prefix: it is a table.
    tables = {stem(name) for name in names}
    shared = {word for word, count in counts.items() if count > max(1, len(names) / 2) and stem(word) not in tables}
    stems = {}
    for name in names:
        plain = [word for word in parts[name] if word not in LAYER_WORDS]
        short = {stem("_".join(plain)), stem("_".join(word for word in plain if word not in shared))}
        stems[name] = {stem(name)} | (short - tables - {""})
    return stems
