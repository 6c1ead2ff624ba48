"""The rules of the source's folders, beside the order of the layers, which pyproject.toml gives to import-linter."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def imports_of(package):
    """For each module, those of the package that it imports: also within functions, and for annotations."""
    graph = grimp.build_graph(package, cache_dir=None)
    folders = {module for module in graph.modules if graph.find_children(module)}
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}, folders


def folder_of(module, folders):
    return module if module in folders else module.rpartition(".")[0]


def bypasses(imports, folders):
    return sorted(
        (importer, imported)
        for importer, targets in imports.items()
        for imported in targets - folders
        if folder_of(imported, folders) != folder_of(importer, folders)
    )


def circle(imports, folders):
    """Among files, or among folders. The package's own __init__ imports nothing until a name is asked for."""
    root = min(folders, key=len)
    by_file = {module: targets - {root} for module, targets in imports.items()}
    by_folder = {folder: set() for folder in folders}
    for module, targets in by_file.items():
        own = folder_of(module, folders)
        by_folder[own] |= {folder_of(target, folders) for target in targets} - {own}
    try:
        for graph in (by_file, by_folder):
            TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_import_bypasses_another_folders_init():
    assert bypasses(*imports_of("seawall")) == []


def test_there_is_no_import_circle():
    assert circle(*imports_of("seawall")) is None


def test_no_folder_holds_a_single_file():
    imports, folders = imports_of("seawall")
    sizes = Counter(module.rpartition(".")[0] for module in imports)
    assert [folder for folder in folders if sizes[folder] < 2] == []


@pytest.mark.parametrize(
    ("files", "bypassed", "circular"),
    [
        ({"a/_x": "from toy.b import y"}, False, False),
        ({"a/_x": "from toy.b._y import y"}, True, False),
        ({"b/_y": "def y():\n    from toy.b._z import z", "b/_z": "from toy.b._y import y"}, False, True),
        ({"a/_x": "from toy.b import y", "b/_z": "import toy.a"}, False, True),
    ],
    ids=["allowed", "bypass", "circle of files", "circle of folders"],
)
def test_the_checks_find_what_they_look_for(tmp_path, monkeypatch, files, bypassed, circular):
    start = {"__init__": "", "a/__init__": "", "a/_x": "", "b/__init__": "from toy.b._y import y", "b/_y": "y = 1"}
    for name, text in (start | files).items():
        (tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    graph = imports_of("toy")
    assert (bool(bypasses(*graph)), bool(circle(*graph))) == (bypassed, circular)
