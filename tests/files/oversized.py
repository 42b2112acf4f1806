"""Input past each limit of docs/limits.md. As a script, it offers each to xlogic under a cap on memory and CPU time."""

import io
import json
import os
import resource
import shutil
import sys
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import skops.io
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.audit import Audit
from xlogic.explainer import Explainer
from xlogic.files.claims import read_claims
from xlogic.files.models import load_model
from xlogic.files.tables import read_table
from xlogic.proofs import checker

GIGABYTES, SECONDS = 3, 10
STORED = Path(__file__).parents[1] / "stored"
schema = xlogic.Schema.load


def hollow(path):
    """600 MB that take no room on the disk."""
    with path.open("wb") as file:
        file.truncate(600_000_000)


def endless(path):
    path.symlink_to("/dev/zero")


def zipped(name, content=b"", stated_size=None):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
        archive.filelist[0].file_size = stated_size or len(content)
    return packed.getvalue()


def aliases(first, width, depth):
    lines = (f"  - &a{k + 1} [{', '.join([f'*a{k}'] * width)}]" for k in range(depth))
    return "\n".join(["constraints:", f"  - &a0 {first}", *lines])


def entities(count):
    return "\n".join(["erDiagram", *(f"E{k} ||--o{{ E{k + 1} : has" for k in range(count))])


def supertypes(count):
    return json.dumps({"entities": {"E0": {}} | {f"E{k + 1}": {"is_a": f"E{k}"} for k in range(count)}})


def subtypes(count):
    kinds = {f"E{k}": {"is_a": "E", "when": f"a == {k}"} for k in range(count)}
    return json.dumps({"entities": {"E": {"disjoint": True, "attributes": ["a"]}} | kinds})


def entity_bomb():
    names = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(10))
    return f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "text">{names}]><a>&e10;</a>'


def far_corner(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path)


def repeated_text(path):
    column = pyarrow.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 500_000])
    pyarrow.parquet.write_table(pyarrow.table({"a": column}), path, store_schema=False)


def chain(depth, columns):
    """A tree in which every test has a leaf on its left."""
    model = DecisionTreeClassifier().fit(np.eye(2, columns), [0, 1])
    nodes, steps = np.zeros(2 * depth + 1, model.tree_.__getstate__()["nodes"].dtype), np.arange(depth)
    nodes["left_child"] = nodes["right_child"] = -1
    tests = nodes[:-1:2]
    tests["left_child"], tests["right_child"] = 2 * steps + 1, 2 * steps + 2
    tests["feature"], tests["threshold"] = steps % columns, steps // columns + 0.5
    values = np.eye(2)[np.arange(len(nodes)) // 2 % 2, None]
    model.tree_ = type(model.tree_)(columns, np.array([2]), 1)
    model.tree_.__setstate__({"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values})
    return model


def explained(path):
    model = load_model(path)
    data = np.eye(2, model.n_features_in_)
    return Explainer(model, data).abductive(data[0])


def constrained(path):
    data = pd.DataFrame(np.eye(40)).add_prefix("a")
    return Explainer(DecisionTreeClassifier().fit(data, data.a0), data, path)


def checked(path):
    with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
        if checker.main([str(path)]):
            raise xlogic.XlogicError(said.getvalue())


def certificate(width=1, nodes=([[0, 0]],), cuts=(), boxes=None, steps=({},), name="", **model):
    """That a model of one tree ignores its first feature."""
    features = [{"name": f"{name}{k}", "levels": None, "dummies": None, "float32": False} for k in range(width)]
    extent = {"cuts": list(cuts), "open": [[0, len(cuts) + 1]], "min": -1e9, "max": 1e9, "whole": False}
    arithmetic = {"bits": 64, "repeatable": True, "divisor": 1, "margin": 0, "blur": 0, "grain": 0, "linear": []}
    trees = {"features": features, "classes": [0, 1], "start": [0, 0], "trees": [{"first": 0, "nodes": nodes}]}
    ignores = {"kind": "ignores", "features": [0], "box": {}, "pair": None, "proofs": [[{"steps": steps, "bonus": 1}]]}
    return json.dumps(
        {
            "format": "xlogic certificate",
            "version": 1,
            "model": trees | arithmetic | model,
            "domains": [{"features": [extent] * width, "constraints": [{"boxes": boxes}] if boxes else []}],
            "claims": [ignores | {"domain": 0}],
        }
    )


def comb(depth, width):
    """A certificate's tree in which every test has a leaf on its left."""
    tests = ([[k % width, 0, [k // width], 0, 2 * k + 1, 2 * k + 2], [[0, k]]] for k in range(depth))
    return [*(node for pair in tests for node in pair), [[0, 0]]]


def made(build):
    """Only the process that offers it builds it."""
    return lambda path: path.write_text(build())


def opened(path):
    return Audit.load(path).to_frame()


def audit(name, write=None, **changes):
    """The stored audit with another file, or with other entries in its manifest."""

    def changed(folder):
        manifest = json.loads((shutil.copytree(STORED / "audit-1", folder) / "manifest.json").read_text())
        settings = manifest["settings"] | changes.pop("settings", {})
        (folder / name).unlink()
        (write or made(lambda: json.dumps(manifest | changes | {"settings": settings})))(folder / name)

    return changed


SPLIT = {"split": 0, "cells": [0, 1], "order": 1}
POWER = {"cuts": [], "offsets": [["1e999999999", 0]] * 2, "slopes": [[0, 0]] * 2, "errors": [[0, 0]] * 2}

# The file's name: how it is read, its content or its writer, and a part of the refusal.
CASES = {
    "large.skops": (load_model, hollow, "limit is 500,000,000"),
    "endless.skops": (load_model, endless, "limit is 500,000,000"),
    "packed.skops": (load_model, zipped("schema.json", stated_size=10**9), "limit is 500,000,000"),
    "nested.skops": (load_model, zipped("schema.json", b"[" * 10**6), "cannot be read"),
    "nested-model.json": (load_model, '{"a":' * 10**6, "cannot be read"),
    "nested.ubj": (load_model, b"{i\1a" * 10**6, "cannot be read"),
    "long-array.ubj": (load_model, b"{i\1a[$d#L\x7f" + b"\xff" * 7, "cannot be read"),
    "deep-tree.skops": (explained, lambda path: skops.io.dump(chain(40_000, 40_000), path), "limit is 500,000,000"),
    "long-tree.skops": (explained, lambda path: skops.io.dump(chain(100_001, 2), path), "limit is 100,000,"),
    "entities.dmn": (load_model, entity_bomb(), "DTD"),
    "large.csv": (read_table, hollow, "limit is 500,000,000"),
    "cells.csv": (read_table, "," * 20_000 + "\n" * 20_000 + "1", "limit is 100,000,000"),
    "cells.jsonl": (read_table, "".join(f'{{"a{k}": 1}}\n' for k in range(20_000)), "limit is 100,000,000"),
    "nested.jsonl": (read_table, '{"a":' * 10**5, "not one JSON object"),
    "cells.xlsx": (read_table, far_corner, "limit is 100,000,000"),
    "packed.xlsx": (read_table, zipped("xl/workbook.xml", stated_size=10**9), "limit is 500,000,000"),
    "packed.parquet": (read_table, repeated_text, "limit is 500,000,000"),
    "large.yaml": (schema, hollow, "5,000,000"),
    "endless.yaml": (schema, endless, "5,000,000"),
    "aliases.yaml": (schema, aliases("a", 10, 12), "200,000 values"),
    "long-aliases.yaml": (schema, aliases(" or ".join(["a > 1"] * 2000), 100_000, 1), "5,000,000"),
    "merges.yaml": (
        schema,
        "a0: &a0 {k: 1}\n" + "".join(f"a{k + 1}: &a{k + 1} {{<<: [*a{k}, *a{k}]}}\n" for k in range(40)),
        "200,000 values",
    ),
    "itself.yaml": (schema, "&a [*a, *a]", "200,000 values"),
    "values.yaml": (schema, "[" + "a," * 2_000_000 + "]", "200,000 values"),
    "nested.yaml": (schema, "[" * 10**6, "40 deep"),
    "nested.sql": (schema, "CREATE TABLE a (b INT DEFAULT " + "(" * 10**4, "cannot read"),
    "nested.ttl": (schema, "<urn:a> <urn:b> " + "[ <urn:b> " * 10**5, "cannot be read"),
    "entities.owl": (schema, entity_bomb(), "limit"),
    "entities.mmd": (schema, entities(10_000), "limit is"),
    "supertypes.json": (schema, supertypes(1000), "limit is"),
    "subtypes.json": (constrained, subtypes(1000), "limit is"),
    "long-condition.yaml": (schema, "constraints: " + "a > 1 or " * 10_000 + "a > 1", "limit is 20,000"),
    "deep-condition.yaml": (schema, "constraints: " + "not " * 4000 + "a", "100 deep"),
    "cases.yaml": (
        constrained,
        "constraints: " + " and ".join(f"(a{k} > 0 or a{k + 20} > 0)" for k in range(20)) + " or a0 > 5",
        "5000 cases",
    ),
    "aliased-claims.yaml": (read_claims, aliases("a", 10, 12), "200,000 values"),
    "long-claims.yaml": (read_claims, "- {row: 0, features: [a]}\n" * 10**6, "limit is"),
    "large-proof.json": (checked, hollow, "500,000,000 bytes"),
    "endless-proof.json": (checked, endless, "500,000,000 bytes"),
    "lists-proof.json": (checked, made(lambda: "[" + "[]," * 20_000_000), "lists and objects"),
    "nested-proof.json": (checked, "[" * 10**6, "not a whole"),
    "digits-proof.json": (checked, made(lambda: "9" * 10**7), "digits"),
    "exponent-proof.json": (checked, "1e999999999", "not finite"),
    "exponent-in-text-proof.json": (checked, certificate(linear=[POWER]), "malformed"),
    "range-proof.json": (checked, made(lambda: certificate(boxes=[{0: [[0, 2**24 - 1]]}] * 10**4)), "range of cells"),
    "cells-proof.json": (checked, made(lambda: certificate(cuts=range(10**6))), "cells of one feature"),
    "loop-proof.json": (checked, certificate(nodes=[[0, 0, [0], 0, 0, 0]]), "loop"),
    "deep-tree-proof.json": (checked, made(lambda: certificate(20_000, comb(20_000, 20_000))), "000 conditions"),
    "long-tree-proof.json": (checked, made(lambda: certificate(1, comb(150_000, 1))), "000 conditions"),
    "classes-proof.json": (checked, made(lambda: certificate(classes=[0] * 10**5)), "000 conditions"),
    "segments-proof.json": (
        checked,
        made(lambda: certificate(cuts=range(500_000), steps=[{"firsts": list(range(500_000))}])),
        "000 conditions",
    ),
    "pairs-proof.json": (checked, made(lambda: certificate(1, comb(5000, 1), range(5000))), "on two rows"),
    "splits-proof.json": (checked, made(lambda: certificate(1000, steps=[SPLIT] * 100_000)), "nested splits"),
    "steps-proof.json": (checked, made(lambda: certificate(10_000, steps=[SPLIT, {}] * 100_000)), "times steps"),
    "names-proof.json": (
        checked,
        made(lambda: certificate(cuts=[0], name="n" * 10**6, boxes=[{0: [[0, 1]]}] * 10**4)),
        "characters to print",
    ),
    "large-manifest": (opened, audit("manifest.json", hollow), "100,000,000 bytes"),
    "nested-manifest": (opened, audit("manifest.json", made(lambda: "[" * 10**6)), "cannot read"),
    "aliased-manifest": (opened, audit("manifest.json", schema=aliases("a", 10, 12)), "200,000 values"),
    "many-rows": (opened, audit("manifest.json", rows=10**12), "cells in its table"),
    "absent-rows": (opened, audit("manifest.json", rows=20_000_000), "ends after 4"),
    "many-groups": (opened, audit("manifest.json", by=["court"] * 10**5), "columns to group by"),
    "many-levels": (opened, audit("manifest.json", settings={"score_levels": ["feature"] * 10**5}), "levels of"),
    "long-record": (opened, audit("results.jsonl", hollow), "100,000,000 bytes"),
    "nested-record": (opened, audit("results.jsonl", made(lambda: "[" * 10**6)), "cannot read"),
    "linked-records": (opened, audit("results.jsonl", endless), "is a link"),
    "piped-verdicts": (opened, audit("verdicts.jsonl", os.mkfifo), "special file"),
}


def offer(path, read, content):
    if callable(content):
        content(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    resource.setrlimit(resource.RLIMIT_AS, (GIGABYTES * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
    try:
        read(path)
    except xlogic.XlogicError as error:
        return str(error)
    except Exception as error:
        return f"it raised {type(error).__name__}"
    return "it was accepted"


if __name__ == "__main__":
    for name, (read, content, _) in CASES.items():
        if not os.fork():
            print(json.dumps([name, offer(Path(sys.argv[1], name), read, content)]), flush=True)
            os._exit(0)
        os.wait()
