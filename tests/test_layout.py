"""What the layers of the import linter do not hold: no circle of files, and no name used twice."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import gpm


def test_no_files_import_each_other_in_a_circle():
    """An import inside a function counts, and one that is only for annotations does not."""
    graph = grimp.build_graph("gpm", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # Its error names any circle.
    assert order.index("gpm.problem") < order.index("gpm.model")


def test_a_class_name_has_one_meaning():
    names = Counter(
        node.name
        for path in Path(gpm.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
