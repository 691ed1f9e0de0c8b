import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from runner import InputError
from tasks.text import Text, made_up

TREEBANK = Path(__file__).parents[3] / "shared/data/ptb.train.head.txt"


@pytest.fixture
def save(tmp_path):
    def write(text, name="book.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def tokens(task, split):
    stream = task.read(split, None)
    assert (stream.inputs[1:] == stream.targets[:-1]).all()
    return [task.names[symbol] for symbol in [*stream.inputs[:, 0], stream.targets[-1, 0]]]


@pytest.mark.skipif(not TREEBANK.exists(), reason="needs the start of the Penn Treebank")
def test_the_first_thousand_words_of_the_treebank():
    task = Text(TREEBANK, "word", tokens=1000)
    assert task.outputs.size == 418
    assert task.read("train", None).scored.sum() == 999


def test_validation_and_test_follow_the_training_tokens(save):
    text = made_up(500)
    words = text.replace("\n", " <eos> ").split()
    task = Text(save(text), "word", tokens=1500, min_count=1)
    assert [w for split in ("train", "validation", "test") for w in tokens(task, split)] == words[
        :3500
    ]


def test_the_baseline_is_the_unigram_model_on_the_scored_tokens(save):
    task = Text(save(made_up(200)))
    counts, scored = Counter(tokens(task, "train")), tokens(task, "test")[1:]
    counts["<unk>"] = max(counts["<unk>"], 1)
    loss = -np.mean([math.log(counts[token] / counts.total()) for token in scored])
    assert task.baseline == pytest.approx(math.exp(loss))


def test_held_out_text_changes_nothing_in_training(save):
    start = made_up(300)
    tasks = [
        Text(save(start + end * 300), "word", len(start.split())) for end in ("cat ", "zebra ")
    ]
    assert tasks[0].names == tasks[1].names
    assert tokens(tasks[0], "train") == tokens(tasks[1], "train")


@pytest.mark.parametrize(("extra", "rare"), [("", "<unk>"), ("<unk> ", "once")])
def test_rare_words_stand_in_for_unknown_ones_unless_the_file_has_its_own(save, extra, rare):
    held = save("once new a " * 4, "held.txt")
    task = Text(save(f"once {extra}" + "a b\n" * 9), "word", validation=held, test=held)
    assert tokens(task, "test")[:3] == [rare, "<unk>", "a"]
    assert len(tokens(task, "train")) == 28 + bool(extra)


def test_what_cannot_be_seen_makes_no_difference(save):
    text = made_up(30)
    typed = text.replace("\n", "   \r\n").replace("the ", "the\u00a0") + "\n\n"
    assert tokens(Text(save(typed)), "train") == tokens(Text(save(text)), "train")


def test_the_vocabulary_keeps_the_commonest(save):
    task = Text(save("a a a b b c " * 30), "word", vocabulary=3)
    assert task.names == ["<unk>", "a", "b"]


@pytest.mark.parametrize("unit", ["char", "word"])
@pytest.mark.parametrize("line", ["мама мыла раму", "吾輩は猫である。", "नमस्ते दुनिया", "a 👩‍🎨 b"])
def test_any_script_comes_back_as_it_was(save, line, unit):
    task = Text(save(f"{line}\r\n" * 60), unit)
    assert task.decode(task.encode(f"{line}\n{line}")) == f"{line}\n{line}"


def test_no_word_is_cut_where_a_long_line_is_read_in_pieces(save):
    assert Text(save("abcdef " * 150_000), "word", min_count=1).names == ["<unk>", "abcdef"]


@pytest.mark.parametrize(
    ("text", "parameters", "cause"),
    [
        ("too short", {}, "longer text"),
        ("abc " * 50, {"tokens": 1000}, "fewer than tokens=1000"),
        ("abc " * 50, {"tokens": 195}, "lower tokens="),
        (" ".join(map(str, range(200))), {"unit": "word"}, "unit=char"),
    ],
)
def test_a_text_that_cannot_be_learned_from_is_refused(save, text, parameters, cause):
    with pytest.raises(InputError, match=cause):
        Text(save(text), **parameters)
