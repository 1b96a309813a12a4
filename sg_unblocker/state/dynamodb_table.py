"""One DynamoDB table: consistent reads, paging, batches and conditions, on plain values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from botocore import xform_name
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.errors import AwsError, translated
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.state.codec import Unusable, failure

T = TypeVar("T")
R = TypeVar("R")

Key = tuple[str, str]
Value = str | float | bytes
Item = Mapping[str, Any]

# DynamoDB's limits on one call.
MAX_GETS = 100
MAX_PUTS = 25
MAX_TRANSACTION = 100

THREADS = 32


class _Overloaded(Unusable):
    """DynamoDB did none of the work, in a way that botocore does not retry."""


_patiently = retry(
    retry=retry_if_exception_type(_Overloaded),
    wait=wait_random_exponential(multiplier=0.05, max=2),
    stop=stop_after_attempt(8),
    reraise=True,
)


def gather(work: Callable[[T], Iterable[R]], items: Iterable[T]) -> list[R]:
    """Works on the items in parallel, and joins what each yields, in order."""
    results = in_parallel(lambda item: list(work(item)), items, THREADS)
    return [each for result in results for each in result]


def _typed(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"S": value}
    return {"B": value} if isinstance(value, bytes) else {"N": repr(value)}


def _wire(key: Key, item: Item | None = None) -> dict[str, Any]:
    attributes = {"pk": key[0], "sk": key[1], **(item or {})}
    return {name: _typed(value) for name, value in attributes.items()}


def _plain(wire: Mapping[str, Mapping[str, Any]]) -> Item:
    return {
        name: float(value) if kind == "N" else value
        for name, typed in wire.items()
        for kind, value in typed.items()
    }


def _values(values: Mapping[str, Value]) -> dict[str, Any]:
    typed = {f":{name}": _typed(value) for name, value in values.items()}
    return {"ExpressionAttributeValues": typed} if typed else {}


class Table:
    def __init__(self, client: Any, name: str) -> None:
        self._client = client
        self._name = name

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (UnblockerError, Unusable) as error:
            cause = str(error)
            if isinstance(error, AwsError) and (error.not_found or "schema" in error.message):
                cause += "; it must be a table in this region with the string keys pk and sk"
            raise failure(f"dynamodb:{self._name}", cause) from error

    def get(self, key: Key) -> Item | None:
        found = self._call("GetItem", TableName=self._name, Key=_wire(key), ConsistentRead=True)
        return _plain(found["Item"]) if "Item" in found else None

    def get_all(self, keys: Iterable[Key]) -> list[Item]:
        """Those that exist, in the order of the keys."""
        wanted = dict.fromkeys(keys)
        items = gather(self._get_batch, chunks(wanted, MAX_GETS))
        found = {(item["pk"], item["sk"]): item for item in items}
        return [found[key] for key in wanted if key in found]

    def query(
        self,
        pk: str,
        *,
        between: tuple[str, str] | None = None,
        backwards: bool = False,
        page_size: int | None = None,
    ) -> Iterator[Item]:
        """A partition's items in the order of their `sk`. A page is read when it is needed."""
        condition, values = "pk = :pk", {"pk": pk}
        if between:
            condition += " AND sk BETWEEN :low AND :high"
            values["low"], values["high"] = between
        request = {
            "TableName": self._name,
            "ConsistentRead": True,
            "ScanIndexForward": not backwards,
            "KeyConditionExpression": condition,
            "PaginationConfig": {"PageSize": page_size},
            **_values(values),
        }
        with translated("dynamodb", "Query"):
            for page in self._client.get_paginator("query").paginate(**request):
                yield from map(_plain, page["Items"])

    def put(self, key: Key, item: Item) -> None:
        self._call("PutItem", TableName=self._name, Item=_wire(key, item))

    def put_all(self, items: Mapping[Key, Item]) -> None:
        """In no order, and not all or nothing."""
        puts = ({"PutRequest": {"Item": _wire(key, item)}} for key, item in items.items())
        gather(self._write_batch, chunks(puts, MAX_PUTS))

    def delete_all(self, keys: Iterable[Key]) -> None:
        """In no order, and not all or nothing."""
        deletes = ({"DeleteRequest": {"Key": _wire(key)}} for key in dict.fromkeys(keys))
        gather(self._write_batch, chunks(deletes, MAX_PUTS))

    def put_if(self, key: Key, item: Item, condition: str, **values: Value) -> bool:
        return self._conditionally("PutItem", condition, values, Item=_wire(key, item))

    def delete_if(self, key: Key, condition: str, **values: Value) -> bool:
        return self._conditionally("DeleteItem", condition, values, Key=_wire(key))

    def expire(self, key: Key, at: int) -> None:
        update = {"Key": _wire(key), "UpdateExpression": "SET expires = :at"}
        self._conditionally("UpdateItem", "attribute_exists(pk)", {"at": at}, **update)

    @_patiently
    def transact(self, changes: Mapping[Key, Item | None]) -> None:
        """All or nothing. None deletes."""
        writes = [
            {"Delete": {"TableName": self._name, "Key": _wire(key)}}
            if item is None
            else {"Put": {"TableName": self._name, "Item": _wire(key, item)}}
            for key, item in changes.items()
        ]
        try:
            self._call("TransactWriteItems", TransactItems=writes)
        except AwsError as error:
            # With no conditions, the cause is throttling or a clash with another transaction.
            if error.code in ("TransactionCanceledException", "TransactionInProgressException"):
                raise _Overloaded(str(error)) from error
            raise

    def _get_batch(self, keys: Sequence[Key]) -> Iterator[Item]:
        request = {self._name: {"Keys": [_wire(key) for key in keys], "ConsistentRead": True}}
        for answer in self._until_done("BatchGetItem", "UnprocessedKeys", request):
            yield from map(_plain, answer["Responses"].get(self._name, ()))

    def _write_batch(self, puts: Sequence[Item]) -> Iterator[Item]:
        return self._until_done("BatchWriteItem", "UnprocessedItems", {self._name: puts})

    def _until_done(self, operation: str, left_over: str, request: Item) -> Iterator[Item]:
        @_patiently
        def advance(request: Item) -> Item:
            answer = self._call(operation, RequestItems=request)
            if answer.get(left_over) == request:
                raise _Overloaded(f"{operation} makes no progress; raise the table's capacity")
            return answer

        while request:
            answer = advance(request)
            yield answer
            request = answer.get(left_over, {})

    def _conditionally(
        self, operation: str, condition: str, values: Mapping[str, Value], **request: Any
    ) -> bool:
        request |= {"TableName": self._name, "ConditionExpression": condition, **_values(values)}
        try:
            self._call(operation, **request)
        except AwsError as error:
            if error.code == "ConditionalCheckFailedException":
                return False
            raise
        return True

    def _call(self, operation: str, **request: Any) -> Item:
        with translated("dynamodb", operation):
            answer: Item = getattr(self._client, xform_name(operation))(**request)
            return answer
