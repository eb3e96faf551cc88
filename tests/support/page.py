"""What a user does on the page."""

from playwright.sync_api import expect

ADMIN_KEY = "key-of-the-admin"
MARKUP = "<img src=x onerror=alert(1)>"


def go_to(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def press(scope, name):
    scope.get_by_role("button", name=name).first.click()


def choose(page, label, files):
    page.get_by_label(label).locator("visible=true").set_input_files(files)


def enter_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def give_admin_key(page):
    enter_key(page, ADMIN_KEY)
    expect(page.get_by_role("dialog")).to_be_hidden()
