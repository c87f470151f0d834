"""A text with what the rules can read from it, each worked out once."""

from dataclasses import dataclass
from functools import cached_property

from semantic_entropy_guard.text.normalise import canonical
from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.text.words import content_words, is_negated, names


@dataclass(frozen=True)
class ParsedText:
    text: str

    @cached_property
    def key(self) -> str:
        return canonical(self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        return content_words(self.text)

    @cached_property
    def names(self) -> frozenset[str]:
        return names(self.text)

    @cached_property
    def key_terms(self) -> frozenset[str]:
        """Its names and numbers, which a rewording keeps."""
        return self.names | {word for word in self.words if word[0].isdigit()}

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.text)

    @cached_property
    def is_negated(self) -> bool:
        return is_negated(self.text)
