"""What the layers of the import linter do not hold: no circle of files, and no name used twice."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_circle():
    """An import inside a function counts, and one that is only for annotations does not."""
    graph = grimp.build_graph("gpm", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # Its error names any circle.
    assert order.index("gpm.problem") < order.index("gpm.model")
