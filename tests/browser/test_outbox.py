"""A report is never lost, doubled, or sent as another, whatever happens to its request."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    STORED_REPORTS,
    choose_photo,
    choose_slow_photo,
    fill_report,
    follow,
    heading,
    outbox_card,
    press,
    send_report,
    set_signal,
    shows,
    switch_user,
    tasks_of,
    titles_of,
    told,
    wait_until_installed,
)
from tests.harness.samples import photo
from tests.harness.system import as_user, eventually

UPLOAD = "POST /outbox"


def lose_first_send(page, gateway, fault, **fields):
    """The connection fails during the upload, and stays down."""
    wait_until_installed(page)
    gateway.fail(fault, UPLOAD, then="drop")
    send_report(page, **fields)
    shows(outbox_card(page), "We don't know yet whether it arrived")


@pytest.mark.parametrize("scripts", [True, False])
def test_after_back_what_is_sent_is_what_is_shown(system, visit, user, scripts):
    page = visit(system, user, java_script_enabled=scripts)
    send_report(page, data=photo())
    heading(page).to_have_text("Leaking pipe")
    page.go_back()
    fill_report(page, "Broken lamp", owner="carla")
    is_shown = bool(page.input_value("#photo"))  # Without scripts, the browser names the file.
    expect(page.locator("#preview")).to_be_hidden()
    assert not (scripts and is_shown)
    press(page, "Send report")
    heading(page).to_have_text("Broken lamp")
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True, is_shown]


@pytest.mark.parametrize("fault", ["drop", "bad-gateway", "lose-answer", "cut-answer"])
def test_a_failed_send_is_repeated_by_itself_as_one_task(system, gateway, visit, user, fault):
    page = visit(gateway, user)
    gateway.fail(fault, UPLOAD)
    send_report(page, data=photo())
    eventually(lambda: gateway.failed)
    gateway.mend()
    heading(page).to_have_text("Leaking pipe")
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True]
    eventually(lambda: page.evaluate(STORED_REPORTS) == 0)


@pytest.mark.parametrize(
    ("fault", "request_line", "data"),
    [
        ("stall", "GET /outbox", None),
        ("stall", UPLOAD, None),
        ("stall-answer", UPLOAD, None),
        ("stall-answer", UPLOAD, b"not a photo"),
    ],
)
def test_a_stalled_send_or_refusal_times_out_and_is_tried_again(
    system, gateway, visit, user, fault, request_line, data
):
    page = visit(gateway, user)
    page.clock.install()
    gateway.fail(fault, request_line)
    send_report(page, data=data)
    eventually(lambda: gateway.failed)
    shows(outbox_card(page), "Sending…")
    if request_line == UPLOAD:
        expect(outbox_card(page).get_by_role("progressbar")).to_have_js_property("value", 1)
    gateway.mend()
    page.clock.fast_forward("00:21")
    if data:
        told(page, "alert").to_contain_text("This was not sent")
    else:
        heading(page).to_have_text("Leaking pipe")
    assert titles_of(system, user) == ([] if data else ["Leaking pipe"])


@pytest.mark.parametrize("fault", ["lose-answer", "drop"])
def test_a_typo_fixed_after_a_lost_answer_is_in_the_one_task(
    system, gateway, visit, inspect, user, fault
):
    page = visit(gateway, user)
    lose_first_send(page, gateway, fault, title="Leaking pipee", data=photo())
    inspect(page, "unconfirmed")
    follow(page, "Change")
    expect(page.locator("#preview")).to_be_visible()
    inspect(page, "change")
    send_report(page, "Leaking pipe")
    gateway.mend()
    heading(page).to_have_text("Leaking pipe")
    [task] = tasks_of(system, user)
    assert (task["title"], bool(task["photo_state"])) == ("Leaking pipe", True)


@pytest.mark.parametrize("fault", ["lose-answer", "drop"])
def test_a_photo_removed_after_a_lost_answer_is_not_on_the_task(
    system, gateway, visit, user, fault
):
    page = visit(gateway, user)
    lose_first_send(page, gateway, fault, data=photo())
    follow(page, "Change")
    expect(page.locator("#preview")).to_be_visible()
    press(page, "Remove the photo")
    press(page, "Send report")
    expect(page.locator("#report")).to_be_hidden()
    gateway.passed.clear()
    gateway.mend()
    heading(page).to_have_text("Leaking pipe")
    assert [task["photo_state"] for task in tasks_of(system, user)] == [None]
    assert not any(b'name="photo"' in request.body for request in gateway.passed)


def test_a_changed_photo_does_not_replace_one_that_the_owner_added(system, gateway, visit, user):
    page = visit(gateway, user)
    lose_first_send(page, gateway, "lose-answer")
    [task] = tasks_of(system, user)
    url, headers = f"/api/tasks/{task['id']}/photo", as_user("bruno") | {"If-Match": "*"}
    assert system.http.put(url, files={"photo": photo()}, headers=headers).is_success
    follow(page, "Change")
    expect(page.locator("#title")).to_have_value("Leaking pipe")
    send_report(page, data=photo())
    gateway.mend()
    told(page, "alert").to_contain_text("changed the same thing since you saw it: Photo")
    expect(page.locator("#new_photo-label")).to_have_text("pipe.jpg")
    assert tasks_of(system, user)[0]["etag"] == '"2"'


def test_a_change_that_clashes_with_the_owners_waits_on_the_tasks_page(
    system, gateway, visit, user
):
    page = visit(gateway, user)
    lose_first_send(page, gateway, "lose-answer")
    system.patch(tasks_of(system, user)[0], "bruno", title="Theirs")
    follow(page, "Change")
    send_report(page, "Mine")
    gateway.mend()
    told(page, "alert").to_contain_text("These changes are not saved")
    heading(page).to_have_text("Theirs")
    expect(page.locator("#title")).to_have_value("Mine")


def test_two_reports_with_the_same_words_in_an_outage_are_two_tasks(system, gateway, visit, user):
    page = visit(gateway, user)
    lose_first_send(page, gateway, "drop")
    page.reload()
    follow(page, "Report something else")
    shows(outbox_card(page), "Not confirmed")
    send_report(page, data=photo())
    expect(page.locator("#report")).to_be_hidden()
    gateway.mend()
    eventually(lambda: len(tasks_of(system, user)) == 2)
    assert sorted(bool(task["photo_state"]) for task in tasks_of(system, user)) == [False, True]


def test_without_scripts_a_lost_answer_makes_no_second_task_unasked(system, gateway, visit, user):
    page = visit(gateway, user, java_script_enabled=False)
    gateway.fail("lose-answer", "POST /")
    send_report(page, "Leaking pipee")
    eventually(lambda: gateway.failed)
    gateway.mend()
    page = page.context.new_page()
    page.goto("/")
    send_report(page, "Broken lamp")
    told(page, "alert").to_contain_text("may have arrived already")
    assert titles_of(system, user) == ["Leaking pipee"]
    press(page, "Send report")
    heading(page).to_have_text("Broken lamp")


@pytest.mark.parametrize("scripts", [True, False])
@pytest.mark.parametrize(
    ("name", "length", "limit"), [("title", 229, "200"), ("notes", 4001, "4,000")]
)
def test_long_text_is_kept_and_its_limit_is_named(
    system, visit, user, scripts, name, length, limit
):
    page = visit(system, user, java_script_enabled=scripts)
    fill_report(page)
    page.locator(f"#{name}").select_text()
    page.keyboard.insert_text("x" * length)
    press(page, "Send report")
    expect(page.get_by_role("alert")).to_be_visible()
    shows(page.locator(f"#{name}-help"), f"{limit} characters")
    expect(page.locator(f"#{name}")).to_have_value("x" * length)
    assert titles_of(system, user) == []


def test_a_half_filled_form_survives_back_and_reload_and_old_banners_do_not(system, visit, user):
    page = visit(system, user)
    send_report(page, owner="x" * 257, data=photo())
    told(page, "alert").to_contain_text("not sent")
    follow(page, "My reports")
    heading(page).to_have_text("My reports")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator("#title")).to_have_value("Leaking pipe")
        expect(page.locator("#preview")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
    send_report(page)
    heading(page).to_have_text("Leaking pipe")
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True]


def test_what_is_typed_while_an_earlier_send_is_refused_stays(gateway, visit, user):
    page = visit(gateway, user)
    gateway.fail("drop", UPLOAD)
    send_report(page, data=b"not a photo")
    follow(page, "Report something else")
    fill_report(page, "Broken lamp")
    gateway.mend()
    expect(outbox_card(page)).to_have_attribute("data-state", "refused")
    expect(page.locator("#title")).to_have_value("Broken lamp")
    follow(page, "Leaking pipe")
    expect(page.get_by_text("not a photo that we can read")).to_be_visible()
    expect(page.locator("#title")).to_have_value("Leaking pipe")
    follow(page, "Report")
    expect(page.locator("#title")).to_have_value("Broken lamp")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_next_user_neither_sees_nor_sends_the_outbox_and_drafts(system, gateway, visit, user):
    stale = visit(gateway, user)
    gateway.fail("drop", UPLOAD)
    send_report(stale)
    follow(stale, "Report something else")
    fill_report(stale, "Half a thought", data=photo())
    page = stale.context.new_page()
    switch_user(page, f"{user} next")
    told(stale, "alert").to_contain_text("Somebody else has signed in")
    expect(stale.locator("main > :not(#alerts)").locator("visible=true")).to_have_count(0)
    stale.evaluate("document.querySelector('#report').requestSubmit()")
    eventually(lambda: any(request.status == 401 for request in gateway.sent("GET /outbox")))
    gateway.mend()
    expect(page.locator("#title")).to_have_value("")
    send_report(page, "Broken lamp")
    heading(page).to_have_text("Broken lamp")
    follow(page, "My reports")
    expect(page.get_by_role("link", name="Broken lamp")).to_be_visible()
    expect(outbox_card(page)).to_have_count(0)
    [theirs] = tasks_of(system, f"{user} next")
    assert (theirs["photo_state"], titles_of(system, user)) == (None, [])

    switch_user(page, user)
    expect(stale.locator("#title")).to_be_visible()
    expect(stale.locator("#title")).to_have_value("Half a thought")
    shows(outbox_card(page), "Arrived")
    assert titles_of(system, user) == ["Leaking pipe"]


def test_a_device_that_can_store_nothing_still_sends_the_report(system, visit, user):
    page = visit(system, user)
    refuse = "function () { throw new DOMException('', 'QuotaExceededError') }"
    page.add_init_script(f"IDBFactory.prototype.open = Storage.prototype.setItem = {refuse}")
    page.reload()
    send_report(page, data=photo())
    heading(page).to_have_text("Leaking pipe")
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True]


def test_the_same_problem_a_day_later_is_a_new_report(system, gateway, visit, user):
    page = visit(gateway, user)
    # The page is closed while the report waits. Chromium can miss a close that comes just as
    # another page arrives, so the request stalls and none does.
    gateway.fail("stall", "GET /tasks", then="stall")
    fill_report(page)
    page.locator("#report").evaluate("form => form.requestSubmit()")
    eventually(lambda: gateway.failed)
    context = page.context
    page.close()
    gateway.mend()
    system.patch(tasks_of(system, user)[0], "bruno", is_done=True)
    page = context.new_page()
    page.clock.install()
    page.goto("/")
    shows(outbox_card(page), "Arrived")
    page.clock.fast_forward("24:00:00")
    send_report(page)
    heading(page).to_have_text("Leaking pipe")
    assert [task["is_done"] for task in tasks_of(system, user)] == [True, False]


def test_the_text_of_a_deleted_task_can_be_sent_from_another_tab(system, visit, user):
    first = visit(system, user)
    other = first.context.new_page()
    other.goto("/")
    send_report(first)
    heading(first).to_have_text("Leaking pipe")
    system.http.delete(f"/api/tasks/{tasks_of(system, user)[0]['id']}", headers=as_user(user))
    send_report(other)
    heading(other).to_have_text("Leaking pipe")
    assert titles_of(system, user) == ["Leaking pipe"]


def test_a_draft_is_offered_beside_another_places_form_and_never_mixed_in(system, visit, user):
    page = visit(system, user)
    fill_report(page, "Half a thought")
    page.fill("#notes", "Private")
    page.select_option("#priority", "urgent")
    page.goto("/?place=Library")
    shows(outbox_card(page, "Half a thought"), "Draft")
    send_report(page, owner="")
    heading(page).to_have_text("Leaking pipe")
    [task] = tasks_of(system, user)
    assert [task[n] for n in ("place", "notes", "owner", "priority")] == [
        "Library",
        None,
        None,
        "normal",
    ]
    follow(page, "My reports")
    follow(page, "Half a thought")
    expect(page.locator("#notes")).to_have_value("Private")


@pytest.mark.parametrize("is_online", [True, False])
def test_with_no_room_for_a_photo_nothing_is_lost_or_sent_twice(
    system, gateway, visit, user, is_online
):
    page = visit(gateway, user)
    page.add_init_script("""const put = IDBObjectStore.prototype.put;
      IDBObjectStore.prototype.put = function (value, key) {
        if (value.bytes) throw new DOMException("", "QuotaExceededError");
        return put.call(this, value, key);
      }""")
    page.reload()
    wait_until_installed(page)
    fill_report(page, data=photo())
    set_signal(page, gateway, is_online)
    press(page, "Send report")
    if not is_online:
        shows(outbox_card(page), "Keep this page open until it is sent")
        set_signal(page, gateway, True)
    heading(page).to_have_text("Leaking pipe")
    page.go_back()
    send_report(page, "Broken lamp")
    heading(page).to_have_text("Broken lamp")
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True, False]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_double_tap_does_not_answer_the_question_about_an_owner(system, visit, user, scripts):
    page = visit(system, user, java_script_enabled=scripts)
    animations = page.context.new_cdp_session(page)
    animations.send("Animation.setPlaybackRate", {"playbackRate": 0})
    send_report(page, owner="crala")
    told(page, "alert").to_contain_text("crala")
    box = page.get_by_role("button", name="Send report").bounding_box()
    page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    animations.send("Animation.setPlaybackRate", {"playbackRate": 1})
    page.get_by_role("button", name="Send report").click(trial=True)
    told(page, "alert").to_contain_text("crala")
    assert titles_of(system, user) == []


@pytest.mark.parametrize("action", ["throw away", "change"])
def test_one_tab_uploads_a_report_and_another_can_stop_it(system, gateway, visit, user, action):
    sender = visit(gateway, user)
    sender.clock.install()
    sender.clock.pause_at("2100-01-01")  # The upload never times out by itself.
    gateway.fail("stall", UPLOAD)
    send_report(sender)
    eventually(lambda: gateway.failed)
    gateway.mend()
    other = sender.context.new_page()
    other.goto("/reports")
    eventually(lambda: other.evaluate("async () => (await navigator.locks.query()).pending.length"))
    with sender.expect_event("requestfailed", lambda request: request.method == "POST"):
        if action == "change":
            follow(other, "Change")
        else:
            outbox_card(other).get_by_text("Throw away", exact=True).click()
            press(other, "Throw away for good")
    if action == "change":
        shows(outbox_card(sender), "open for a change in another tab")
    else:
        told(other).to_contain_text("will not send it")
        expect(outbox_card(sender)).to_have_count(0)
    assert gateway.sent(UPLOAD) == []


def test_a_report_is_saved_before_its_photo_is_made_small(system, gateway, visit, user):
    page = visit(gateway, user)
    fill_report(page)
    choose_slow_photo(page)
    press(page, "Send report")
    shows(outbox_card(page), "Sending…")
    follow(page, "My reports")
    expect(page.locator("#tasks li")).to_have_count(1)
    assert [bool(task["photo_state"]) for task in tasks_of(system, user)] == [True]
    assert photo() not in gateway.sent(UPLOAD)[0].body


def test_a_stored_report_is_shown_until_the_list_has_it(gateway, visit, user):
    page = visit(gateway, user)
    gateway.fail("drop", UPLOAD)
    send_report(page)
    shows(outbox_card(page), "Not confirmed")
    follow(page, "My reports")
    heading(page).to_have_text("My reports")
    gateway.mend()
    gateway.fail("drop", "GET /reports")
    eventually(lambda: "GET /reports" in gateway.failed)
    shows(outbox_card(page), "Arrived")
    gateway.mend()
    expect(page.locator("#tasks li")).to_have_count(1)
    expect(outbox_card(page)).to_have_count(0)


@pytest.mark.parametrize("is_left_on_purpose", [False, True])
def test_a_change_that_was_never_sent_waits_on_the_tasks_page(
    gateway, visit, user, is_left_on_purpose
):
    page = visit(gateway, user)
    wait_until_installed(page)
    set_signal(page, gateway, False)
    send_report(page)
    follow(page, "Change")
    expect(page.locator("#changing")).to_be_visible()
    page.fill("#notes", "Room 12")
    if is_left_on_purpose:
        follow(page, "Leave it as it was")
    else:
        page.go_back()
        follow(page, "My reports")
    heading(page).to_have_text("No connection")
    set_signal(page, gateway, True)
    heading(page).to_have_text("My reports")
    eventually(lambda: page.evaluate(STORED_REPORTS) == 0)  # Only then is the draft the task's.
    if not is_left_on_purpose:
        shows(outbox_card(page), "You began this, and have not sent it")
    page.locator("#tasks a" if is_left_on_purpose else "#outbox [data-link]").filter(
        has_text="Leaking pipe"
    ).first.click()
    heading(page).to_have_text("Leaking pipe")
    page.wait_for_load_state()
    expect(page.locator("#notes")).to_have_value("" if is_left_on_purpose else "Room 12")


def test_a_photo_chosen_for_a_change_stays_out_of_the_next_report(system, gateway, visit, user):
    page = visit(gateway, user)
    gateway.fail("drop", "GET /outbox")
    send_report(page)
    follow(page, "Change")
    expect(page.locator("#changing")).to_be_visible()
    choose_slow_photo(page)
    page.go_back()
    expect(page.locator("#report")).to_be_hidden()
    page.evaluate("""async () => {
      finishShrinking();
      const { shrink } = await import("/static/shrink.js");
      await shrink(await (await fetch("/static/icon.png")).blob(), 64); // It ends after the other.
    }""")
    follow(page, "Report something else")
    send_report(page, "Broken lamp")
    gateway.mend()
    heading(page).to_have_text("Broken lamp")
    assert not any(task["photo_state"] for task in tasks_of(system, user))


COUNT_DRAFTS = "async () => (await (await import('/static/outbox.js')).listItems()).length"


def test_each_open_form_has_its_own_draft_which_outlasts_its_tab(system, visit, user):
    first = visit(system, user)
    fill_report(first)
    choose_photo(first, photo())
    second = first.context.new_page()
    second.goto("/")
    fill_report(second, "Broken lamp", owner="carla")
    # For its first 200 ms, a new tab would take the draft of one that closes or reloads.
    eventually(lambda: second.evaluate(COUNT_DRAFTS) == 2)
    for page, title in ((first, "Leaking pipe"), (second, "Broken lamp")):
        page.reload()
        expect(page.locator("#title")).to_have_value(title)
    expect(first.locator("#preview")).to_be_visible()
    expect(second.locator("#preview")).to_be_hidden()
    second.close()
    eventually(
        lambda: first.evaluate("async () => (await navigator.locks.query()).held.length") == 1
    )
    third = first.context.new_page()
    third.goto("/")
    expect(third.locator("#title")).to_have_value("Broken lamp")


def test_without_scripts_back_shows_neither_a_sent_report_nor_anothers_text(system, visit, user):
    page = visit(system, user, java_script_enabled=False)
    send_report(page)
    heading(page).to_have_text("Leaking pipe")
    page.go_back()
    expect(page.locator("#title")).to_have_value("")
    fill_report(page, "A private matter")
    switch_user(page, f"{user} next")
    page.go_back()
    page.go_back()
    expect(page.locator("#visitor-name")).to_have_text(f"{user} next")
    expect(page.locator("#title")).to_have_value("")
