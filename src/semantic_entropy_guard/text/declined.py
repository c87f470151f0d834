"""Recognises text that asserts nothing: a refusal, a greeting, a question back.

Such an answer is delivered unchecked, so the rules lean towards "it asserts something".
"""

import re

from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.quantities import Figures
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words, names


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_NOT = r"(?: ?not|n'?t)"
_SOURCE = (
    r"(?:the |this |these |that |your |my )?(?:provided |given |retrieved |available |above )?"
    r"(?:context|documents?|documentation|passages?|texts?|information|sources?|question|data"
    r"|knowledge base)(?: (?:you )?(?:provided|given|above|available))?"
)
_KNOWLEDGE = (
    r"(?:information|info|data|details?|context|knowledge|answer|access|idea|clue|records?|mention)"
)
_FILLER = (
    r"(?:(?:any|an?|the|that|this|enough|sufficient|specific|relevant|further|current|recent"
    r"|real-time|up-to-date) )*"
)
_REFUSAL = _any_of(
    rf"(?:i|we) (?:\w+ly |just )?do{_NOT} (?:really )?(?:know|recall|remember|understand)\b.*",
    rf"(?:i|we) (?:do{_NOT} have|have no|lack|(?:can|could|did){_NOT} (?:find|see)|found no) "
    rf"{_FILLER}(?:{_KNOWLEDGE}\b.*|anything\b.*|that|it)",
    r"(?:i'?m|i am) (?:not (?:\w+ly |quite )?(?:sure|certain|familiar)|unsure)\b.*",
    rf"(?:i'?m|i am) not aware of {_FILLER}{_KNOWLEDGE}\b.*",
    r"i (?:can ?not|can't) (?:share|discuss|disclose|do) (?:that|this|it)(?: information)?",
    rf"(?:(?:i|we) (?:can|could){_NOT}|i can't|(?:i'?m|i am|i was) (?:unable|not able) to"
    r"|it(?:'s| is) (?:not |im)possible to) (?:\w+ly )?"
    r"(?:answer|say|tell|determine|help|assist|confirm|verify|identify|find|browse|access"
    rf"|(?:provide|give)(?: you)?(?: with)? {_FILLER}(?:\w+ )?{_KNOWLEDGE})\b.*",
    rf"{_SOURCE} (?:does|do|did){_NOT} (?:\w+ly )?(?:say|mention|specify|state|answer|address"
    rf"|(?:contain|provide|include|give|have) {_FILLER}{_KNOWLEDGE})\b.*",
    rf"there(?:'s| is| are) (?:no|not|insufficient) {_FILLER}(?:information|mention|details?)\b.*",
    r"(?:(?:it|that|this|the answer)(?: information)?(?:'s| is) )?"
    r"(?:not (?:mentioned|specified|stated|provided|given|known|found)|unknown|unclear)"
    rf"(?: (?:in|from) {_SOURCE})?",
    rf".{{1,150}} (?:is|are|was|were){_NOT} "
    rf"(?:mentioned|specified|stated|provided|given|available|found) in {_SOURCE}",
    r"it(?:'s| is) (?:not (?:mentioned|specified|stated|clear)|unclear|unknown) "
    r"(?:in|from|wh\w+|how)\b.*",
    r"(?:it|this|(?:the|this|your) question) (?:can ?not|can't) be "
    r"(?:\w+ly )?(?:answered|determined)\b.*",
    r"(?:it|(?:the|this|your) question) is (?:incomplete|ambiguous|unclear)",
    r"(?:not enough|insufficient|no) (?:relevant )?(?:information|context|documents|results)"
    r"(?: (?:is |was |were )?(?:available|provided|given|found))?",
    r"no (?:idea|clue|answer)|not sure|unsure|unanswerable|n/a|idk|dunno|don'?t know|hard to say",
    r"no (?:lo )?sé|je ne sais pas|(?:das weiß ich|ich weiß (?:es )?)\s?nicht|não sei|non lo so",
    r"我不知道|不知道|わかりません|لا أعرف|لا أعلم|(?:я )?не знаю",
)
_ASKS_FOR_MORE = _any_of(
    r"(?:please |kindly |if you (?:can |could )?)(?:clarify|rephrase|be more specific"
    r"|(?:provide|share|give)(?: me)?(?: with)? (?:any |some )?(?:more|additional|further)"
    r"|(?:provide|specify)(?: me)?(?: with)? the (?:full )?(?:name|title) of"
    r"|(?:specify|tell me|let me know) (?:wh\w+|how|more))\b.*",
    r"(?:please )?(?:let me know|feel free to ask)(?: if\b.*)?",
    r"if you (?:have|need|'d like|would like) (?:any )?(?:more|other|further)(?: \w+){1,2}",
    r"(?:i'?d|i would|i'?ll|i will|i'?m) (?:be )?(?:happy|glad|here) to (?:help|assist)(?: you)?"
    r"(?: (?:with|further|better|if|in|find|answer|today|however|out|once|and answer)\b.*)?",
    r"(?:please |you (?:may|might|could|can) (?:want to |wish to )?|i (?:recommend|suggest) )"
    r"(?:contact|check|consult|reach)(?:ing)?(?: out to| with)? (?:the |our |an? |your )?"
    r"(?:customer |official )?(?:support|service|website|documentation)(?: team)?"
    r"(?: directly)?(?: for (?:more |further )?(?:help|assistance|details|information))?",
    r"i can (?:better |certainly )?(?:help|assist)(?: you)?(?: better| with (?:that|this))?",
)
_COURTESY = _any_of(
    r"(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening)|(?:good)?bye|greetings",
    r"thanks?(?: you)?(?: for (?:asking|your \w+))?|you'?re welcome|you are welcome|my pleasure",
    r"(?:i'?m |i am )?(?:so |very )?sorry|apologies",
    r"i apologi[sz]e(?: for (?:(?:the|any|my|that|this)(?: \w+){0,2}|not .*))?",
    r"unfortunately|therefore|hmm+|no problem|no worries|any ?time|take care|welcome",
    r"(?:i'?m |i am )(?:doing )?(?:well|great|fine|good)|nice to (?:meet|hear from) you(?: too)?",
    r"(?:i )?hope (?:this|that) helps|(?:glad|happy) to help|have a (?:nice|good|great) day",
    r"(?:good|great) question|as an ai(?: language model| assistant)?|i'?m afraid",
    rf"(?:based on|according to|from) {_SOURCE}",
)
_QUESTION_BACK = re.compile(
    r"(?:[Ww]hich|[Ww]hat|[Ww]ho|[Ww]here|[Ww]hen|[Hh]ow)(?:'s)? [a-z]"
    r"|(?i:(?:can|could|would|will|do|did|are|have|may|shall|should) (?:you|I) (?!know|aware)"
    r"|(?:is there )?anything else)"
)
# Where a second statement can begin: "I'm not sure, but it's 30 days".
_CLAUSE_BREAK = re.compile(
    r"[,;:!(—]| - |\b(?:but|however|(?:al)?though|yet|except|because|since|(?:so|as)(?= (?:i|it)\b)"
    r"|and(?= (?:i|it|my|the)\b)|other than|(?:apart|aside) from|beyond|besides|enough(?= how)"
    r"|now that|suggesting"
    r"|for (?:sure|certain)(?= (?:it|that|the|they)\b))\b"
    r"|(?=\b(?:maybe|perhaps|probably|possibly|likely|i think|i believe|i guess)\b)",
    re.IGNORECASE,
)
_EMBEDDED = re.compile(
    r"(?:(?<!about)(?<!with)(?<! on)(?<! to)(?<! of)(?<!answer) (?:that|which|who)(?! you\b)"
    r"| (?:why|while|so|showing|whether you kn[eo]w)"
    r"| (?:and|as)(?! (?:there|it|no|the)\b)"
    r"(?= (?:\w+ ){1,3}(?:is|are|was|were|has|have|can|will)\b)) (.+)",
    re.IGNORECASE,
)
# Words about the exchange itself, which claim nothing about the world.
_TALK = content_words(
    """able access accurate accurately additional answer anything appropriate ask assist available
    based better clarify contain context correct current data date detail directly document else
    enough event exact far find from further give given help information knowledge like live look
    matter mean mention more moment need no not now one particular person personal precise provide
    query question real refer regarding related relevant request response right source specific
    specified subject text time topic try understand up user want without"""
)
_LISTED = re.compile(r"(?:, [\w']+(?: [\w']+)?){1,6},?(?= or )")  # "its founders, CEO, or board"
_EMOJI = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_ASSENT = re.compile(r"sure|of course|certainly|ok(?:ay)?", re.IGNORECASE)
_YES_OR_NO_QUESTION = re.compile(r".*\b(?:is|are|do|does|can|could|will|may|should)\b", re.I | re.S)
_ASKS_FOR_A_FACT = re.compile(r"\b(?:what|which|who|name|translate|say|word)\b(?!'s up)", re.I)
_APOLOGY = re.compile(r"^(?:i['’]m |i am )?(?:sorry|afraid),? but ", re.IGNORECASE)
# "Could you give me the number so I can look it up?" is still only a question.
_PURPOSE = re.compile(r",? so (?:that )?(?:I|we) can(?: (?!that|which|who)[a-z]+){1,6}(?=\?)")
_MAX_LENGTH = 1000  # no refusal is longer


def asserts_nothing(text: str, question: str = "") -> bool:
    if len(text) > _MAX_LENGTH:
        return False
    lines = _PURPOSE.sub("", _EMOJI.sub(" ", text)).splitlines()
    clauses = [
        c for line in lines for sentence in sentences(plain(line)) for c in _clauses(sentence)
    ]
    if "help" in question.lower() or not _YES_OR_NO_QUESTION.match(question):
        clauses = clauses[1:] if len(clauses) > 1 and _ASSENT.fullmatch(clauses[0]) else clauses
    rest = [clause for clause in clauses if not _COURTESY.fullmatch(clause)]
    if not rest:  # "Hello" is a song, if that is what was asked
        return not text.strip() or (bool(clauses) and not _ASKS_FOR_A_FACT.search(question))
    return all(
        (_REFUSAL.fullmatch(clause) or _ASKS_FOR_MORE.fullmatch(clause) or _asks_back(clause))
        and (_offers_choice(clause) or not _adds_specifics(clause, question))
        and not _embeds_claim(clause, question)
        for clause in rest
    )


def without_apology(text: str) -> str:
    return _APOLOGY.sub("", text)


def _clauses(sentence: str) -> list[str]:
    sentence = _LISTED.sub(lambda items: items[0].replace(",", ""), sentence)
    stripped = (clause.strip(" .)\"'") for clause in _CLAUSE_BREAK.split(sentence))
    return [clause for clause in stripped if clause]


def _adds_specifics(clause: str, question: str) -> bool:
    """A figure or a name that wasn't in the question may be the answer, however it is hedged."""
    named = names(re.sub(r"\b[A-Z]{2,}\b", "it", clause))
    return bool(Figures(clause).missing_from(Figures(question)) or named - content_words(question))


def _embeds_claim(clause: str, question: str) -> bool:
    """Whether a clause within it brings new matter: "... the ferry that sank last winter"."""
    embedded = _EMBEDDED.search(clause)
    return bool(embedded and len(content_words(embedded[1]) - content_words(question) - _TALK) > 1)


def _asks_back(clause: str) -> bool:
    return clause.endswith("?") and bool(_QUESTION_BACK.match(clause))


def _offers_choice(clause: str) -> bool:
    return clause.endswith("?") and "you mean" in clause
