"""`tf.contrib.learn.preprocessing`: turning texts into rows of word numbers."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from rayflow.compat import gfile
from rayflow.kernels.records.files import Path

__all__ = ["ByteProcessor", "CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]

# A run of capitals, or a capitalized word before another, or else letters, digits, apostrophes and hyphens.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|[\w'-]+")
_FORMAT = "rayflow vocabulary 1"


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """The words of each text."""
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Numbers for words, from 1. An unknown word gets the next number, or 0 once the vocabulary is frozen."""

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        # Programs read these attributes by TF1's names.
        self._unknown_token = unknown_token
        self._mapping = {unknown_token: 0}
        self._reverse_mapping = [unknown_token]
        self._freq: collections.Counter[Any] = collections.Counter()
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        """Take no new word, or take them again."""
        self._freeze = freeze

    def get(self, category: Any) -> int:
        """A word's number."""
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        """Count a word."""
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the words whose counts lie strictly between the two, and number them from the most frequent."""
        ordered = sorted(self._freq, key=lambda word: (-self._freq[word], isinstance(word, str), word))
        kept = [
            word for word in ordered if min_frequency < self._freq[word] and not 0 < max_frequency <= self._freq[word]
        ]
        self._hold(kept, [self._freq[word] for word in kept])

    def _hold(self, words: list[Any], counts: list[int]) -> None:
        self._reverse_mapping = [self._unknown_token, *words]
        self._mapping = {word: number for number, word in enumerate(self._reverse_mapping)}
        self._freq = collections.Counter(dict(zip(words, counts, strict=True)))

    def reverse(self, class_id: int) -> Any:
        """A number's word."""
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Turns each text into `max_document_length` word numbers, cut short or padded with 0.

    Args:
        min_frequency: If positive, only words that `fit` sees more often than this get a number.
        vocabulary: A `CategoricalVocabulary` to go on with.
        tokenizer_fn: Takes an iterable of texts, and gives a list of words for each.
    """

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: Any = None,
        tokenizer_fn: Callable[[Iterable[Any]], Iterable[Any]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = CategoricalVocabulary() if vocabulary is None else vocabulary
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Self:
        """Learn the texts' words, and freeze the vocabulary."""
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[np.ndarray]:
        """A row of int64 for each text."""
        for words in self._tokenizer(raw_documents):
            row = np.zeros(self.max_document_length, np.int64)
            for at, word in zip(range(len(row)), words, strict=False):
                row[at] = self.vocabulary_.get(word)
            yield row

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Iterator[np.ndarray]:
        """`fit`, then `transform`."""
        documents = list(raw_documents) if isinstance(raw_documents, Iterator) else raw_documents
        return self.fit(documents).transform(documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        """The text of each row."""
        return (" ".join(map(self.vocabulary_.reverse, row)) for row in documents)

    def save(self, filename: Path) -> None:
        """Write it as JSON. A `tokenizer_fn` is code, so it is only noted that there was one."""
        vocabulary, words = self.vocabulary_, self.vocabulary_._reverse_mapping[1:]
        if wrong := [word for word in words if not isinstance(word, (str, int))]:
            raise TypeError(f"Only words that are text or integers can be saved, not {wrong[0]!r}.")
        contents = {
            "format": _FORMAT,
            "max_document_length": int(self.max_document_length),
            "min_frequency": int(self.min_frequency),
            "own_tokenizer": self._tokenizer is not tokenizer,
            "unknown_token": vocabulary._unknown_token,
            "frozen": vocabulary._freeze,
            "words": words,
            "counts": [vocabulary._freq[word] for word in words],
        }
        gfile.atomic_write_string_to_file(filename, json.dumps(contents))

    @classmethod
    def restore(cls, filename: Path, tokenizer_fn: Callable[[Iterable[Any]], Iterable[Any]] | None = None) -> Self:
        """What `save` wrote. If that had a `tokenizer_fn`, pass it again before using `transform`."""
        try:
            saved = json.loads(gfile.read_file_to_string(filename, binary_mode=True))
            if saved["format"] != _FORMAT:
                raise ValueError(saved["format"])
            vocabulary = CategoricalVocabulary(saved["unknown_token"])
            vocabulary._hold(saved["words"], saved["counts"])
            vocabulary.freeze(saved["frozen"])
            tokenizer_fn = tokenizer_fn or (_lost_tokenizer if saved["own_tokenizer"] else None)
            return cls(saved["max_document_length"], saved["min_frequency"], vocabulary, tokenizer_fn)
        except (KeyError, RecursionError, TypeError, ValueError):
            raise ValueError(
                f"{filename!s} is not a vocabulary that rayflow saved. TensorFlow's are pickles, which can run code, "
                "so rayflow does not open them. Fit the processor to the same texts again."
            ) from None


def _lost_tokenizer(texts: Iterable[Any]) -> Iterable[Any]:
    raise ValueError(
        "This vocabulary was saved with its own tokenizer_fn. Pass that to restore(filename, tokenizer_fn)."
    )


class ByteProcessor:
    """Turns each text into its first `max_document_length` bytes of UTF-8, padded with 0."""

    def __init__(self, max_document_length: int) -> None:
        self.max_document_length = max_document_length

    def fit(self, x: Any) -> None:
        """There is nothing to learn."""

    def transform(self, x: Iterable[str | bytes]) -> Iterator[np.ndarray]:
        """A row of uint8 for each text."""
        for text in x:
            data = (text.encode() if isinstance(text, str) else text)[: self.max_document_length]
            yield np.array(bytearray(data.ljust(self.max_document_length, b"\0")), np.uint8)

    fit_transform = transform

    def reverse(self, x: Iterable[Any]) -> Iterator[str]:
        """The text of each row."""
        return (np.asarray(row, np.uint8).tobytes().rstrip(b"\0").decode(errors="ignore") for row in x)
