"""Works out which model runs the text that is about to be delivered came from.

It denies by default. Each word of each part has to be accounted for: by a run, which is then
checked, or by what the application had without a model. Words that are left over are put down to
every run whose text has not turned up anywhere else.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.trace.events import ModelRun
from semantic_entropy_guard.trace.lineage import Lineage
from semantic_entropy_guard.trace.wording import Words, is_telling, likeness, spaced, words

_MAX_ASIDE_WORDS = 15


class Role(Enum):
    """What a part is for, as far as its place in the output tells."""

    ANSWER = auto()  # if no run can be found for it, it is unverified
    QUERY = auto()  # a search query, or a question rewritten for a later step
    MATERIAL = auto()  # a document or the like: it counts only where it quotes a run
    OTHER = auto()


@dataclass(frozen=True)
class Part[Run: ModelRun]:
    """One text of an output."""

    place: Hashable
    text: str
    role: Role = Role.OTHER
    authors: Sequence[Run] = ()  # those that the framework can name


@dataclass(eq=False)
class Answer[Run: ModelRun]:
    """A run to check, and the places to withhold if it fails. `None` is an unknown author."""

    run: Run | None
    places: list[Hashable] = field(default_factory=list)  # those that hold its text
    rewrites: list[Hashable] = field(default_factory=list)  # what later runs made of it
    echoes: list[Hashable] = field(default_factory=list)  # others that would give it away
    is_aside: bool = False  # a label or a query beside the answer: no evidence bears on it

    @property
    def reach(self) -> set[Hashable]:
        return {*self.places, *self.rewrites, *self.echoes}


class Provenance[Run: ModelRun]:
    """The authors of one output's parts.

    Args:
        may_hide: Whether the application's code can call a model that the trace doesn't hear.
        is_final: False for a step's output, whose answer may be the application's own text.
    """

    def __init__(
        self,
        lineage: Lineage[Run],
        parts: Iterable[Part[Run]],
        *,
        may_hide: Callable[[], bool] = bool,
        is_final: bool = True,
    ) -> None:
        self._lineage, self._wording = lineage, lineage.wording
        self._may_hide, self._is_final = may_hide, is_final
        self._runs = [run for run in lineage.trace.runs if run.is_finished]
        parts = list(parts)
        self._parts = {part.place: part for part in reversed(parts)}
        self._found: dict[Run, Answer[Run]] = {}
        self._untraced: list[Hashable] = []
        matched = [(part, self._match(part)) for part in parts]
        edited = [(p, self._match_edits(p, rest)) for p, rest in matched if rest is not None]
        # A final output in which no run can be recognised is untraced as a whole.
        is_traced = not is_final or any(map(self._is_shown, self._runs))
        suspects = self._unaccounted() if edited and is_traced else []
        for part, rest in edited:
            self._blame(part, rest, suspects)

    def answers(self, only: Sequence[Run] | None = None) -> list[Answer[Run]]:
        """What to check, drafts first. `only` are runs that the user says hold the answer."""
        found = [a for a in self._found.values() if self._is_delivered(a)]
        if only is not None:
            found = self._narrowed(found, only)
        checked = {answer.run: answer for answer in found}
        for answer in found:
            self._add_drafts(answer, checked)
        for answer in found:
            answer.is_aside = answer.is_aside or self._is_aside(answer, found)
        untraced = [Answer[Run](None, [place]) for place in self._untraced if only is None]
        return [checked[run] for run in self._runs if run in checked] + untraced

    def _narrowed(self, found: list[Answer[Run]], only: Sequence[Run]) -> list[Answer[Run]]:
        """The named runs stand for what later ones made of them, and for any untraced answer."""
        named = [answer for answer in found if answer.run in only]
        others = [answer for answer in found if answer.run is not None and answer not in named]
        if not named:
            answers = [p.place for p in self._parts.values() if p.role is Role.ANSWER]
            named = [self._found.get(only[-1]) or Answer(only[-1])]
            named[0].rewrites += answers
        for answer in list(others):
            drafts = self._lineage.drafts(answer.run) if answer.run else []
            for earlier in (one for one in named if one.run in drafts):
                earlier.rewrites += answer.reach
            if any(one.run in drafts for one in named):
                others.remove(answer)
        named[-1].rewrites += self._untraced
        return named + others

    def _match(self, part: Part[Run]) -> Words | None:
        """Find the runs that plainly wrote the part, and return the words that they didn't."""
        text = without_reasoning(part.text) or part.text.strip()
        if not (text or part.authors or part.role is Role.ANSWER):
            return None
        # Where two runs wrote the same, there is no telling which it was, so both are checked.
        if same := [run for run in part.authors or self._runs if self._wording(run).text == text]:
            self._credit(same, part)
            return None
        if part.role is Role.MATERIAL:
            self._match_quotations(part)
            return None
        rest = words(self._without_passages(part.text))
        authors = part.authors or self._likeliest(rest, self._candidates(part))
        self._credit(authors, part)
        for run in authors:
            rest -= self._wording(run).everything
        return rest

    def _match_quotations(self, part: Part[Run]) -> None:
        """A text that is mostly a run's is its own. One that only includes it is an echo."""
        own = words(part.text)
        for run in self._candidates(part):
            wording = self._wording(run)
            shared = own & wording.everything
            if likeness(own, wording.answer) or likeness(own, wording.everything):
                is_whole = 2 * (own & wording.answer).total() > wording.answer.total()
                if is_whole or any(is_telling(word) and word in wording.novel for word in shared):
                    self._credit([run], part, is_echo=2 * shared.total() < own.total())
            elif any(is_telling(word) and word in wording.novel for word in shared):
                self._credit([run], part, is_echo=True)

    def _match_edits(self, part: Part[Run], rest: Words) -> Words:
        """Find the runs whose text was cut or edited into the part. Return what is still left."""
        authors = self._authors(part)
        others = [run for run in self._candidates(part) if run not in authors]
        is_doubted = part.role is Role.ANSWER and (not authors or self._is_unheard(authors, rest))
        if not rest or not (is_doubted or any(self._may_be_in(rest, run) for run in others)):
            return Counter()
        phrase = spaced(part.text)
        for string in self._lineage.own_strings:
            if count := phrase.count(string):
                rest -= Counter(string.split() * count)
        while rest and (found := self._likeliest(rest, others) or self._sharing(rest, others)):
            for run in found:
                self._credit([run], part, is_echo=self._is_shown(run) and part.role != Role.ANSWER)
                rest -= self._wording(run).everything
                others.remove(run)
        given: list[Container[str]] = [self._wording(run).prompt for run in self._runs]
        given += (self._wording(run).everything for run in self._authors(part))
        return Counter({w: n for w, n in rest.items() if not any(w in some for some in given)})

    def _blame(self, part: Part[Run], rest: Words, suspects: list[Run]) -> None:
        """Deal with the words that nothing accounts for, and with an answer that has no author."""
        authors, is_answer = self._authors(part), part.role is Role.ANSWER
        if is_answer and not authors:
            is_alone = not any(map(self._is_shown, self._runs))
            if (is_alone and (rest or self._is_final)) or (rest and (suspects or self._may_hide())):
                self._untraced.append(part.place)
            elif rest:  # perhaps another form of a text that is checked
                self._credit(list(self._found), part, is_echo=True)
            elif is_alone:  # the application's text, but a model's choice
                self._suspect(suspects, part)
        elif is_answer and self._is_unheard(authors, rest):
            self._untraced.append(part.place)
        elif any(word.isdigit() or is_telling(word) for word in rest):
            self._suspect(suspects, part)

    def _is_unheard(self, authors: list[Run], rest: Words) -> bool:
        """Whether the rest of an answer may be that of a model which the trace didn't hear."""
        if sum(word.isalpha() and is_telling(word) for word in rest) < 2:  # a time or an id
            return False
        # A router's "1" or a grader's "yes" may be in any text.
        return all(self._wording(run).is_label for run in authors) or self._may_hide()

    def _suspect(self, runs: list[Run], part: Part[Run]) -> None:
        self._credit(runs, part)
        for run in runs:
            self._found[run].is_aside = self._wording(run).is_label

    def _add_drafts(self, answer: Answer[Run], checked: dict[Run | None, Answer[Run]]) -> None:
        if (run := answer.run) is None or len(self._runs) < 2:
            return
        drafts = [draft for draft in self._lineage.drafts(run) if draft in self._runs]
        for draft in drafts:
            earlier = checked.setdefault(draft, self._found.get(draft) or Answer(draft))
            earlier.rewrites += answer.places + answer.rewrites
            earlier.echoes += answer.echoes
        text = self._wording(run).text
        same = [draft for draft in drafts if self._wording(draft).text == text]
        if same and not run.passages:  # it only repeated its draft
            checked[same[0]].places += checked.pop(run).places

    def _is_delivered(self, answer: Answer[Run]) -> bool:
        """Whether it has a place where it is more than a query."""
        run, roles = answer.run, {self._parts[place].role for place in answer.places}
        if run is None or roles <= {Role.QUERY}:
            return False
        is_rewritten = self._wording(run).only_asks and len(self._found) > 1
        is_source = roles <= {Role.QUERY, Role.MATERIAL}
        return not ((is_rewritten or is_source) and self._lineage.is_query(run))

    def _is_aside(self, answer: Answer[Run], found: list[Answer[Run]]) -> bool:
        """Whether it is a query, or a brief step before or after the run that answers."""
        named = [a.run for a in found if any(self._parts[p].role is Role.ANSWER for p in a.places)]
        if (run := answer.run) is None or run in named or answer.rewrites or len(found) < 2:
            return False
        lineage = self._lineage
        if lineage.is_query(run):
            return True
        is_brief = run.data is not None or self._wording(run).answer.total() <= _MAX_ASIDE_WORDS
        return is_brief and any(
            lineage.feeds(run, other)
            or (lineage.feeds(other, run) and not lineage.takes_from(run, other))
            for other in named
            if other is not None
        )

    def _unaccounted(self) -> list[Run]:
        """The runs whose text is not in the output, and went to no retriever or later run."""
        missing = (run for run in self._runs if not self._is_shown(run) and run not in self._used)
        return [run for run in missing if not self._was_tried_again(run)]

    def _was_tried_again(self, run: Run) -> bool:
        """Whether a later run, whose text is in the output, was its retry or its fallback."""
        prompt, failures = self._wording(run).prompt_text, self._lineage.trace.failures
        return any(
            other.model is run.model or any(run.started < at < other.started for at in failures)
            for other in self._runs
            if other.started > run.started
            and self._is_shown(other)
            and self._wording(other).prompt_text == prompt
        )

    @cached_property
    def _used(self) -> set[Run]:
        lineage = self._lineage
        return {
            run
            for n, run in enumerate(self._runs)
            if run.shown is not None
            or not self._wording(run).answer
            or lineage.is_query(run)
            or any(lineage.feeds(run, later) for later in self._runs[n + 1 :])
        }

    def _may_be_in(self, rest: Words, run: Run) -> bool:
        shares_words = not rest.keys().isdisjoint(self._wording(run).everything)
        return shares_words or not (self._is_shown(run) or run in self._used)

    def _candidates(self, part: Part[Run]) -> list[Run]:
        """A run didn't write the context that it was given."""
        wordings = map(self._wording, self._runs)
        return [
            run
            for run, wording in zip(self._runs, wordings, strict=True)
            if len(part.text) <= len(wording.text) or part.text not in wording.prompt_text
        ]

    def _likeliest(self, rest: Words, runs: Sequence[Run]) -> list[Run]:
        scores = {
            run: max(likeness(rest, wording.answer), likeness(rest, wording.everything))
            for run, wording in zip(runs, map(self._wording, runs), strict=True)
        }
        best = max(scores.values(), default=0)
        return [run for run in runs if best and scores[run] == best]

    def _sharing(self, rest: Words, runs: Sequence[Run]) -> list[Run]:
        shared = {run: rest.keys() & self._wording(run).novel for run in runs}
        return [run for run in runs if any(map(is_telling, shared[run]))]

    def _without_passages(self, text: str) -> str:
        for passage in self._lineage.passages:
            if passage not in text or any(passage in self._wording(r).text for r in self._runs):
                continue
            if self._lineage.is_real(passage):
                text = text.replace(passage, "\n")
        return text

    def _credit(self, runs: Iterable[Run], part: Part[Run], *, is_echo: bool = False) -> None:
        for run in runs:
            answer = self._found.setdefault(run, Answer(run))
            (answer.echoes if is_echo else answer.places).append(part.place)

    def _authors(self, part: Part[Run]) -> list[Run]:
        return [run for run, answer in self._found.items() if part.place in answer.places]

    def _is_shown(self, run: Run) -> bool:
        return run in self._found and bool(self._found[run].places)
