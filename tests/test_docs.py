"""The examples of every page run as written."""

import re
import shlex
import shutil
import subprocess
import sys
from glob import glob
from pathlib import Path

import joblib
import pytest
import skops.io
from sklearn.neural_network import MLPClassifier

import xlogic
from xlogic.cli import main
from xlogic.demo.telco import SCHEMA, trained
from xlogic.proofs import checker

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(glob("docs/*.md", root_dir=ROOT)), *sorted(glob("encodings/*.md", root_dir=ROOT))]
TUTORIAL = "docs/tutorial.md"
NOT_RUN = r"make |python -m benchmarks |dask |.* tcp://HOST"  # These install, take an hour, or need a cluster.


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)
    return [code for language, code in found if language in languages]


def commands(page):
    """Each command of a page, without its [optional parts]."""
    lines = "".join(blocks(page, "sh", "text", "")).replace("\\\n", "").splitlines()
    wanted = (line for line in lines if re.match("(xlogic|python|z3) ", line) and not re.match(NOT_RUN, line))
    return [re.sub(r" \[.*\]", "", line) for line in wanted]


def run(line):
    program, *words = shlex.split(line, comments=True)
    words = [name for word in words for name in (glob(word) if "*" in word else [word])]
    if program == "xlogic":
        return main(words)
    return subprocess.run([shutil.which(program, path=Path(sys.executable).parent), *words]).returncode


@pytest.fixture(scope="module")
def set_up(tmp_path_factory):
    """The names that queries.md sets up, and small stand-ins for the files that the pages name."""
    names, folder = {}, tmp_path_factory.mktemp("docs")
    exec(blocks("docs/queries.md", "python")[0], names)
    rows = names["data"][:400]
    network = trained(MLPClassifier((4,), tol=0.1, random_state=0)).model
    for name, model in {"model": names["model"], "demo-model": names["model"], "network": network}.items():
        skops.io.dump(model, folder / f"{name}.skops")
    joblib.dump(network, folder / "network.joblib")
    for name, table in {"data": rows, "rows": rows, "demo-data": rows[:20]}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    rows[:1].assign(customerID="7590-VHVEG").to_csv(folder / "customers.csv", index=False)
    for name, source in {"schema.yaml": SCHEMA, "demo-schema.yaml": SCHEMA, "checker.py": checker.__file__}.items():
        shutil.copy(source, folder / name)
    (folder / "gate.yaml").write_text(*blocks("docs/ci.md", "yaml"), encoding="utf-8")
    for kind in "yaml", "csv":
        (folder / f"claims.{kind}").write_text(blocks("docs/verifying.md", kind)[0], encoding="utf-8")
    return names, folder


@pytest.fixture
def names(set_up, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(set_up[1], tmp_path / "here"))
    return dict(set_up[0])


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != TUTORIAL])
def test_python_examples(names, page):
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != TUTORIAL])
def test_commands(names, page, capfd):
    for line in commands(page):
        files = set(Path().iterdir())
        status, (out, err) = run(line), capfd.readouterr()
        is_verdict = line.split()[1] in ("verify", "fairness", "necessary", "relevant")
        assert status == 0 or (is_verdict and status == 1), (line, err)
        assert out or set(Path().iterdir()) > files, line


@pytest.mark.parametrize("kind", ["yaml", "csv"])
def test_claims_files(names, kind):
    assert main(["verify", "model.skops", "data.csv", f"claims.{kind}"]) == 1


def test_the_schema(tmp_path):
    (tmp_path / "schema.yaml").write_text(*blocks("docs/schema.md", "yaml"), encoding="utf-8")
    assert xlogic.Schema.load(tmp_path / "schema.yaml").mapping(["gender", "tenure"]).protected == ("gender",)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    """It needs no extra, so .ci/wheel runs it too."""
    monkeypatch.chdir(tmp_path)
    for name, text in zip(["schema.yaml", "claims.yaml"], blocks(TUTORIAL, "yaml"), strict=True):
        Path(name).write_text(text, encoding="utf-8")
    exec("\n".join(blocks(TUTORIAL, "python")), {})
    assert list(map(run, commands(TUTORIAL))) == [0, 1, 0]
    out, audit = capsys.readouterr().out, xlogic.Audit.load("audit")
    assert "2 of 2 claims refuted" in Path("audit/report.html").read_text(encoding="utf-8")
    assert audit.proved and all(f"row-{row}.json: valid" in out for row in range(20))


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(encoding="utf-8"), re.M)
    assert set(listed) >= set(glob("docs/*.md", root_dir=ROOT))


def test_links_lead_somewhere():
    for page in map(ROOT.joinpath, PAGES):
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, name, anchor)
