"""The parts of tf.contrib.learn that code uses without its estimators."""

import collections
import pickle
import re
from typing import Any, Dict, Iterable, Iterator, List

import numpy as np

# A word, a run of capitals, or one part of a word in CamelCase.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+")
_UNKNOWN = "<UNK>"


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"


class Vocabulary:
    """Numbers words in the order of their arrival. 0 is for unknown words. Code reads the private fields too."""

    def __init__(self) -> None:
        self._mapping: Dict[str, int] = {_UNKNOWN: 0}
        self._reverse_mapping: List[str] = [_UNKNOWN]
        self._freq: Dict[str, int] = collections.Counter()
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: str) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: str, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int) -> None:
        """Keeps the words that came more often than that, and numbers them by how often."""
        kept = [word for word, count in self._freq.items() if count > min_frequency]
        self._reverse_mapping = [_UNKNOWN, *sorted(kept, key=lambda word: (-self._freq[word], word))]
        self._mapping = {word: number for number, word in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: int) -> str:
        return self._reverse_mapping[class_id]


def _words_of(documents: Iterable[str]) -> Iterator[List[str]]:
    return (_WORD.findall(document) for document in documents)


class VocabularyProcessor:
    def __init__(
        self, max_document_length: int, min_frequency: int = 0, vocabulary: Any = None, tokenizer_fn: Any = None
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or Vocabulary()
        self._tokenizer = tokenizer_fn or _words_of

    def fit(self, raw_documents: Iterable[str], unused_y: Any = None) -> "VocabularyProcessor":
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[Any]:
        for words in self._tokenizer(raw_documents):
            numbers = [self.vocabulary_.get(word) for word in list(words)[: self.max_document_length]]
            yield np.array(numbers + [0] * (self.max_document_length - len(numbers)), np.int64)

    def fit_transform(self, raw_documents: Iterable[str], unused_y: Any = None) -> Iterator[Any]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, numbers)) for numbers in documents)

    def save(self, filename: str) -> None:
        with open(filename, "wb") as file:
            pickle.dump(self, file)

    @classmethod
    def restore(cls, filename: str) -> Any:
        with open(filename, "rb") as file:
            return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    """Also reads a vocabulary that TensorFlow 1 saved."""

    def find_class(self, module: str, name: str) -> Any:
        own = {"VocabularyProcessor": VocabularyProcessor, "CategoricalVocabulary": Vocabulary, "tokenizer": _words_of}
        if module.startswith("tensorflow") and name in own:
            return own[name]
        return super().find_class(module, name)
