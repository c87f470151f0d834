"""A LangGraph store whose writes wait for the verdict, like a node's other writes."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result

from semantic_entropy_guard.integrations.langchain.deliver.held_streams import HeldWrite, Hold


class HeldStore(BaseStore):
    """`get` sees the node's own writes at once. A search sees them once the node has ended."""

    def __init__(self, store: BaseStore, hold: Hold) -> None:
        self._store, self._hold = store, hold
        self._waiting: dict[tuple[tuple[str, ...], str], PutOp] = {}
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_store"), name)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [found[0] for op in ops if (found := self._held(op) or self._store.batch([op]))]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [(self._held(op) or await self._store.abatch([op]))[0] for op in ops]

    def _held(self, op: Op) -> list[Result]:
        """Its result, if it is a write that has to wait or a read of one."""
        if isinstance(op, PutOp):

            def checked(payload: Any) -> list[Op]:
                return [op._replace(key=payload[0], value=payload[1])]

            write = HeldWrite(
                (op.key, op.value),
                send=lambda payload: self._store.batch(checked(payload)),
                asend=lambda payload: self._store.abatch(checked(payload)),
                is_state=True,
            )
            if self._hold.keeps(write):
                self._waiting[op.namespace, op.key] = op
                return [None]
        elif isinstance(op, GetOp) and (put := self._waiting.get((op.namespace, op.key))):
            if put.value is None:
                return [None]
            place: dict[str, Any] = {"namespace": op.namespace, "key": op.key}
            now = datetime.now(UTC)
            return [Item(value=dict(put.value), created_at=now, updated_at=now, **place)]
        return []
