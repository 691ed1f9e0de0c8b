"""The `list` command."""

from runner.cli import output


def listing() -> None:
    """List the tasks, architectures and studies, a line each."""
    from runner import plugins
    from runner.experiments import studies

    sections = {
        "Tasks": plugins.summaries("tasks"),
        "Architectures": plugins.summaries("architectures"),
        "Studies": studies.available(),
    }
    width = max(len(name) for lines in sections.values() for name in lines)
    blocks = [
        "\n".join([title, *(f"  {name:{width}}  {line}" for name, line in lines.items())])
        for title, lines in sections.items()
    ]
    output.write("\n\n".join(blocks) + "\n")
