"""The `list` command."""


def listing() -> None:
    """List the tasks, architectures and studies, a line each."""
    from runner import plugins, studies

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
    print("\n\n".join(blocks))
