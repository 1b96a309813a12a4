"""Records as DynamoDB items: compressed, and in parts when one item cannot hold them."""

import secrets
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.request import Attempt
from sg_unblocker.state.codec import Record, damaged, decode, encode
from sg_unblocker.state.dynamodb_table import Item, Key, Table

# An item holds 400 KB, but a transaction of 16 jobs must also stay under 4 MB.
PART_BYTES = 200_000

# Time for a reader of the old record to finish.
KEEP_REPLACED_PARTS = 3600


def part_keys(item: Item) -> list[Key]:
    return [(item["parts"], f"{number:04}") for number in range(int(item["part_count"]))]


def compressed(record: Job | Entry | Attempt) -> bytes:
    return zlib.compress(encode(record))


@contextmanager
def staged(table: Table, key: Key, record: Job | Entry) -> Iterator[Item]:
    """Gives the item for the block to store at the key. Until then no reader sees any change."""
    body = compressed(record)
    if len(body) <= PART_BYTES:
        yield {"body": body}
        return
    parts = [body[start : start + PART_BYTES] for start in range(0, len(body), PART_BYTES)]
    item = {"parts": f"parts#{secrets.token_hex(16)}", "part_count": len(parts)}
    table.put_all({at: {"body": part} for at, part in zip(part_keys(item), parts, strict=True)})
    replaced = table.get(key)
    yield item
    if replaced and "parts" in replaced:
        for part_key in part_keys(replaced):
            table.expire(part_key, int(time.time()) + KEEP_REPLACED_PARTS)


def unpack(table: Table, kind: type[Record], items: Iterable[Item]) -> list[Record]:
    records = []
    for item in items:
        name = f"{item['pk']} {item['sk']}"
        try:
            parts = table.get_all(part_keys(item)) if "parts" in item else [item]
            body = zlib.decompress(b"".join(part["body"] for part in parts))
        except (KeyError, TypeError, ValueError, zlib.error) as error:
            raise damaged(kind, name) from error
        records.append(decode(kind, name, body))
    return records
