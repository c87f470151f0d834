"""The trained verifier on `seguard serve`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from semantic_entropy_guard.nli.remote import RemoteModels
from semantic_entropy_guard.nli.tei import MAX_REQUEST_BYTES
from semantic_entropy_guard.verifier.index import evidence_index
from semantic_entropy_guard.verifier.protocol import Reading

_READINGS = TypeAdapter(list[Reading])


@dataclass(frozen=True)
class RemoteVerifier:
    models: RemoteModels

    def verify(
        self, question: str, evidence: Sequence[str], claims: Sequence[str]
    ) -> list[Reading]:
        body = _body(question, evidence, claims)
        if len(body) > MAX_REQUEST_BYTES:
            index = evidence_index(tuple(evidence))
            excerpts = [index.excerpt([question, claim], 50_000 // len(claims)) for claim in claims]
            body = _body(question[-1000:], excerpts, claims)
        server, allowance = self.models.server, self.models.allowance
        return _READINGS.validate_json(server.request("/verify", body, allowance))


def _body(question: str, evidence: Sequence[str], claims: Sequence[str]) -> bytes:
    content = {"question": question, "evidence": evidence, "inputs": claims}
    return json.dumps(content, ensure_ascii=False).encode(errors="replace")  # no lone surrogates
