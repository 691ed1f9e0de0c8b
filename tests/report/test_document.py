import json

from runner.report.document import NOTHING, Document, Figure, Heading, Note, Table, TableCell
from runner.report.render.markup import as_latex, as_markdown
from tests.report.invented import printed

SCORES = Table.of(
    {
        "cell": [TableCell("rnn"), TableCell("a long name")],
        "test accuracy": [TableCell("9.5", 0.095), TableCell("100", 1.0)],
        "unused": [TableCell(NOTHING)] * 2,
        "remark": [TableCell("it forgets the key"), TableCell("")],
    }
)


def lines(document, width=80):
    return [line.rstrip() for line in printed(document, width).splitlines()]


def test_numbers_stand_to_the_right_and_text_to_the_left():
    assert lines(Document("Title", [SCORES], "So.")) == [
        "Title",
        "                 test",
        "             accuracy  remark",
        "rnn               9.5  it forgets the key",
        "a long name       100",
        "",
        "So.",
    ]


def test_in_a_narrow_terminal_text_moves_and_no_number_is_cut():
    assert lines(Document(blocks=[SCORES]), 20)[2:] == [
        "rnn              9.5",
        "  remark  it forgets",
        "          the key",
        "a long name",
        "                 100",
    ]


def test_markup_and_control_characters_stay_text():
    name = "[bold]:smile:\x1b"
    blocks = [Heading(name), Note(name), Table.of_text([[name]]), Table.of_text([[name]], ["a"])]
    assert "".join(lines(Document(name, blocks, name))).count(r"[bold]:smile:\x1b") == 6


def test_a_document_comes_back_from_json_without_its_drawing():
    document = Document("A", [Note("b", "quiet"), SCORES, Figure("c.png", "d", object())], "e")
    again = Document.from_json(json.loads(json.dumps(document.to_json())))
    assert (again.blocks[0], again.blocks[2].chart) == (Note("b", "quiet"), None)
    assert again.blocks[1].rows[0][1] == TableCell("9.5", 0.095)


def test_every_block_is_rendered_as_markdown_and_as_latex():
    ragged = Table.of_text([["a", "b"], ["c"]])
    document = Document("A_1", [SCORES, ragged, Figure("x.png", "")], "≥ 5%")
    markdown, latex = as_markdown(document), as_latex(document)
    assert markdown.startswith("## A\\_1\n\n| cell        | test accuracy | remark")
    assert "| ----------- | ------------: | ---" in markdown
    assert markdown.endswith("| c   |     |\n\n![](x.png)\n\n≥ 5%\n")
    assert "{tabular}{lrl}" in latex
    assert latex.endswith("{x.png}\n\n$\\geq$ 5\\%\n")
