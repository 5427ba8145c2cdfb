import ast
from collections import Counter

import networkx as nx

LAYERS = ["data", "features", "prior", "model", "estimators", "command", "paper"]


def test_imports_point_one_way(root):
    imports = set()
    for path in (root / "relpfn").glob("*/**/*.py"):
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        imports |= {(module, node.module) for node in nodes if isinstance(node, ast.ImportFrom)}

    def layer(module):
        package, name, *_ = [*module.split("."), ""]
        return LAYERS.index(name) if package == "relpfn" and name in LAYERS else -1

    assert len(imports) > 100
    assert [(importer, imported) for importer, imported in imports if layer(imported) > layer(importer)] == []
    assert list(nx.simple_cycles(nx.DiGraph(pair for pair in imports if layer(pair[0]) >= LAYERS.index("model")))) == []


def test_no_two_classes_share_a_name(root):
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in (root / "relpfn").rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert names["Events"] == 1 and [name for name, count in names.items() if count > 1] == []
