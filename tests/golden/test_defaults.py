"""A stored spec leaves out what is at its default, so no default may change unnoticed."""

import json
from pathlib import Path

from runner import plugins, specs

FILE = Path(__file__).with_name("defaults.json")


def defaults():
    return {
        f"{kind}/{name}": {key: specs.write(each.default) for key, each in parameters.items()}
        for kind in ("tasks", "architectures")
        for name in plugins.builtin(kind)
        for parameters in [plugins.resolve(kind, specs.parse(name)).parameters]
    }


def test_no_default_of_a_built_in_has_changed():
    now = defaults()
    for name, kept in json.loads(FILE.read_text("utf-8")).items():
        assert kept.items() <= now[name].items(), (
            f"{name}: add a migration that calls keep_old_default, raise METHOD, and then run "
            "python tests/golden/test_defaults.py"
        )


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in defaults().items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
