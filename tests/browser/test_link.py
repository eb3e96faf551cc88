import re

from playwright.sync_api import expect

from tests.support.server import serving_on_a_terminal


def test_the_link_on_the_terminal_opens_retraining_and_leaves_no_key_in_the_address(browser, tmp_path):
    with serving_on_a_terminal(tmp_path) as link, browser.new_page() as page:
        key, asked = (tmp_path / "admin-key").read_text().strip(), []
        page.on("request", lambda sent: asked.append(sent.url))
        page.goto(link)
        expect(page.get_by_role("button", name="Forget the key")).to_be_visible()
        assert page.url == link.replace(f"#key={key}", "#/")
        with page.expect_response(re.compile("/(jobs|datasets)")) as answer:
            page.get_by_role("link", name="Train").click()
        assert answer.value.status == 200
        assert [url for url in asked if key in url.partition("#")[0]] == []
