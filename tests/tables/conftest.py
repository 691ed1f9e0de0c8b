import pytest

from runner import Reading, read_table


@pytest.fixture
def read(tmp_path):
    """Save lines or text as a file, and read it as a table."""

    def save_and_read(content, column=None, others=(), saved_as="utf-8", **how):
        file = tmp_path / "data.csv"
        text = content if isinstance(content, str) else "\n".join(content) + "\n"
        file.write_bytes(text.encode(saved_as))
        return read_table(file, column, others, Reading(**how))

    return save_and_read
