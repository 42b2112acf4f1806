"""The report, in a real browser."""

import gzip
import json
import re
from base64 import b64decode

import pandas as pd
import pytest
from audited import lender, loans, texts
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import xlogic
from examples import tabulated
from xlogic.audit import Audit
from xlogic.errors import XlogicError


@pytest.fixture(scope="module")
def audit():
    return lender().audit(loans()[1][:50], 1, key="id", by=["sex", "branch"], counterfactual={"immutable": "income"})


def numbers(page):
    return pytest.approx(list(map(float, texts(page, "#picture [id^=value-], #picture [id^=total-]"))), abs=0.0051)


def in_diagram_order(features, entities):
    return [
        entities["Person"],
        features["sex"],
        features["age"],
        entities["Job"],
        features["income"],
        features["sector"],
    ]


def test_findings_come_first_and_layers_switch(show, audit):
    page = show(audit)
    assert page.locator("section").first.get_attribute("id") == "findings"
    assert texts(page, "#findings .card h3") == [finding.headline for finding in audit.findings]
    assert {finding.topic for finding in audit.findings} == {
        "drivers",
        "entities",
        "proof",
        "fairness",
        "proxies",
        "recourse",
    }
    assert "18 ≤ age" in texts(page, "#assumptions li")
    assert numbers(page) == in_diagram_order(
        *(audit.scores(level)["responsibility"] for level in ("feature", "entity"))
    )
    page.select_option("#among", label="Predicted “refused”")
    refused = (audit.scores(level, "prediction").loc["refused", "responsibility"] for level in ("feature", "entity"))
    assert numbers(page) == in_diagram_order(*refused)

    page.select_option("#level", "entity")
    page.select_option("#among", label="branch: north")
    in_north = audit.scores("entity", "branch").loc["north", "responsibility"]
    assert [text for text in texts(page, "#picture [id^=value-]") if text] == []
    assert list(map(float, texts(page, "#picture [id^=total-]"))) == pytest.approx(
        in_north[["Person", "Job"]].tolist(), abs=0.0051
    )
    assert texts(page, "#scale span") == ["0.00", "0.25", "0.50", "0.75", "1.00"] and page.is_visible("#legend")
    assert texts(page, ".scores:visible caption") == ["Each entity, by branch"]
    north = (loans()[1]["branch"][:50] == "north").sum()
    assert f"north{north} rows" in texts(page, ".scores:visible th")
    page.emulate_media(media="print")
    assert page.locator(".scores:visible").count() == 6 and not page.locator("button:visible, input:visible").count()


def test_choosing_a_row_redraws_the_diagram(show, audit):
    page = show(audit)
    page.click("#next")
    for record in list(audit.records())[20:24]:
        page.click(f"#rows a:has-text('{record['key']}')")
        reason, nearest, scores = record["abductive"], record["counterfactual"], record["responsibility"]
        assert {text[2:] for text in texts(page, ".marked")} == set(reason["features"])
        assert numbers(page) == in_diagram_order(scores["feature"]["scores"], scores["entity"]["scores"])
        notes = [f"{change['old']} → {change['new']}" for change in nearest["changes"].values()]
        assert sorted(filter(None, texts(page, "[id^=note-]"))) == sorted(notes)
        involved = {*reason["entities"], *nearest["entities"]}
        assert page.locator(".involved").count() == len(involved)
        assert bool(page.locator(".joined").count()) == (len(involved) == 2)
        assert record["key"] in page.inner_text("#decision")
        name, *_, tag = (text.bounding_box() for text in page.locator("#name-0 text").all())
        assert name["x"] + name["width"] <= tag["x"] + 1  # A marked name stays clear of its tag.
    page.click("text=Close this row")
    assert not page.locator(".marked, .involved, .joined").count() and page.is_hidden("#decision")


def test_search_filters_and_order(show, audit):
    page, frame = show(audit), audit.to_frame()

    def listed():
        return list(map(int, texts(page, "#rows b")))

    page.fill("#search", 'North "sex = male"')
    assert listed() == frame.index[(frame["by: sex"] == "male") & (frame["by: branch"] == "north")].tolist()[:20]
    page.fill("#search", "a017")
    assert listed() == [17]
    page.fill("#search", "42")
    assert listed()[0] == 42
    page.fill("#search", "(.*")
    assert page.inner_text("#shown").startswith("No row matches")
    page.fill("#search", "")
    page.select_option("#order", "cheapest")
    assert listed() == frame.sort_values("cost", kind="stable").index[:20].tolist()
    page.select_option("#show", label="No recourse")
    page.select_option("#predicted", label="refused")
    assert listed() == frame.index[~frame["recourse"] & (frame["prediction"] == "refused")].tolist()[:20] != []


def test_users_text_stays_text(show, tmp_path):
    name, level, label = '<b id="x">&amp;</b>', "</script><i id='x'>", "{{7*7}}<!--<u id=x>"
    model, data = tabulated({name: [level, "é\\n"], "b": ["0", "1"]}, lambda a, _: label if a == level else "no")
    schema = {"entities": {"<s id=x>-->": {"attributes": {name: {"protected": True}}}}}
    (tmp_path / "claims.json").write_text(json.dumps([{"id": "<a id=x>", "row": "all", "features": ["b"]}]))
    rows = pd.concat([data, data[:1].assign(b="<q id=x>")], ignore_index=True).assign(key="<em id=x>")
    page = show(xlogic.Explainer(model, data, schema).audit(rows, 1, key="key", claims=tmp_path / "claims.json"))
    page.click("#rows a")
    assert not page.locator("#x").count()
    assert {f"● {name}", "<s id=x>-->"} <= set(texts(page, "#picture text"))
    assert all(text in page.inner_text("#decision") for text in (name, level, label, "<a id=x>", "<em id=x>"))
    assert "<q id=x>" in page.inner_text("#rows") and "unmapped" in page.inner_text("#remarks").lower()


@pytest.mark.parametrize(
    "options", [{"queries": [], "time_limit": float("inf")}, {"level": "entity", "score_levels": []}, {"time_limit": 0}]
)
def test_a_partial_audit_still_has_a_report(show, options):
    page = show(lender().audit(loans()[1][:3], 1, **options))
    page.click("#rows a")
    assert "income = 81.7" in page.inner_text("#decision")


def test_a_report_in_which_every_row_failed(show):
    page = show(lender().audit(loans()[1][:3].assign(age=1), 1))
    page.click("#rows a")
    assert "0 of 3 decisions (0%)" in page.inner_text("#findings") and "minimum of 18" in page.inner_text("#decision")


def test_without_graphviz_the_report_says_what_to_install(show, audit, monkeypatch):
    def absent(module, extra):
        raise XlogicError(f"install xlogic[{extra}]")

    monkeypatch.setattr("xlogic.render.diagram.dot.require", absent)
    page = show(audit)
    page.click("#rows a")
    assert "xlogic[diagram]" in page.inner_text("#drivers") and "A000" in page.inner_text("#decision")


def test_rows_of_many_chunks_are_all_found_and_only_a_page_is_drawn(show, tmp_path):
    lender().audit(loans()[1][:10], 1, out=tmp_path)
    records, manifest = list(Audit.load(tmp_path).records()), json.loads((tmp_path / "manifest.json").read_text())
    lines = (json.dumps(records[k % 10] | {"row": k, "key": f"K{k}"}) + "\n" for k in range(1234))
    (tmp_path / "results.jsonl").write_text("".join(lines))
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"rows": 1234}))
    page = show(Audit.load(tmp_path))
    assert page.inner_text("#shown") == "1 to 20 of 1,234 rows" and page.locator("#rows tr").count() == 20
    page.fill("#search", "K1233")
    assert texts(page, "#rows b") == ["1233"]


def test_nothing_about_a_surrogate_reads_as_proved_of_the_real_model(show):
    data = loans()[1][["age", "income"]]
    opaque = KNeighborsClassifier(1).fit(data, loans()[0].predict(loans()[1]))
    surrogate = xlogic.Surrogate(opaque, data, kind=DecisionTreeClassifier(max_depth=2), samples=50)
    audit, agrees = surrogate.audit(data[:15], 1), surrogate.agrees(data[:15])
    assert audit.to_frame()["status"].tolist() == ["surrogate" if same else "failed" for same in agrees]
    assert not audit.proved and not agrees.all() and "about a surrogate" in audit.manifest["remarks"][0]
    assert not any(record["abductive"]["proved"] for record in audit.records() if "abductive" in record)
    page = show(audit)
    assert "not about the KNeighborsClassifier itself" in page.inner_text("#remarks")
    assert all(text.startswith("For the surrogate") for text in texts(page, "#findings .card h3"))
    page.click(f"#rows a >> nth={agrees.argmax()}")
    assert "On the KNeighborsClassifier" in page.inner_text("#decision")


def test_an_audit_of_notices_shows_them_and_calls_no_reason_proved(show):
    declined = lender().predict(rows := loans()[1][:12])[0]
    audit = lender().audit(
        rows, 1, queries="notice", notice={"declined": declined, "immutable": "age", "plausible": False}
    )
    notices = [record.get("notice") for record in audit.records()]
    page = show(audit)
    assert ", ".join(notices[0]["reasons"]["features"]) in texts(page, "#rows tr:first-child td")[2]
    assert [bool(cell) for cell in texts(page, "#rows td:nth-child(4)")] == [bool(n and n["advice"]) for n in notices]
    assert "counted on the data, and not proved" in str(audit) and "Each answer holds" not in str(audit)
    assert "answered in time" in str(audit) and "fully proved" not in str(audit)
    page.select_option("#show", label="Its notice needs review")
    assert page.locator("#rows tr").count() == sum(bool(one and one["review"]) for one in notices) > 0


def test_values_are_shown_without_the_noise_of_their_arithmetic(tmp_path):
    rows = pd.DataFrame({"total": [k * 0.1 for k in range(1, 60)]}).query("total != total.round(1)")
    tree = DecisionTreeClassifier().fit(rows, rows.total > 3)
    xlogic.Explainer(tree, rows).audit(rows, 1, by="total").to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    page += "".join(gzip.decompress(b64decode(chunk)).decode() for chunk in re.findall(r"H4sI[\w+/=]+", page))
    assert "total = 0.3" in page and "0.3 \\u2192 " in page
    assert not [value for value in rows.total if repr(value) in page]
