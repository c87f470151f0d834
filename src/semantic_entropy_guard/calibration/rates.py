"""A share of labelled answers, with its interval."""

from pydantic import BaseModel

from semantic_entropy_guard.bounds.intervals import lower_limit, upper_limit


class Rate(BaseModel, frozen=True):
    """`low` and `high` are its 95% Clopper-Pearson interval."""

    count: int
    total: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Rate | None:
        if not total:
            return None
        low, high = lower_limit(count, total, 0.975), upper_limit(count, total, 0.975)
        return cls(count=count, total=total, value=count / total, low=low, high=high)

    def __str__(self) -> str:
        interval = f"95% interval {self.low:.1%} to {self.high:.1%}"
        return f"{self.count:,} of {self.total:,}: {self.value:.1%} ({interval})"
