"""Downloading the dispatcher's list, in real Chromium."""

from pathlib import Path

from tests.harness.host import ROOT


def test_a_filtered_list_is_downloaded(system, visit, inspect, user):
    system.fixit("import", ROOT / "examples/tasks.csv")
    system.drained("fixits")
    page = visit(system, user, operator=True, locale="pt-BR")
    page.goto("/dispatch?category=Electrical")
    page.get_by_role("link", name="CSV").evaluate("link => link.scrollIntoView({block: 'center'})")
    inspect(page, "dispatch-download")
    with page.expect_download() as started:
        page.get_by_role("link", name="CSV").click()
    assert started.value.suggested_filename.endswith(".csv")
    text = Path(started.value.path()).read_text("utf-8-sig")
    assert (text.count('"Electrical"'), "Lâmpada" in text, "Plumbing" in text) == (3, True, False)
