"""The report as a compliance officer reads it: by eye, by keyboard, on a phone and on paper."""

import io
import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pypdf
import pytest
import skops.io
from audited import SCHEMA, loans, texts
from axe_playwright_python.sync_playwright import Axe
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import xlogic
from examples import tabulated
from xlogic.audit.report.prose import Prose

CLAIMS = """
- {id: blind, claim: fair, protected: sex}
- {id: rich, claim: rule, rule: 'income >= 60 and sector != "farm"', class: granted}
- {id: old, claim: rule, rule: age > 100, class: granted}
- {id: less, claim: monotone, feature: income, direction: down, class: granted}
- {id: even, claim: impact ratio, protected: sex, class: granted, min_ratio: 0.99}
"""
REGIONS = ["North East", "North West", "Yorkshire", "Midlands", "East Anglia", "London", "South East", "South West"]


@pytest.fixture(scope="module")
def model():
    forest, rows = loans()
    lenient = clone(forest).set_params(columntransformer__levels__handle_unknown="ignore")
    return lenient.fit(rows[list(forest.feature_names_in_)], forest.predict(rows))


@pytest.fixture(scope="module")
def rows():
    """They are not the reference data, and their keys are small numbers in another order."""
    some = loans()[1][200:280].reset_index(drop=True)
    return some.assign(id=np.arange(80)[::-1], region=REGIONS * 10, sector=["Stat", *some["sector"][1:]])


@pytest.fixture(scope="module")
def audit(model, rows, tmp_path_factory):
    (claims := tmp_path_factory.mktemp("claims") / "gate.yaml").write_text(CLAIMS)
    options = {"claims": claims, "sources": {"Model": "forest.skops"}, "by": ["sex", "region"], "key": "id"}
    queries = "abductive", "counterfactual", "responsibility", "robustness"
    return xlogic.Explainer(model, loans()[1][:200], SCHEMA).audit(rows, 1, queries=queries, **options)


def listed(page):
    """The rows of every page of the table."""
    found = texts(page, "#rows b")
    while page.get_attribute("#next", "aria-disabled") == "false":
        page.click("#next")
        found += texts(page, "#rows b")
    return list(map(int, found))


def breaking(model, rows):
    """For each claim, the rows that refute it, by brute force. Row 0 has a level outside the domain of the claims."""
    own = model.predict(rows)
    other_sex = model.predict(rows.assign(sex=np.where(rows["sex"] == "male", "female", "male")))
    poorer = [(model.predict(rows.assign(income=low)) != own) & (rows["income"] > low) for low in np.arange(0, 90, 0.5)]
    rich = (rows["income"] >= 60) & (rows["sector"] != "farm") & (own != "granted")
    masks = {"blind": own != other_sex, "rich": rich, "less": np.any(poorer, axis=0) & (own == "granted")}
    return {name: sorted(set(np.flatnonzero(mask).tolist()) - {0}) for name, mask in masks.items()}


def test_the_first_screen_has_what_was_audited_and_the_worst_findings(show, audit):
    page = show(audit)
    assert {"forest.skops", "gate.yaml"} <= set(texts(page, "#audited dd")) and "2 problems" in page.inner_text(
        "#overall"
    )
    assert [finding.tone for finding in audit.findings][:3] == ["bad", "bad", "doubt"]
    for selector in "#overall", ".card[data-topic=fairness] a", ".card[data-topic=claims] h3":
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800
    for card in page.locator("#findings .card").all():
        card.locator("a").click()
        assert page.evaluate("document.activeElement.closest('section').id") == re.search(r"#(\w+)", page.url)[1]


def test_links_to_the_rows_that_refute_a_claim_open_those_rows(show, audit, model, rows):
    page, expected = show(audit), breaking(model, rows)
    assert all(expected[name] for name in ("blind", "less"))
    for name, positions in expected.items():
        if positions:
            page.click(f"#claims .card:has-text('Claim “{name}”') .rows a")
            assert listed(page) == positions
    page.click("#fairness .rows a")
    assert set(listed(page)) - {0} == set(expected["blind"])
    page.select_option("#show", label="Refutes a claim")
    assert set(listed(page)) - {0} == set().union(*expected.values())
    assert [row for row, ids in enumerate(audit.to_frame()["refuted"]) if "less" in ids] == expected["less"]


def test_a_counterexample_says_whose_it_is_and_what_decides_it(show, audit, model):
    page = show(audit)
    real, invented = (page.locator(f"#claims .card:has-text('Claim “{name}”')") for name in ("blind", "old"))
    position = int(re.search(r"real counterexample: row (\d+) of the reference data", real.inner_text())[1])
    values = dict(zip(texts(real, ".example tbody th"), texts(real, ".example td:nth-child(2)"), strict=True))
    assert float(values["income"]) == loans()[1]["income"][position]
    assert texts(real, "> table.example tbody th")[0] == "sex" and len(set(texts(real, "> .example .total td"))) == 2
    assert "made-up counterexample" in invented.inner_text() and "No audited row refutes it" in invented.inner_text()
    assert "fails on 0" not in invented.inner_text() and "This row" not in page.inner_text("main")


def test_claims_about_scores_and_another_model_show_what_refutes_them(show, model, tmp_path):
    rows = loans()[1][:60][list(model.feature_names_in_)]
    other = clone(model).fit(rows, np.where(rows["income"] > 50, "granted", "refused"))
    skops.io.dump(other, tmp_path / "other.skops")
    (tmp_path / "gate.yaml").write_text(
        "- {id: cap, claim: score, class: granted, at_most: 0.6, where: age > 20}\n"
        "- {id: slight, claim: sensitivity, features: sex, class: granted, at_most: 0.01}\n"
        f"- {{id: same, claim: same but for ties, other: {tmp_path / 'other.skops'}}}\n"
        + "".join(f"- {{claim: rule, rule: age > {age}, class: granted}}\n" for age in range(20, 24))
    )
    page = show(xlogic.Explainer(model, rows).audit(rows, 1, queries=[], claims=tmp_path / "gate.yaml"))
    assert "And 2 more." in page.inner_text(".card[data-topic=claims]")

    def card(name):
        found = page.locator(f"#claims .card:has-text('Claim “{name}”')")
        assert set(rows) <= set(texts(found, "tbody th"))
        position = int(re.search(r"audited row (\d+)", found.inner_text())[1])
        return found, rows[position : position + 1], texts(found, ".total td")

    found, row, cells = card("cap")
    assert (
        float(*cells) == pytest.approx(model.predict_proba(row)[0, 0]) and "rows where age > 20" in found.inner_text()
    )
    _, row, cells = card("slight")
    both = model.predict_proba(pd.concat([row.assign(sex=sex) for sex in ("female", "male")]))[:, 0]
    assert sorted(map(float, cells)) == pytest.approx(sorted(both))
    found, row, cells = card("same")
    assert cells == [*model.predict(row), *other.predict(row)] and not re.search(r"\(\d+, \d+", found.inner_text())
    found.locator(".rows a").click()
    assert listed(page) == np.flatnonzero(model.predict(rows) != other.predict(rows)).tolist()


def test_a_real_counterexample_among_the_audited_rows_is_linked(show, model):
    rows = loans()[1][:60]
    page = show(xlogic.Explainer(model, rows, SCHEMA).audit(rows, 1, key="id", queries=[]))
    page.click("#fairness .origin a")
    row = int(re.match(r"Row (\d+)", page.inner_text("#decision h3"))[1])
    assert row in breaking(model, rows)["blind"] and rows["id"][row] in page.inner_text("#fairness .origin")


def test_search_finds_those_who_have_a_value(show, audit, rows):
    page = show(audit)
    for query, mask in ("north east", rows["region"] == "North East"), ("Farm", rows["sector"] == "farm"):
        page.fill("#search", query)
        assert listed(page) == np.flatnonzero(mask).tolist()
    page.fill("#search", "7")
    assert listed(page) == [72]
    page.fill("#search", "row 7")
    assert listed(page)[0] == 7
    page.fill("#search", "sector")
    page.select_option("#within", "answers")
    frame = audit.to_frame()
    assert listed(page) == np.flatnonzero((frame["conditions"] + frame["changes"]).str.contains("sector")).tolist()


STOPS = "[...document.querySelectorAll('a, button, input, select, summary')].filter(one => one.checkVisibility())"


def test_the_keyboard_reaches_everything_and_never_loses_its_place(show, audit):
    page = show(audit)
    page.evaluate(f"window.stops = {STOPS}")
    visited = []
    for _ in range(count := page.evaluate("stops.length")):
        page.keyboard.press("Tab")
        visited.append(page.evaluate("stops.indexOf(document.activeElement)"))
    assert visited == list(range(count)) and count > 50

    def focus():
        return page.evaluate("document.activeElement.textContent")

    page.focus("#next")
    for _ in range(5):
        page.keyboard.press("Enter")
    assert focus() == "Next" and page.inner_text("#shown") == "61 to 80 of 80 rows"
    for key in "Shift+Tab", "Shift+Tab", "Enter":
        page.keyboard.press(key)
    assert focus().startswith("Row 79 (0), predicted")
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    assert focus().startswith("Row 79") and page.evaluate("!!document.activeElement.closest('#rows .chosen')")


def test_the_address_holds_the_view(show, audit):
    page = show(audit)

    def view():
        controls = page.evaluate("[...document.querySelectorAll('input, select')].map(one => one.value)")
        return controls, [
            texts(page, part) for part in ("#rows b", "#decision h3", "#caption", ".scores:visible caption")
        ]

    page.select_option("#level", "entity")
    page.locator("#search").press_sequentially("male")
    page.click("#next")
    before = view()
    page.click("#rows a")
    chosen, address = view(), page.url
    page.reload()
    page.wait_for_selector("#decision h3")
    assert view() == chosen != before
    page.go_back()
    page.wait_for_selector("#decision", state="hidden")
    assert view() == before
    page.goto("about:blank")
    page.goto(address)
    page.wait_for_selector("#decision h3")
    assert view() == chosen
    page.goto(address.partition("#")[0] + "#nowhere?level=x&among=99&page=99&row=-1&show=%")
    page.wait_for_selector("#shown:text-is('61 to 80 of 80 rows')")
    assert page.input_value("#level") == "feature"


def test_every_tied_feature_is_shown(show):
    names = [f"f{k}" for k in range(10)]
    model, data = tabulated({name: ["a", "b"] for name in names}, lambda *values: str(set(values) == {"a"}))
    page = show(xlogic.Explainer(model, data).audit(data[:1], 1), "#decision?row=0")
    assert f"1.00: {', '.join(names)}" in texts(page, "#decision li")


@pytest.mark.parametrize("width", [1280, 390])
def test_bars_share_a_scale_and_nothing_is_cut_off(show, audit, width):
    page = show(audit, "#decision?row=3&among=6")
    page.set_viewport_size({"width": width, "height": 800})
    tracks = page.evaluate("[...document.querySelectorAll('.scores:not(.other) .bar')].map(bar => bar.clientWidth)")
    assert len(tracks) == 4 * 9 and max(tracks) - min(tracks) <= 1
    assert (page.locator("#boxes").bounding_box()["height"] > 0) == (width < 800)
    assert page.evaluate(CUT_OFF) == []


# The elements that reach past the page's edge, or whose content reaches past their own.
CUT_OFF = """[...document.querySelectorAll('main :is(td, th, li, p, h3, table, .panel, .card)')]
    .filter(one => one.checkVisibility() && one.clientWidth)
    .filter(one => one.getBoundingClientRect().right > innerWidth || one.scrollWidth > one.clientWidth + 1)
    .map(one => one.textContent.slice(0, 40))"""


@pytest.mark.parametrize("width", [1280, 390])
def test_accessibility(show, audit, width):
    page = show(audit, "#decision?row=3")
    page.set_viewport_size({"width": width, "height": 800})
    found = Axe().run(page)
    assert not found.violations_count, found.generate_report()


def test_print_cuts_nothing_and_names_the_filter(show, audit, rows):
    page = show(audit)

    def printed():
        sizes, lines = [], []

        def note(text, matrix, text_matrix, font, size):
            sizes.extend([abs(size * matrix[0] * text_matrix[0])] * bool(text.strip()))

        for sheet in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages:
            lines.append(sheet.extract_text(visitor_text=note))
        assert min(sizes) >= 6.5
        return " ".join(" ".join(lines).replace("ﬂ", "fl").replace("ﬁ", "fi").split())

    frame = audit.to_frame()
    flagged = set(np.flatnonzero(frame["refuted"].astype(bool) | frame["sensitive: sex"]))
    assert max(flagged) > 20 and flagged <= set(map(int, re.findall(r"Row (\d+)", printed())))
    page.fill("#search", "female")
    text = printed()
    assert "“female” in keys and values" in text
    assert set(map(int, re.findall(r"Row (\d+)", text))) == set(np.flatnonzero(rows["sex"] == "female"))
    assert page.locator("#rows tr").count() == 20
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 800})  # A4 less its margins.
    assert page.locator(".scores:visible").count() == 6 and page.evaluate(CUT_OFF) == []


def test_what_was_not_checked_or_not_known_is_said(show, audit, model, rows):
    page = show(audit)
    assert "sector is “Stat” in 1 row" in page.inner_text(".card[data-topic=unknown]")
    page.click(".card[data-topic=unknown] a")
    assert listed(page) == [0]
    letter = xlogic.Explainer(model, loans()[1]).notice(rows.iloc[0], model.predict(rows)[0], advice=0)
    assert "does not know this row's value of sector" in letter.review[0]
    page = show(xlogic.Explainer(model, loans()[1]).audit(rows[1:3], 1))
    assert "Fairness was not checked" in page.inner_text("#findings") and "look into" in page.inner_text("#overall")


@pytest.mark.parametrize(("immutable", "tone"), [([], "plain"), (["age"], "good")])
def test_recourse_passes_only_once_someone_has_said_what_cannot_change(model, rows, immutable, tone):
    explainer, options = xlogic.Explainer(model, loans()[1], SCHEMA), {"immutable": immutable}
    audit = explainer.audit(rows[1:3], 1, queries="counterfactual", counterfactual=options, protected=())
    (finding,) = (one for one in audit.findings if one.topic == "recourse")
    assert finding.tone == tone and ("nobody can make" in finding.details[-1]) == (not immutable)


def test_a_decision_names_its_records(show):
    payments = pd.DataFrame({"id": range(1, 7), "account": [1, 1, 1, 2, 2, 3], "amount": [90, 5, 5, 10, 10, 30]})
    accounts = payments.groupby("account")["amount"].agg(total="sum")
    schema = {
        "entities": {
            "Account": {"attributes": {"total": {"aggregate": "sum(Payment.amount)"}}},
            "Payment": {"key": "id", "attributes": ["id", "amount"]},
        },
        "relationships": {"has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account"}},
    }
    model = DecisionTreeClassifier().fit(accounts, ["high", "low", "low"])
    audit = xlogic.Explainer(model, accounts, schema, tables={"Payment": payments}).audit(
        accounts[:1], 1, level="record"
    )
    page = show(audit, "#decision?row=0")
    assert {"Payment 1 is kept", "Payment 1: deleted", "Payment 1: 1"} <= set(texts(page, "#decision li"))
    assert "not what a person can do" in page.inner_text(".card[data-topic=recourse]")
    assert "Each record that is deleted costs 1" in page.inner_text("#recourse")


def test_a_model_that_lacks_the_column_does_not_read_as_fair(show):
    data = loans()[1].assign(height=lambda rows: 160 + 15 * (rows["sex"] == "male") + rows["age"] % 17)
    model = DecisionTreeClassifier(max_depth=2).fit(
        data[["height", "income"]], data["height"] + data["income"] / 9 > 180
    )
    audit = xlogic.Explainer(model, data).audit(data[:5], 1, protected="sex")
    assert audit.fairness == {"sex": True} and [finding.headline for finding in audit.findings[:2]] == [
        "The model does not depend directly on sex, but its decisions differ by sex.",
        "height may stand in for sex.",
    ]
    share = pd.Series(model.predict(data[["height", "income"]])).groupby(data["sex"]).mean()
    assert [text.split()[0] for text in texts(show(audit), "#fairness [data-label=Rate]")] == [
        f"{s:.0%}" for s in share
    ]


def test_robustness_is_that_of_the_query(show, audit, model, rows):
    explainer = xlogic.Explainer(model, loans()[1][:200], SCHEMA)
    radii = [explainer.robustness(rows.iloc[k]).radius for k in range(len(rows))]
    assert audit.to_frame()["radius"].tolist() == radii
    page = show(audit)
    page.click(".card[data-topic=robustness] a")
    assert listed(page) == np.argsort(radii, kind="stable").tolist()


def test_no_programmers_notation_is_left(show, audit):
    page = show(audit, "#decision?row=3")
    assert not re.findall(r".{9}(?:->|<=|>=|==|!=|[{}`\"]|None).{9}", page.inner_text("main"))
    assert "if income ≥ 60 and sector is not “farm” then" in page.inner_text("#claims")


def test_users_own_words_are_not_taken_for_notation():
    prose = Prose(["<= 0 DM", "a -> b", "{x}", "the data desk", "<"], is_reference=False)
    assert prose("{x} is <= 0 DM, a -> b -> the data desk; n <= 3 in the data") == (
        "{x} is <= 0 DM, a -> b → the data desk; n ≤ 3 in the reference data"
    )
    assert prose('`a b` not in ("x == y", "z") or c is None') == "a b is none of (“x == y”, “z”) or c is missing"


def test_in_firefox(firefox, audit, rows, tmp_path):
    audit.to_html(path := tmp_path / "report.html")

    def until(selector, words):
        WebDriverWait(firefox, 60).until(lambda _: words in firefox.find_element("css selector", selector).text)

    firefox.get(path.as_uri())
    until("#shown", "1 to 20 of 80 rows")
    assert firefox.execute_script(f"window.stops = {STOPS}; return stops.length") > 50
    for place in range(firefox.execute_script("return stops.length")):
        ActionChains(firefox).send_keys(Keys.TAB).perform()
        assert firefox.execute_script("return stops.indexOf(document.activeElement)") == place
    firefox.find_element("id", "search").send_keys("north east")
    until("#shown", "1 to 10 of 10 rows")
    for key in [Keys.TAB] * 6 + [Keys.ENTER]:
        firefox.switch_to.active_element.send_keys(key)
    assert firefox.switch_to.active_element.text.startswith("Row 8 (71)")
    firefox.refresh()
    until("#caption", "Row 8 (71)")
    assert firefox.find_elements("css selector", "#picture .marked") and not firefox.execute_script(f"return {CUT_OFF}")
    firefox.back()
    until("#caption", "All decisions")
    sheets = pypdf.PdfReader(io.BytesIO(b64decode(firefox.print_page()))).pages
    printed = set(map(int, re.findall(r"Row\s+(\d+)", " ".join(sheet.extract_text() for sheet in sheets))))
    assert printed == set(np.flatnonzero(rows["region"] == "North East"))
