"""Tests the inventory page in Chromium. Set CHROMIUM to the browser's path if it is not on PATH."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

X509_PATH = "/v1/x509/certificates"
MARKUP = '<img src=x onerror="document.title=1"><b>'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install chromium, or set CHROMIUM to its path"
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def page(browser, server):
    """On teardown, asserts that the page logged no errors and sent only GET requests, all to `server`."""
    errors, requests = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or errors.append(line.text))
        page.on("request", lambda request: requests.append((request.method, request.url)))
        yield page
    assert errors == []
    assert all(method == "GET" and url.startswith(server.url + "/") for method, url in requests)
    assert not any("sct_" in url for _, url in requests)


def sign_in(page, server, token=None, fragment=""):
    page.goto(f"{server.url}/ui{fragment}")
    page.get_by_label("Token").fill(token or server.token)
    page.keyboard.press("Enter")


def expect_rows(page, names):
    expect(page.locator("#rows .name")).to_have_text(names)


def expect_counts(page, *counts):
    expect(page.locator(".tile strong")).to_have_text([str(count) for count in counts])


def test_counts_chart_search_and_filters(page, server):
    def format_days_ago(days):
        return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="seconds")

    server.put("/v1/x509/issuers/edge", {"spec": {"parent": "root", "subject": {"CN": "Edge CA"}}})
    hosts = {f"host-{n:03}": {"spec": {"sans": [f"h{n}.internal"], "lifetime": "60d"}} for n in range(120)}
    others = {
        "soon": {"spec": {"sans": ["soon.internal"], "lifetime": "2d", "issuer": "edge"}, "labels": {"team": "shop"}},
        "due": {
            "spec": {"sans": ["due.internal"], "not_before": format_days_ago(80), "not_after": format_days_ago(-9.5)}
        },
        "revoked": {"spec": {"sans": ["revoked.internal"]}},
    }
    ssh = {"alice": {"spec": {"type": "user", "principals": ["root"], "not_after": "forever"}}}
    apply_response = server.post("/v1/apply", {"x509_certificates": hosts | others, "ssh_certificates": ssh})
    server.post(f"{X509_PATH}/revoked/revoke", {})

    sign_in(page, server)
    expect_counts(page, 123, 121, 1, 0, 1)
    expect(page.locator("#readout")).to_have_text("122 within 90 days, 0 later")
    expect(page.locator("#issuers > li > .issuer strong")).to_have_text(["root"])
    expect(page.locator("#issuers ul .issuer strong")).to_have_text(["default", "edge"])
    min_height, _, max_height = (part.bounding_box()["height"] for part in page.locator(".part").all())
    assert max_height > 150 > 5 > min_height > 0

    for expected_status in ["50 shown", "100 shown"]:
        expect(page.locator("#list-status")).to_have_text(expected_status)
        page.get_by_role("button", name="Show more").click()
    expect(page.locator("#list-status")).to_have_text("123 found")

    page.locator(".bar").nth(9).click()
    expect_rows(page, ["soon", "due"])
    page.locator(".tile.renewal_due").click()
    expect_rows(page, ["due"])
    page.go_back()
    expect_rows(page, ["soon", "due"])
    page.get_by_role("button", name="Clear").click()
    page.locator(".issuer", has_text="Edge CA").click()
    expect_rows(page, ["soon"])
    page.get_by_role("button", name="Clear").click()

    serial = apply_response["x509_certificates"]["host-042"]["status"]["serial"]
    for search_text, expected_names in [
        ("host-11", [f"host-11{n}" for n in range(10)]),
        ("H7.Internal.", ["host-007"]),
        ("team=shop", ["soon"]),
        (serial.upper(), ["host-042"]),
        ("no such / thing?", []),
    ]:
        page.get_by_label("Search").fill(search_text)
        expect_rows(page, expected_names)
    expect(page.locator("#list-status")).to_have_text("No certificate matches.")
    expect(page.locator("#problem")).to_be_hidden()

    page.get_by_role("button", name="SSH").click()
    expect(page.locator("#readout")).to_have_text("0 within 90 days, 1 later")
    expect(page.locator("#rows td")).to_have_text(["alice", "root", "user", "Valid", "never", "1"])


def test_history_shows_reasons_and_diffs_and_escapes_markup(page, server):
    server.put("/v1/x509/issuers/markup", {"spec": {"subject": {"CN": MARKUP}}})
    server.put(f"{X509_PATH}/web", {"spec": {"sans": ["kept.internal", "old.internal"]}})
    body = {"spec": {"sans": ["kept.internal", "new.internal"], "subject": {"O": MARKUP}}, "labels": {"note": MARKUP}}
    server.put(f"{X509_PATH}/web", body)
    for _ in range(20):
        server.put(f"{X509_PATH}/web?reissue=always", body)

    sign_in(page, server)
    expect(page.locator("#rows .chip")).to_have_text([f"note={MARKUP}"])
    page.get_by_role("link", name="web").click()
    generations = page.locator(".timeline li")
    expect(generations.locator(".reason")).to_have_text(["Forced"] * 20)
    page.get_by_role("button", name="Show older").click()
    expect(generations.locator(".reason")).to_have_text(["Forced"] * 20 + ["Spec changed", "Created"])
    changed = generations.nth(20)
    expect(changed.locator("dt")).to_have_text(["labels.note", "sans", "subject"])
    expect(changed.locator("dd").nth(0).locator("ins")).to_have_text([MARKUP])
    expect(changed.locator("dd").nth(1).locator("del")).to_have_text(["DNS:old.internal"])
    expect(changed.locator("dd").nth(1).locator("ins")).to_have_text(["DNS:new.internal"])
    assert page.locator("main img, main b, dialog img, dialog b").count() == 0

    page.keyboard.press("Escape")
    expect(page).not_to_have_url(f"{server.url}/ui#open=web")
    page.goto(f"{server.url}/ui#open={MARKUP}")
    expect(page.locator("dialog h2")).to_have_text(MARKUP)
    expect(page.locator("dialog .problem")).to_contain_text("name")


def test_content_security_policy_blocks_inner_html(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}/ui/")
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


def test_tenant_sees_only_its_certificates_and_token_is_not_persisted(page, server):
    for team in ["shop", "bank"]:
        server.put(f"/v1/policies/{team}", {"spec": {"x509": {"issuers": ["default"], "sans": ["*.test"]}}})
        server.put(f"{X509_PATH}/{team}-web", {"spec": {"policy": team, "sans": [f"{team}.test"]}})
    server.put(f"{X509_PATH}/shop-under-bank-policy", {"spec": {"policy": "bank", "sans": ["bank.test"]}})
    grant = {"policies": ["shop"], "names": ["shop-*"], "actions": ["read"]}
    secret = server.put("/v1/tokens/shop", {"spec": grant})["secret"]

    sign_in(page, server, "sct_unknown")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(page, server, secret, "#open=shop-under-bank-policy")
    expect(page.locator("dialog .problem")).to_contain_text("there is no certificate")
    page.get_by_role("button", name="Close").click()
    expect_counts(page, 1, 1, 0, 0, 0)
    expect(page.locator("#readout")).to_have_text("1 within 90 days, 0 later")
    expect_rows(page, ["shop-web"])
    expect(page.locator("#issuers-card")).to_be_hidden()
    assert "bank" not in page.locator("main").inner_html()
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "shop-web" not in page.content()
