"""A children's book of three sentences, drawn independently: predict its next word.

    input   Doug saw  Jane .    Spot saw  Doug
    target  saw  Jane .    Spot saw  Doug .

Only a sentence's first word is a surprise, so the best loss is ln 3 / 4 = 0.275 nats a word. From
the last word alone it is 0.896. After Rohrer's introduction to recurrent networks (2017).
"""

from math import log

import numpy as np

from runner import Batch, Split, Stream, Symbols, answer_throughout

WORDS = ("Doug", "Jane", "Spot", "saw", ".")
SENTENCES = ("Doug saw Jane .", "Jane saw Spot .", "Spot saw Doug .")
BOOK = np.array([[WORDS.index(word) for word in line.split()] for line in SENTENCES], np.int16)
HELD_OUT_SENTENCES = 5000
TRAINING_SENTENCES = 500_000


class Storybook(Stream):
    """Predict the next word of "Doug saw Jane . Jane saw Spot . ..."."""

    capability = "prediction"
    metric = "loss"
    reveals_targets = True
    keeps_weights = True

    def __init__(self) -> None:
        self.inputs = self.outputs = Symbols(len(WORDS), WORDS)
        self.baseline = (log(4) + log(6)) / 2  # half of the words are "saw" or ".", half are names
        self.best_loss = log(3) / 4
        self.references = {"the last word alone": (log(2) + log(3)) / 2}
        self.horizon = 3

    def read(self, split: Split, rng: np.random.Generator) -> Batch:
        count = TRAINING_SENTENCES if split == "train" else HELD_OUT_SENTENCES
        words = BOOK.take(rng.integers(len(BOOK), size=count), axis=0).reshape(-1, 1)
        return answer_throughout(words[:-1], words[1:])
