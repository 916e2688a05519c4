"""What a run was asked to do. This module is light enough for the command line's help."""

import re
import shlex
from dataclasses import dataclass
from math import inf

from opconform.spec.errors import UsageError, unknown

EFFORTS = ("quick", "standard", "thorough")
_OPTIONAL = ("threads", "timeout", "known", "shapes", "shard")  # in a rerun's command only if given


@dataclass(frozen=True)
class Settings:
    backend: str = "cpu"
    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    effort: str = "standard"
    seed: int = 0
    threads: int | None = None
    timeout: float = 60.0
    out: str = "opconform-results"
    known: str | None = None
    shard: str | None = None
    shapes: str | None = None

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise unknown("effort", self.effort, EFFORTS)
        if not isinstance(self.seed, int):
            raise UsageError(f"The seed must be an integer, not {self.seed!r}.")
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"The number of threads must be at least 1, not {self.threads}.")
        if not 0 < self.timeout < inf:
            raise UsageError(f"The timeout must be a positive number, not {self.timeout}.")
        index, count = self.part
        if not 1 <= index <= count:
            raise UsageError(f"A shard is I/N, with I from 1 to N, as in 2/3; not {self.shard!r}.")

    @property
    def part(self) -> tuple[int, int]:
        """Which shard this is, counted from 1, and of how many."""
        parsed = re.fullmatch(r"(\d{1,9})/(\d{1,9})", "1/1" if self.shard is None else self.shard)
        return (int(parsed[1]), int(parsed[2])) if parsed else (0, 0)

    @property
    def command(self) -> str:
        """The command line that runs the same cases again."""
        return self._command("run", "--effort", self.effort, "--seed", str(self.seed))

    @property
    def sweep_command(self) -> str:
        return self._command("sweep")

    def _command(self, name: str, *choosing_cases: str) -> str:
        words = ["opconform", name, "--backend", self.backend]
        words += [word for pattern in self.ops for word in ("--op", pattern)]
        words += [word for dtype in self.dtypes for word in ("--dtype", dtype)]
        words += choosing_cases
        for flag in FLAGS:
            value = getattr(self, flag.field)
            if flag.name in _OPTIONAL and value != getattr(Settings, flag.field):
                words += [f"--{flag.name}", str(value)]
        return shlex.join(words)


@dataclass(frozen=True)
class Flag:
    """An option of `opconform run`; the pytest plugin has it too, as --conform-NAME."""

    name: str
    field: str
    metavar: str
    help: str
    type: type = str
    repeats: bool = False


FLAGS = (
    Flag("backend", "backend", "NAME|FILE.py|MODULE:ATTR", "What to test. Default: cpu."),
    Flag("op", "ops", "GLOB", "Only operators whose whole name matches. Repeatable.", repeats=True),
    Flag("dtype", "dtypes", "NAME", "Only this dtype. Repeatable.", repeats=True),
    Flag("effort", "effort", "|".join(EFFORTS), "How many cases to try. Default: standard."),
    Flag("seed", "seed", "N", "Varies the search and all values. Default: 0.", int),
    Flag("threads", "threads", "N", "Threads for each kernel process. Default: 2.", int),
    Flag("timeout", "timeout", "SECONDS", "When a case counts as hung. Default: 60.", float),
    Flag("known", "known", "FILE", "Known failures, as `opconform known` writes them."),
    Flag("shapes", "shapes", "FILE", "Only these shapes: a TOML file, resnet50, bert or llama."),
    Flag("shard", "shard", "I/N", "Only part I of N. `opconform report` merges the parts."),
    Flag("out", "out", "DIR", "Where the reports go. Default: opconform-results."),
)


def settings_from(given: dict[str, object]) -> Settings:
    """Settings from the flags' values by field name, with None or nothing for those not given."""
    fields = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in given.items()
        if value is not None
    }
    return Settings(**fields)  # type: ignore[arg-type]
