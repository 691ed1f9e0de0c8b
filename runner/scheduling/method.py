"""What decides a result besides its settings and plug-ins: our own code, and the machine."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

from runner.contracts.errors import InputError
from runner.sources import Source

_PACKAGE = Path(__file__).resolve().parents[1]
_PARTS = ("contracts", "network", "training", "compiler", "data")


def training_method() -> Source:
    """The sources that build and train a run, as they are on disk now."""
    paths = [path for part in _PARTS for path in (_PACKAGE / part).rglob("*.py")]
    names = sorted(path.relative_to(_PACKAGE).as_posix() for path in paths)
    digest = hashlib.sha256()
    for name in ["settings.py", *names]:  # read as text, so that line ends do not matter
        digest.update((name + (_PACKAGE / name).read_text(encoding="utf-8")).encode())
    return Source("<training method>", str(_PACKAGE), digest.hexdigest())


def machine() -> dict[str, str]:
    from llvmlite import binding

    libraries = {name: version(name) for name in ("recurbench", "torch", "numpy", "llvmlite")}
    processor = f"{platform.machine()} {binding.get_host_cpu_name()}"
    system = {"Python": platform.python_version(), "system": platform.system(), "CPU": processor}
    return libraries | system


def require_device(name: str) -> None:
    import torch

    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"{name!r} is not a torch device, such as cpu, cuda or cuda:1.") from None
    if device.type == "cpu":
        return
    present = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if present and present.type == device.type else 0
    if (device.index or 0) >= count:
        raise InputError(
            f"--device {name}: torch finds {count or 'no'} such GPU on {platform.node()}. "
            "Leave --device out to train on the CPU."
        )
