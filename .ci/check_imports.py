"""Checks that each directory of src/ imports only from lower layers, and that no directory has an import cycle."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["cli", "server", "api", "service", "auth", "policy", "store", "keys", "pki", "spec"]
SOURCE_DIRECTORY = Path("src")

Module = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(r'//[^\n]*|r(#+)".*?"\1|\'(?:\\.|[^\\\'])\'|"(?:\\.|[^"\\])*"', re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL | re.MULTILINE)
USE_DECLARATION = re.compile(r"(\bpub(?:\([^)]*\))? +)?\buse +([^;]+);")
QUALIFIED_PATH = re.compile(r"(?<![\w$:])(?:crate|super)(?:::\w+)+")


def get_module(file: Path) -> Module:
    parts = file.relative_to(SOURCE_DIRECTORY).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def expand_use_tree(tree: str) -> Iterator[tuple[str, Module]]:
    """Yields the local name and the full path of each leaf of a `use` tree."""
    prefixes: list[Module] = [()]
    path: Module = ()
    alias = None
    tokens = iter(re.findall(r"\w+|[{},*]", tree + ","))
    for token in tokens:
        if token == "as":
            alias = next(tokens)
        elif token == "{":
            prefixes.append(prefixes[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                full_path = prefixes[-1] + (() if path == ("self",) else path)
                yield alias or full_path[-1], full_path
            path, alias = (), None
            if token == "}":
                prefixes.pop()
        else:
            path += (token,)


class Crate:
    def __init__(self) -> None:
        files = [file for file in SOURCE_DIRECTORY.rglob("*.rs") if "tests" not in get_module(file)]
        self.sources = {
            get_module(file): COMMENT_OR_LITERAL.sub("", INLINE_TESTS.sub("", file.read_text())) for file in files
        }
        self.reexports: dict[Module, Module] = {}
        self.imports: dict[Module, list[Module]] = defaultdict(list)
        for module, source in self.sources.items():
            for visibility, tree in USE_DECLARATION.findall(source):
                for name, path in expand_use_tree(tree):
                    if absolute := self.make_absolute(module, path):
                        if visibility:
                            self.reexports[(*module, name)] = absolute
                        else:
                            self.imports[module].append(absolute)
            for text in QUALIFIED_PATH.findall(USE_DECLARATION.sub("", source)):
                self.imports[module].append(self.make_absolute(module, tuple(text.split("::"))))

    def make_absolute(self, module: Module, path: Module) -> Module:
        """Returns `path` relative to the crate root, or an empty path if it names another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] not in ("self", "super") and (*module, path[0]) not in self.sources:
            return ()
        while path and path[0] in ("self", "super"):
            module, path = module[:-1] if path[0] == "super" else module, path[1:]
        return module + path

    def find_defining_module(self, path: Module) -> Module:
        length = max(length for length in range(len(path) + 1) if path[:length] in self.sources)
        target = self.reexports.get(path[: length + 1], path)
        return path[:length] if target == path else self.find_defining_module(target)


def find_violations(crate: Crate) -> Iterator[str]:
    # For each directory, the dependencies between its files and subdirectories.
    graphs: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for module, paths in crate.imports.items():
        for target in sorted({crate.find_defining_module(path) for path in paths} - {module, ()}):
            source, destination = (*module, "mod.rs"), (*target, "mod.rs")
            depth = next(index for index, name in enumerate(source) if name != destination[index])
            if depth > 0:
                graphs[module[:depth]][source[depth]].add(destination[depth])
            elif source[0] in LAYERS and destination[0] in LAYERS[: LAYERS.index(source[0])]:
                yield f"{'::'.join(module)} imports {'::'.join(target)}, which is in a higher layer"
    for directory, graph in sorted(graphs.items()):
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield f"import cycle in {SOURCE_DIRECTORY.joinpath(*directory)}: {' -> '.join(reversed(error.args[1]))}"
    for directory_path in SOURCE_DIRECTORY.glob("*/"):
        if directory_path.name not in LAYERS:
            yield f"{directory_path} is not listed in LAYERS"


if __name__ == "__main__":
    violations = list(find_violations(Crate()))
    sys.exit("\n".join(violations) or None)
