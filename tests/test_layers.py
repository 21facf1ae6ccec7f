"""What `lint-imports` cannot say of marl's imports. Annotations and those in functions count."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("marl", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # On a circle this raises, and names its files.
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("marl.run_spec") < order.index("marl.algorithms.learner")
