"""Stopping and going on, workers, and the command."""

import csv
import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from types import SimpleNamespace

import pandas as pd
import pytest
from audited import SCHEMA, lender, loans, saved
from filelock import FileLock
from sklearn.base import clone
from xgboost import XGBClassifier

import xlogic
from xlogic.audit import Audit, solver, workers
from xlogic.audit.sheet import as_text
from xlogic.cli import main
from xlogic.proofs import checker
from xlogic.proofs.refusal import refuse

ROWS = 120


@cache
def expected():
    return list(lender().audit(loans()[1][:ROWS], 1).records())


def stored(folder):
    path = folder / "results.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def wait_until(condition):
    end = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < end
        time.sleep(0.005)
    return value


def solving(monkeypatch):
    rows, real = [], solver.Solver.row
    monkeypatch.setattr(solver.Solver, "row", lambda self, k, row: rows.append(k) or real(self, k, row))
    return rows


def test_a_killed_command_goes_on_and_neither_loses_nor_doubles_a_row(tmp_path, monkeypatch):
    data = loans()[1]
    data.to_csv(tmp_path / "all.csv", index=False)
    words, out = [*saved(tmp_path, data[:ROWS]), "--reference", str(tmp_path / "all.csv")], tmp_path / "out"
    command = [sys.executable, "-m", "xlogic", *words, "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(lambda: stored(out) or process.poll() is not None)
        process.kill()
        assert b"row/s" in process.communicate(timeout=120)[1]  # This waits for the workers too, which hold the pipe.
    kept, solved = stored(out), solving(monkeypatch)
    with pytest.raises(xlogic.XlogicError, match="not finished"):
        Audit.load(out)
    assert main([*words, "--jobs", "1"]) == 0
    assert 0 < kept < ROWS and len(solved) == ROWS - kept
    assert list(Audit.load(out).records()) == expected()


def test_ctrl_c_keeps_what_is_solved(tmp_path, monkeypatch, capsys):
    words, real = [*saved(tmp_path, loans()[1][:20]), "--jobs", "1"], solver.Solver.row
    with monkeypatch.context() as patch:
        patch.setattr(solver.Solver, "row", lambda self, k, row: _interrupt() if k == 19 else real(self, k, row))
        assert main(words) == 130
    assert stored(tmp_path / "out") == 19 and "run the same command to go on" in capsys.readouterr().err
    solved = solving(monkeypatch)
    assert main(words) == 0 and solved == [19]


def _interrupt():
    raise KeyboardInterrupt


def test_a_full_disk_and_garbage_from_a_power_cut_cost_only_their_rows(tmp_path):
    explainer, rows, limits = lender(), loans()[1][:30], resource.getrlimit(resource.RLIMIT_FSIZE)
    expected()
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(xlogic.XlogicError, match=r"cannot write .*results\.jsonl.*run the same again"):
            explainer.audit(rows, 1, out=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    content = (tmp_path / "results.jsonl").read_bytes()
    assert len(content) == 20_000 and not content.endswith(b"\n")
    (tmp_path / "results.jsonl").write_bytes(content[:3000] + bytes(2000) + content[5000:])
    assert list(explainer.audit(rows, 1, out=tmp_path).records()) == expected()[:30]


class Fatal(float):
    """Ends the worker that receives it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_two_workers_give_the_results_of_one_and_outlive_a_row_that_kills_them():
    rows = loans()[1][:ROWS].astype({"income": object})
    rows.loc[ROWS - 1, "income"] = Fatal(50)
    *others, last = lender().audit(rows, 2).records()
    assert others == expected()[:-1] and last["status"] == "failed" and "worker died" in last["problem"]


def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")

    def start(*words):
        common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *words, *common, "--scheduler-file", tmp_path / "scheduler.json"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))
        stack.callback(process.kill)
        return process

    with ThreadPoolExecutor() as threads, ExitStack() as stack:
        start("scheduler", "--port", "0")
        crew = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        out = tmp_path / "out"
        audit = threads.submit(lender().audit, loans()[1][:ROWS], out=out, scheduler=address)
        wait_until(lambda: stored(out) or audit.done())
        crew[0].kill()
        assert stored(out) < ROWS
        assert list(audit.result(240).records()) == expected()


def test_a_dask_worker_that_lacks_xlogic_ends_the_audit(tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with ThreadPoolExecutor() as threads, distributed.LocalCluster(n_workers=0, processes=False, **local) as cluster:
        hidden = "import sys; sys.modules['xlogic'] = None; from dask.__main__ import main; main()"
        options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--no-nanny"
        command = [sys.executable, "-c", hidden, "worker", cluster.scheduler_address, *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path) as worker:
            audit = threads.submit(lender().audit, loans()[1][:8], scheduler=cluster.scheduler_address)
            try:
                with pytest.raises(xlogic.XlogicError, match=r"a Dask worker lacks a library \(.*xlogic"):
                    audit.result(120)
            finally:
                worker.kill()


def test_a_row_that_keeps_killing_dask_workers_fails_alone(monkeypatch):
    distributed, real = pytest.importorskip("distributed"), workers.Solver.row

    def solve(solver, position, row):
        if position == 3:  # What the scheduler answers once it gives up on a task.
            raise distributed.KilledWorker("task", SimpleNamespace(address="a worker"), 3)
        return real(solver, position, row)

    wanted = expected()[:8]
    monkeypatch.setattr(workers.Solver, "row", solve)
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        records = list(lender().audit(loans()[1][:8], scheduler=cluster.scheduler_address).records())
    assert "worker died" in records.pop(3)["problem"] and records == wanted[:3] + wanted[4:]


def test_a_row_that_failed_through_no_fault_of_its_own_is_tried_again(tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    rows = loans()[1][:2].assign(age=[30, 1])
    with monkeypatch.context() as patch:
        patch.setattr(solver, "responsibility", exhausted)
        assert lender().audit(rows, 1, out=tmp_path).statuses == {"failed": 2}
    solved = solving(monkeypatch)
    assert lender().audit(rows, 1, out=tmp_path).statuses == {"proved": 1, "failed": 1} and solved == [0]


def test_a_folder_of_another_audit_is_refused_and_left_as_it_is(tmp_path):
    (model, data), explainer = loans(), lender()
    rows = data[:3]
    explainer.audit(rows, 1, out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    retrained = clone(model).fit(data[list(explainer.features)][:200], model.predict(data[:200]))
    for cause, other, its_rows, options in [
        ("the model differs", xlogic.Explainer(retrained, data, SCHEMA), rows, {}),
        ("the data differs", explainer, rows[::-1], {}),
        ("the data differs", explainer, rows.assign(income=rows["income"] + 1e-9), {}),
        ("the reference data differs", xlogic.Explainer(model, data[:100], SCHEMA), rows, {}),
        ("the schema differs", xlogic.Explainer(model, data), rows, {}),
        ("threshold was null and is now 0.7", lender(threshold=0.7), rows, {}),
        ("time_limit was 10.0 and is now 5.0", explainer, rows, {"time_limit": 5}),
        ("queries was", explainer, rows, {"queries": "abductive"}),
    ]:
        with pytest.raises(xlogic.XlogicError, match=cause):
            other.audit(its_rows, 1, out=tmp_path, **options)
    with FileLock(tmp_path / ".lock"), pytest.raises(xlogic.XlogicError, match="another audit is running"):
        explainer.audit(rows, 1, out=tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_the_same_audit_in_other_words_is_not_refused(tmp_path, monkeypatch):
    def run(rows, names):
        lender().audit(rows, 1, out=tmp_path, protected=names, counterfactual={"immutable": names})

    run(rows := loans()[1][:2], ["sex", "age"])
    solved = solving(monkeypatch)
    run(rows.astype({"age": float}), ["age", "sex"])
    assert not solved


def test_a_model_that_differs_only_in_an_option_is_another_model(tmp_path):
    data = loans()[1][["age", "income"]]
    model = XGBClassifier(n_estimators=2, n_jobs=1).fit(data, data["age"] > 40)
    xlogic.Explainer(model, data).audit(data[:1], out=tmp_path)
    with pytest.raises(xlogic.XlogicError, match="the model differs"):
        xlogic.Explainer(model.set_params(missing=30), data).audit(data[:1], out=tmp_path)


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(xlogic.XlogicError, match=r"results\.csv that is of no audit"):
        lender().audit(loans()[1][:1], out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_finished_audit_takes_other_groups_without_solving(tmp_path, monkeypatch):
    rows = loans()[1][:10]
    lender().audit(rows, 1, out=tmp_path)
    solved = solving(monkeypatch)
    lender().audit(rows.assign(branch=" " + rows["branch"]), 1, out=tmp_path, by="branch", key="id")
    frame = Audit.load(tmp_path).to_frame()
    assert not solved and frame[["key", "by: branch"]].to_numpy().tolist() == rows[["id", "branch"]].to_numpy().tolist()
    assert "by branch" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_held_audit_never_answers_from_a_later_one_in_its_folder(tmp_path):
    first = lender().audit(loans()[1][:3], 1, out=tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    lender().audit(loans()[1][3:6], 1, out=tmp_path / "out")
    with pytest.raises(xlogic.XlogicError, match="has changed"):
        first.to_frame()


def test_a_pickled_audit_outlives_its_temporary_folder():
    copy = pickle.loads(pickle.dumps(lender().audit(loans()[1][:3], 1)))
    assert list(copy.records()) == expected()[:3]


def test_the_command_with_claims_certificates_and_a_word_among_the_numbers(tmp_path, capsys):
    rows = loans()[1][:6].astype({"age": object})
    rows.loc[2, "age"] = "forty"
    claims = [
        {"id": "all", "row": "all", "features": ["sex", "age", "income", "sector"]},
        {"id": "none", "row": "A004", "features": []},
        {"id": "fair", "claim": "fair"},
    ]
    (tmp_path / "claims.json").write_text(json.dumps(claims))
    words = [*saved(tmp_path, rows), "--claims", str(tmp_path / "claims.json"), "--key", "id", "--jobs", "1"]
    assert main([*words, "--certificates", "--json"]) == 1
    printed, out = json.loads(capsys.readouterr().out), tmp_path / "out"
    assert printed["claims"] == {"holds": 5, "refuted": 2, "undecided": 1}
    assert printed["statuses"] == {"proved": 5, "failed": 1}
    assert "whole numbers only in age" in printed["manifest"]["assumptions"]
    sheet = pd.read_csv(out / "results.csv", keep_default_na=False)
    assert sheet["key"].tolist() == rows["id"].tolist() and sheet["refuted"].tolist() == ["", "", "", "", "none", ""]
    assert "'forty'" in sheet["problem"][2]
    names = {path.stem for path in (out / "certificates").glob("*.json")}
    assert {"row-5", "claim-1-row-0", "claim-2-row-4", "claim-3", "fairness-1"} < names and "row-2" not in names
    assert checker.main([str(path) for path in (out / "certificates").glob("*.json")]) == 0

    (tmp_path / "claims.json").write_text(json.dumps([{"row": "all", "features": ["wage"]}]))
    words[words.index("--out") + 1] = str(tmp_path / "other")
    assert main(words) == 2 and not (tmp_path / "other").exists()


def test_a_lost_certificate_is_made_again_and_a_refused_one_is_explained(tmp_path, monkeypatch):
    run = partial(lender().audit, loans()[1][:2], 1, queries="counterfactual", certificates=True)
    run(out=tmp_path / "a")
    (lost := tmp_path / "a" / "certificates" / "row-1.json").unlink()
    solved = solving(monkeypatch)
    assert "2 decisions with a certificate" in str(run(out=tmp_path / "a")) and solved == [1] and lost.exists()
    monkeypatch.setattr("xlogic.proofs.claims.nearest_claim", lambda *_: refuse("it is too hard"))
    text = str(run(out=tmp_path / "b"))
    assert "no certificate covers: 2 rows. The cause" in text and "too hard" in text


def test_certificates_share_one_file_of_the_model(tmp_path, capsys):
    run = partial(lender().audit, loans()[1][:2], 1, out=tmp_path, queries="abductive", certificates=True)
    run()
    (model,) = (tmp_path / "certificates" / "models").iterdir()
    assert json.loads((tmp_path / "certificates" / "row-0.json").read_text())["model"] == model.stem
    assert main(["check", str(tmp_path)]) == 0 and capsys.readouterr().out.count(": valid") == 3  # One is for fairness.
    model.write_text(model.read_text().replace('"divisor":', '"divisor": '))
    assert main(["check", str(tmp_path / "certificates")]) == 1 and "has been changed" in capsys.readouterr().out
    model.unlink()
    assert main(["check", str(tmp_path)]) == 2 and "stored once" in capsys.readouterr().err
    run()
    assert main(["check", str(tmp_path)]) == 0


def test_text_stays_text_in_the_spreadsheet(tmp_path):
    keys = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "a\t=1", "a;=1", "007", "1E5", "10-14", 'é,\n"x"', "-3", "12"]
    lender().audit(loans()[1][: len(keys)].assign(id=keys), 1, out=tmp_path, key="id", queries=[])
    with (tmp_path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [line["key"] for line in csv.DictReader(file)]
    guarded = ["'=1+1", "'+cmd|x", "'-2+3", "'@SUM(A1)", "a\t'=1", "a;'=1", "'007", "'1E5", "'10-14"]
    assert written == [*guarded, *keys[-3:]] and as_text(-1.5) == -1.5


def test_text_that_looks_like_a_number_or_a_date_is_guarded():
    altered = ["1.10", "1,000", "5%", "$5", "(5)", "-007", ".5", "1234567890.1234567"]
    altered += ["12:30", "3 pm", "1/2/2020", "2020-01-02", "MARCH1", "1-Dec"]
    assert list(map(as_text, altered)) == [f"'{text}" for text in altered]
    kept = ["0", "1.5", "-0.25", "May", "A1", "E5", "7590-VHVEG", "18 <= age", "1 year", ""]
    assert list(map(as_text, kept)) == kept


def test_verify_leaves_no_earlier_proof_in_place_of_a_missing_one(tmp_path):
    _, model, data, *_ = saved(tmp_path)
    claims, folder = tmp_path / "claims.json", tmp_path / "proofs"
    claims.write_text(json.dumps([{"row": "0;1;2", "features": ["age"]}]))
    words = ["verify", model, data, str(claims), "--certificates", str(folder), "--smtlib", str(folder)]
    main(words)
    (folder / "notes.json").write_text("mine")
    assert len(list(folder.iterdir())) == 7
    claims.write_text(json.dumps([{"row": 0, "features": ["age"]}, {"claim": "monotone", "feature": "age"}]))
    assert main([*words, "--time-limit", "0"]) == 1
    assert {path.name for path in folder.iterdir()} == {"1.json", "1.smt2", "notes.json"}
