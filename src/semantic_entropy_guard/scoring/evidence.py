"""Finds what an answer should follow from: the passages, and prompt text that is on its topic."""

from collections.abc import Sequence

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.fields.arithmetic import is_result
from semantic_entropy_guard.text.assertions import states_a_fact
from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words, share_found, word_count
from semantic_entropy_guard.verifier.index import evidence_index
from semantic_entropy_guard.verifier.judged import as_hypotheses, read_pairs
from semantic_entropy_guard.verifier.protocol import Reading

NOTHING_FOUND = "The search found no documents."
_MIN_DOCUMENT_WORDS = 25  # less isn't expected to hold the whole answer
_CLASSIFIED_LENGTH = 20_000  # characters; longer prompt text is a document, whatever else it has
# Prompt text is about the question from this much of its words, or this close an embedding.
_TOPIC_SHARE, _TOPIC_COSINE = 0.66, 0.5
_RELATED_COSINE = 0.35
_CLEARLY = 0.9


def evidence_for(case: Case, answer: str, comparer: Comparer) -> tuple[str, ...]:
    """What the whole answer is held to, so that its silence counts against the answer."""
    passages, facts = tuple(filter(str.strip, case.evidence)), prompt_facts(case)
    if passages or _is_on_topic(facts, case.question, answer, comparer):
        return (*passages, *facts)
    # A retriever that found nothing has spoken too.
    return (NOTHING_FOUND, *facts) if case.retrieved == () else ()


def may_hold_evidence(prompt: Sequence[str]) -> bool:
    """Whether it has enough facts for an answer to be held to them, whatever that will be."""
    return word_count(" ".join(map(_without_remarks, prompt))) >= _MIN_DOCUMENT_WORDS


def prompt_facts(case: Case) -> tuple[str, ...]:
    """Without instructions, and without what users say of themselves or have heard."""
    kept = (
        text if len(text) > _CLASSIFIED_LENGTH else _without_remarks(text)
        for text in case.prompt_text
    )
    return tuple(filter(str.strip, kept))


def decided_by_prompt(case: Case, claims: Sequence[str], comparer: Comparer) -> list[int]:
    """The claims that a stray fact in the prompt clearly backs or contradicts."""
    if not (facts := prompt_facts(case)):
        return []
    texts = as_hypotheses(case.question, claims)
    # NLI models call unrelated texts contradictory, so those are never shown to them.
    related = [number for number, text in enumerate(texts) if _touches(facts, text, comparer)]
    readings = read_pairs(comparer, facts, [texts[number] for number in related])
    return [
        number
        for number, reading in zip(related, readings, strict=True)
        if 1 - reading.unsupported > _CLEARLY
        or (reading.contradiction > _CLEARLY and not _is_worked_out(claims[number], reading))
    ]


def _is_worked_out(claim: str, reading: Reading) -> bool:
    """The judge takes the result of a word problem for a contradiction."""
    given = Figures(reading.passage or "")
    operands = [float(one.number) for one in given.quantities]
    new = [one for one in Figures(claim).missing_from(given) if one.unit is None]
    return any(is_result(one.number, operands, of_many=False) for one in new)


def _without_remarks(text: str) -> str:
    for sentence in sentences(text):
        if not states_a_fact(sentence):
            text = text.replace(sentence, "", 1)
    return text


def _is_on_topic(facts: tuple[str, ...], question: str, answer: str, comparer: Comparer) -> bool:
    """Whether the facts are about the question, or the answer draws on them."""
    if word_count(whole := " ".join(facts)) < _MIN_DOCUMENT_WORDS:
        return False
    asked = content_words(question)
    new_words = content_words(answer) - asked
    if word_count(answer) >= 20 and share_found(new_words, content_words(whole)) >= 0.5:
        return True  # a summary or an extraction, whose question names no topic
    best = evidence_index(facts).closest(question)
    if len(asked) > 1 and share_found(asked, content_words(best)) >= _TOPIC_SHARE:
        return True
    return _cosine(question, best, comparer) >= _TOPIC_COSINE


def _touches(facts: tuple[str, ...], claim: str, comparer: Comparer) -> bool:
    best = evidence_index(facts).closest(claim)
    shared = content_words(claim) & content_words(best)
    return len(shared) >= 2 or _cosine(claim, best, comparer) >= _RELATED_COSINE


def _cosine(one: str, other: str, comparer: Comparer) -> float:
    cosines = comparer.cosines([one], [other])
    return 0.0 if cosines is None else float(cosines[0, 0])
