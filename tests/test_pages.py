import re
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from support import ADMIN_KEY, TOPRUNG, token, unique

from testbed.daemon import free_port, until

pytestmark = [pytest.mark.slow, pytest.mark.setups("embedded")]
HOSTILE = '<img src=x onerror="alert(1)"></bdi><script>alert(2)</script>'
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    """It fails on any script error, breach of the content security policy, or markup from a name."""
    with browser.new_context(base_url=server.url) as context:
        page, troubles = context.new_page(), []
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda it: it.type == "error" and "status of 4" not in it.text and troubles.append(it.text))
        yield page
        assert not troubles
        assert page.locator("img[src=x]").count() == 0


def submit(server, board, player, score, **more):
    body = {"leaderboard": board, "player_id": player, "match_id": unique(), "score": score} | more
    return server.call("POST", "/scores", body, wait="true")


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).last.click()


def test_a_submitted_score_moves_on_the_page(server, page):
    board = server.board(("ada", 30), ("bob", 20), ("cy", 10))
    page.goto(f"/?board={board}")
    expect(page.locator("#top .name")).to_have_text(["ada", "bob", "cy"])
    submit(server, board, "cy", 2**53 + 1)
    expect(page.locator("#top .name")).to_have_text(["cy", "ada", "bob"])
    expect(page.locator("#top .score").first).to_have_text("9,007,199,254,740,993")
    expect(page.locator("#top .move.up")).to_have_text("2")
    for is_hidden, streams in ("true", 0), ("false", 1):
        page.evaluate(f"Object.defineProperty(document, 'hidden', {{value: {is_hidden}, configurable: true}}).hidden")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        until(lambda streams=streams: server.call("GET", "/vitals")["streams"] == streams)


def test_periods_segments_and_past_winners_by_keyboard(server, page):
    board, past = server.board(segments=["country"]), datetime.now(UTC) - timedelta(days=2)
    submit(server, board, "old", 9, finished_at=past.isoformat())
    server.call("POST", f"/leaderboards/{board}/periods/{past.date()}/close")
    submit(server, board, "ada", 2, attributes={"country": "DE"})
    submit(server, board, "bob", 1, attributes={"country": HOSTILE})
    page.goto(f"/?board={board}")
    page.get_by_role("tab", name="All time").press("ArrowRight")
    expect(page.locator("#top .name")).to_have_text(["ada", "bob"])
    expect(page.locator("#countdown")).to_have_text(re.compile(r"Ends in \d\d:\d\d:\d\d"))
    for label, only in ("Germany", "ada"), (HOSTILE, "bob"):
        page.get_by_label("Segment").select_option(label=label)
        expect(page.locator("#top .name")).to_have_text([only])
    page.get_by_label("Segment").select_option(label="Everyone")
    page.locator(".podium").press("Enter")
    expect(page.locator("#top .name")).to_have_text(["old"])
    expect(page.locator("#state")).to_have_text("Final")


def test_a_player_finds_neighbours_and_friends_and_a_visitor_does_not(server, page):
    board = server.board(*((f"n{i}", 1000 - i) for i in range(1, 201)))
    server.call("PUT", "/friends/n150", {"friends": ["n3"]})
    server.call("PUT", "/players/n3", {"name": HOSTILE})
    page.goto(f"/?board={board}")
    expect(page.locator("#top .name").nth(2)).to_have_text(HOSTILE)
    page.keyboard.press("/")
    page.keyboard.type("n150\n")
    expect(page.get_by_role("alert")).to_have_text("Nobody in the top 100 has that name.")
    click(page, "Sign in")
    page.get_by_label("Player token").fill(token("n150"))
    page.keyboard.press("Enter")
    expect(page.locator("#circle .name")).to_have_text([f"n{i}" for i in range(147, 154)])
    expect(page.locator("#chart .marker")).to_have_text("n150")
    click(page, "Friends", "tab")
    expect(page.locator("#circle .name")).to_have_text([HOSTILE, "n150"])
    page.get_by_label("Find a player").fill("n199")
    click(page, "Find")
    expect(page.locator("#standing")).to_contain_text("#199")
    expect(page.get_by_role("tab", name="Friends")).to_have_count(0)


def test_leagues_teams_tournaments_and_subscores_on_the_page(server, page):
    cup = {"name": "cup", "cron": "0 0 1 1 *", "tournament": {"max_attempts": 3}}
    board = server.board(seasons=[cup], league={"divisions": [HOSTILE, "gold"], "promote": 1}, teams={}, subscore={})
    for player, score in ("ada", 30), ("bob", 10):
        submit(server, board, player, score, subscore=7, attributes={"team": HOSTILE})
    page.goto(f"/?board={board}&period=cup#key={token('bob')}")
    expect(page.locator("#top .score small")).to_have_text(["7", "7"])
    expect(page.locator("#player")).to_contain_text(re.compile(r"21 to pass ada\s*2 attempts left"))
    click(page, "League", "tab")
    expect(page.locator("[data-zone=promotion] .name")).to_have_text(["ada"])
    page.get_by_label("Segment").select_option(label="Teams")
    page.locator("#top button", has_text=HOSTILE).click()
    expect(page.locator("#circle .score small")).to_have_text(["75%", "25%"])


def test_a_private_board_needs_a_key_and_only_the_bare_list_may_be_framed(server, page):
    board = server.board((HOSTILE, 1), public=False)
    page.goto(f"/?board={board}")
    expect(page.locator("#notice")).to_contain_text("needs a player token")
    page.goto(f"/embed?board={board}&theme=dark#key={server.key('read')}")
    expect(page.locator(".name")).to_have_text([HOSTILE])
    policies = [server.client.get(path).headers["content-security-policy"] for path in ("/", "/admin", "/embed")]
    assert ["frame-ancestors 'none'" in it for it in policies] == [True, True, False]
    assert all("default-src 'none'" in it and "unsafe" not in it for it in policies)


def test_a_moderator_reviews_a_flag_then_voids_bans_and_erases(server, page):
    board, start = server.board(), datetime.now(UTC) - timedelta(minutes=50)
    for i in range(30):
        submit(server, board, HOSTILE, 480 + i % 7 * 10, finished_at=(start + timedelta(minutes=i)).isoformat())
    submit(server, board, HOSTILE, 50_000, metadata={"note": HOSTILE})

    def score():
        return server.call("POST", f"/leaderboards/{board}/ranks", {"player_ids": [HOSTILE]})["scores"][0]

    page.goto(f"/admin#key={ADMIN_KEY}")
    click(page, "Review", "link")
    expect(page.locator(".dot")).to_have_count(31)
    expect(page.locator(".dot.flagged")).to_have_attribute("title", re.compile("^50,000"))
    page.get_by_label("Reason").fill(HOSTILE)
    page.get_by_label("Reason").press("Enter")
    assert score() == 50_000
    click(page, "Reject")
    expect(page.locator(".dot.flagged[title^='50,000']")).to_have_count(0)
    assert score() == 540
    click(page, "Audit", "link")
    expect(page.locator("tbody tr").first.locator("bdi")).to_have_text([HOSTILE, "the admin key", HOSTILE])
    page.get_by_role("button", name="Undo").first.click()
    for verb, opener, expected in (
        ("Undo", None, 50_000),
        ("Void", "Void", 540),
        ("Ban", "Ban", None),
        ("Lift", "Lift", 540),
    ):
        if opener:
            page.get_by_role("button", name=opener, exact=True).first.click()
        page.get_by_role("dialog").get_by_role("button", name=verb).click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert score() == expected
        if not opener:
            page.get_by_role("link", name=HOSTILE).first.click()
            page.get_by_label("Leaderboard").select_option(board)
            expect(page.locator(".dot")).to_have_count(31)
    click(page, "Erase")
    page.get_by_label("Type erase").fill("erase")
    page.keyboard.press("Enter")
    expect(page.get_by_text("They are not ranked anywhere.")).to_be_visible()


def test_an_admin_makes_a_board_and_a_key_and_closes_a_period(server, page):
    board = unique("made")
    page.goto("/admin")
    page.get_by_label("Admin key").fill(server.key("write"))
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("The console needs an admin key.")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    click(page, "Sign in")
    expect(page.locator(".tile", has_text="Memory")).to_contain_text(re.compile(r"\d MB"))
    click(page, "Boards", "link")
    click(page, "New board")
    for label, text in (
        ("^Id", board),
        ("^Max score", str(2**63 - 1)),
        ("^Tiers", '[{"name": "gold", "top": 1}]'),
        ("^Timezone", "Mars"),
    ):
        page.get_by_label(re.compile(label)).fill(text)
    click(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("timezone must be")
    page.get_by_label(re.compile("^Timezone")).fill("UTC")
    click(page, "Create")
    expect(page.get_by_role("heading", name=board)).to_be_visible()
    page.get_by_label(re.compile("^Public")).select_option("no")
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    settings = server.call("GET", f"/leaderboards/{board}")
    assert (settings["max_score"], settings["public"]) == (2**63 - 1, False)

    click(page, "Keys", "link")
    click(page, "New key")
    page.get_by_label("Name").fill(HOSTILE)
    click(page, "Create")
    result = {"leaderboard": board, "player_id": HOSTILE, "match_id": "m", "score": 1}
    server.call("POST", "/scores", result, page.locator(".secret code").inner_text())

    page.goto(f"/admin#periods?board={board}")
    page.get_by_role("button", name="Close").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    page.locator("tbody a").click()
    expect(page.locator("tbody tr")).to_contain_text([f"1{HOSTILE}1gold"])
    with page.expect_download() as download:
        click(page, "CSV")
    assert download.value.path().read_text().startswith("rank,player_id")


def test_the_demo_plays_and_leaves_nothing_behind(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*TOPRUNG, "demo", "--players", "3000", "--port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            player, admin = (next(line for line in demo.stdout if "#key=" in line).split()[-1] for _ in range(2))
            page.goto(player)
            expect(page.locator("#total")).to_have_text("3,000 players")
            expect(page.locator(".podium")).to_have_count(4)
            expect(page.locator("#top .move.up").first).to_be_attached()
            url, key = admin.split("admin#key=")
            assert httpx.get(f"{url}flags", headers={"authorization": f"Bearer {key}"}, trust_env=False).json()["flags"]
            page.goto("about:blank")
        finally:
            demo.send_signal(signal.SIGTERM)
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
