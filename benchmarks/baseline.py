"""Semantic entropy as it is usually first written: PyTorch, one pair at a time."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer


class Baseline:
    def __init__(self, name):
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)

    def cluster(self, question, answers):
        """It is spared equal texts, and the second direction where the first fails."""
        leaders = []
        for text in dict.fromkeys(f"{question} {answer}" for answer in answers):
            if not any(self._entails(text, one) and self._entails(one, text) for one in leaders):
                leaders.append(text)
        return leaders

    @torch.inference_mode()
    def _entails(self, premise, hypothesis):
        tokens = self._tokenizer(premise, hypothesis, truncation=True, return_tensors="pt")
        label = self._model(**tokens).logits.argmax().item()
        return self._model.config.id2label[label] == "entailment"
