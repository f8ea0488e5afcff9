"""Evaluates lit configurations with the installed lit package, for python.rs.

The arguments are pairs of a name and a value. A request on stdin is two fields:
the handle of a parent configuration (empty for a suite) and a file. The reply on
stdout is records of three fields, the last of them named "end". Each field ends
with a NUL. On any error the process says why on stderr and exits.

Every run of a suite waits for this file, so it imports as little as it can.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, BinaryIO

    Record = tuple[str, object, object]

# lit's configuration classes import these, but use them only to run tests or to
# report errors. Loading them takes several times as long as all the rest.
SELDOM_USED = (
    "inspect",
    "json",
    "math",
    "pathlib",
    "platform",
    "shlex",
    "shutil",
    "subprocess",
    "lit.Test",
    "lit.TestRunner",
    "lit.util",
)


class Deferred:
    """Stands for a module, and loads it when one of its names is needed."""

    __spec__ = None

    def __init__(self, name: str) -> None:
        self.__dict__["__name__"] = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(self.__load(), attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        setattr(self.__load(), attribute, value)

    def __load(self) -> object:
        name = self.__dict__["__name__"]
        if isinstance(sys.modules.get(name), Deferred):
            del sys.modules[name]
        __import__(name)
        return sys.modules[name]


def import_lit() -> "Any":
    """The lit package, with the modules that a configuration is given."""
    try:
        lit = __import__("lit")
    except ImportError:
        sys.exit(
            f"lit: error: {sys.executable} has no lit package: install it "
            "(pip install lit), or set LIT_PYTHON or PYTHONPATH"
        )
    modules: dict[str, Any] = sys.modules
    for name in SELDOM_USED:
        module = modules.setdefault(name, Deferred(name))
        if name.startswith("lit."):
            setattr(lit, name.partition(".")[2], module)
    for name in ("lit.LitConfig", "lit.TestingConfig", "lit.formats"):
        __import__(name)
    for name in SELDOM_USED:
        if isinstance(modules[name], Deferred):
            del modules[name]
    return lit


class Evaluator:
    """The configurations so far. A handle is an index into `configs`."""

    def __init__(self, arguments: "dict[str, list[str]]") -> None:
        self.lit = import_lit()
        self.configs: list[Any] = []
        self.sources: list[str] = []
        self.lit_config = self.make_lit_config(arguments)

    def make_lit_config(self, arguments: "dict[str, list[str]]") -> "Any":
        """The `lit_config` object, for whichever version of lit is installed."""
        base = self.lit.LitConfig.LitConfig
        offered = {
            "progname": "lit",
            "path": arguments.get("path", []),
            "diagnostic_level": arguments["level"][0],
            "quiet": arguments["level"] == ["error"],
            "useValgrind": False,
            "valgrindLeakCheck": False,
            "valgrindArgs": [],
            "noExecute": "no-execute" in arguments,
            "debug": "debug" in arguments,
            "isWindows": False,
            "order": "smart",
            "params": dict(p.partition("=")[::2] for p in arguments.get("param", [])),
            "config_prefix": arguments["prefix"][0],
            "maxIndividualTestTime": int(arguments["timeout"][0]),
            "update_tests": "update" in arguments,
        }

        def load_config(lit_config: object, config: object, path: str) -> object:
            self.sources.append(os.path.abspath(path))
            return base.load_config(lit_config, config, path)

        # Time-outs are the runner's business, so they do not need psutil.
        overrides = {
            "maxIndividualTestTimeIsSupported": (True, ""),
            "load_config": load_config,
        }
        code = base.__init__.__code__
        accepted = code.co_varnames[: code.co_argcount]
        chosen = {name: offered[name] for name in accepted if name in offered}
        return type("LitConfig", (base,), overrides)(**chosen)

    def load(self, parent: str, path: str) -> "Iterator[Record]":
        """Runs one file on a copy of its parent, or on lit's defaults."""
        if parent:
            config = __import__("copy").deepcopy(self.configs[int(parent)])
        else:
            config = self.lit.TestingConfig.TestingConfig.fromdefaults(self.lit_config)
        self.lit_config.load_config(config, path)
        if self.lit_config.numErrors:
            sys.exit(2)
        yield "handle", len(self.configs), ""
        self.configs.append(config)
        yield from describe_collections(config)
        yield from describe_values(config)
        yield from self.describe_execution(config)
        helpers = sys.modules.get("lit.llvm.config")
        for source in self.sources + ([str(helpers.__file__)] if helpers else []):
            yield "source", source, ""
        yield "end", "", ""

    def describe_execution(self, config: "Any") -> "Iterator[Record]":
        """The settings that depend on the test format or on `lit_config`."""
        test_format, shell_test = config.test_format, self.lit.formats.ShTest
        methods = ("execute", "getTestsInDirectory", "getTestsForPath")
        if test_format is None:
            yield "foreign-format", "None", ""
        elif any(
            getattr(type(test_format), name, None)
            is not getattr(shell_test, name, None)
            for name in methods
        ):
            yield "foreign-format", type(test_format).__name__, ""
        else:
            if test_format.execute_external:
                yield "external-shell", "", ""
            for command in test_format.preamble_commands:
                yield "preamble", command, ""
            for pattern, value in [
                *test_format.extra_substitutions,
                *config.substitutions,
            ]:
                template = isinstance(value, self.lit.TestingConfig.SubstituteCaptures)
                yield "template" if template else "substitution", pattern, value
        timeout = getattr(config, "maxIndividualTestTime", None)
        yield "timeout", timeout or self.lit_config.maxIndividualTestTime, ""
        group = config.parallelism_group
        if callable(group):
            yield "parallelism-group", group.__name__, 1
        elif self.lit_config.parallelism_groups.get(group) is not None:
            yield "parallelism-group", group, self.lit_config.parallelism_groups[group]


def describe_collections(config: "Any") -> "Iterator[Record]":
    """The settings that have a record for each member."""
    for key, members in (
        ("suffix", config.suffixes),
        ("exclude", config.excludes),
        ("feature", config.available_features),
        ("limit-to-feature", config.limit_to_features),
    ):
        for member in members:
            yield key, member, ""
    for name, value in config.environment.items():
        yield "environment", name, value


def describe_values(config: "Any") -> "Iterator[Record]":
    """The settings that have a record if they are set."""
    for key, value in (
        ("name", config.name),
        ("source-root", config.test_source_root),
        ("exec-root", config.test_exec_root),
        ("recursion-limit", config.recursiveExpansionLimit),
        ("retries", getattr(config, "test_retry_attempts", None)),
        ("standalone", config.standalone_tests or None),
        ("unsupported", config.unsupported or None),
        ("pipefail", config.pipefail or None),
    ):
        if value is not None:
            yield key, value, ""


def fields(stream: "BinaryIO") -> "Iterator[str]":
    """The fields that arrive on an unbuffered stream, until it is closed."""
    pending = b""
    while chunk := stream.read(4096):
        *complete, pending = (pending + chunk).split(b"\0")
        yield from map(os.fsdecode, complete)


def main() -> None:
    """Answers requests on private copies of stdin and stdout."""
    arguments: dict[str, list[str]] = {}
    for index in range(1, len(sys.argv), 2):
        arguments.setdefault(sys.argv[index], []).append(sys.argv[index + 1])
    sys.path[:] = [folder for folder in sys.path if folder]
    sys.path += arguments.get("package", [])
    with open(os.dup(0), "rb", 0) as requests, open(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        evaluator = Evaluator(arguments)
        incoming = fields(requests)
        for parent in incoming:
            records = evaluator.load(parent, next(incoming))
            reply = "".join(f"{field}\0" for record in records for field in record)
            sys.stdout.flush()
            sys.stderr.flush()
            replies.write(os.fsencode(reply))
            replies.flush()


if __name__ == "__main__":
    main()
