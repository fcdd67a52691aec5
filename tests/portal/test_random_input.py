"""Random keys and taps on a slow link, while requests arrive and are decided elsewhere.

Before each act the reviewer looks at the page. What the control that they then aim at says it will do is what they
meant. The world moves on between the look and the act, and the audit log must hold nothing that they did not mean.
A form is slow to send, too: the world moves on again, and the reviewer impatiently repeats the act.
"""

import random
import re
from contextlib import suppress
from functools import partial

import pytest
from playwright.sync_api import Error

from tests.support.accessibility import DESK, PHONE

pytestmark = pytest.mark.once
STEPS = 70
KEYS = [*"jjjkxaaaddnu ", "Enter", "Enter", "Enter", "Escape", "Tab", "Shift+Tab", "Control+Enter"]
SENTENCES = ["not a good plan", "n a a ", "ask dana\n", "just a sec", "a \n"]
# It goes by what a person can see: the words on a button, the ticked rows, and the request that the page is about.
LOOK = """() => {
    const ticked = [...document.querySelectorAll("[name=pick]:checked")].map((each) => each.value.split(":")[0]);
    const targets = location.pathname.match(/[0-9a-f-]{36}/) ?? ticked;
    const verbs = {Approve: "approve", Deny: "deny", Lift: "lift", Cancel: "cancel"};
    const meaning = (control) => {
        const verb = control.matches("button") && verbs[control.textContent.trim().split(" ")[0]];
        return verb ? targets.map((id) => [verb, id]) : [];
    };
    const controls = [...document.querySelectorAll("main :is(button, textarea, [name=pick], .tool)")].map((control) => {
        const {x, y, width, height} = control.getBoundingClientRect();
        const at = [x + width / 2, y + height / 2];
        return document.elementFromPoint(...at) === control && {at, means: meaning(control)};
    });
    const focused = document.activeElement;
    return {controls: controls.filter(Boolean), focused: meaning(focused), isInField: focused.id === "reason", targets};
}"""


class Reviewer:
    def __init__(self, page, chance):
        self.page, self.chance, self.meant, self.polls = page, chance, set(), []
        page.context.add_init_script("addEventListener('beforeunload', () => (window.isLeaving = true))")
        page.clock.install()
        self.again, self.meanwhile, self.delayed_forms = None, None, 0
        page.route(re.compile(r"shown=|/(decide|lift|cancel)/"), self.delay)

    def delay(self, route):
        if "shown=" in route.request.url:
            self.polls.append((route, route.fetch()))
            return
        if route.request.method == "POST" and self.again:
            again, self.again = self.again, None
            self.delayed_forms += 1
            self.meanwhile()
            again()
        with suppress(Error):  # sending the form again abandons the first attempt
            route.continue_()

    def answer_polls(self):
        while self.polls:
            route, response = self.polls.pop(0)
            route.fulfill(response=response)
            self.page.wait_for_timeout(20)

    def let_time_pass(self, *, answered):
        """The page polls, and the answer arrives now or at some later step."""
        self.page.clock.fast_forward(2000)
        self.page.wait_for_timeout(40)
        if answered:
            self.answer_polls()

    def do(self, act):
        self.again = act
        act()

    def act(self, seen):
        """Return what the act was meant to decide."""
        kind = self.chance.random()
        if kind < 0.45 and seen["controls"]:
            control = self.chance.choice(seen["controls"])
            self.do(partial(self.page.touchscreen.tap, *control["at"]))
            return control["means"]
        if kind < 0.8 and seen["isInField"]:
            self.page.keyboard.type(self.chance.choice(SENTENCES))
            return []
        self.do(partial(self.page.keyboard.press, key := self.chance.choice(KEYS)))
        if key == "Control+Enter" and seen["isInField"]:
            return [("deny", target) for target in seen["targets"]]
        return seen["focused"] if key.endswith(("Enter", " ")) else []

    def wait_for_page(self):
        self.page.wait_for_timeout(25)
        while not self.page.wait_for_selector("main") or self.is_loading():
            self.page.wait_for_timeout(25)

    def is_loading(self):
        try:
            return self.page.evaluate("window.isLeaving || document.readyState !== 'complete'")
        except Error:  # the document went away under the question
            return True


def disturb(acme, chance, seen, number):
    pending = acme.cy.pending()
    if pending and chance.random() < 0.6:
        asked = chance.choice([each for each in pending if each["id"] in seen["targets"]] or pending[:2])
        if chance.random() < 0.5:
            acme.cy.deny(asked, "No, and here is why. " * chance.randrange(1, 9))
        else:
            acme.agent.claim(acme.cy.approve(asked))
    if len(pending) < 5:
        acme.agent.ask(f"tool_{number}")


def decisions_of(acme, email):
    verbs = {"hold.lifted": "lift", "approval.cancelled": "cancel"}
    for event in acme.events():
        verb = event["data"]["decision"] if event["event"] == "vote.cast" else verbs.get(event["event"])
        if verb and email in str(event["actor"]):
            yield verb, event["approval"]


@pytest.mark.parametrize(("seed", "viewport"), [(1, PHONE), (2, DESK)], ids=["phone", "desk"])
def test_no_decision_lacks_a_deliberate_act_on_its_request(acme, visit, seed, viewport):
    chance = random.Random(seed)
    for number in range(4):
        acme.agent.ask(f"first_{number}")
    reviewer = Reviewer(page := visit("bo", viewport=viewport, has_touch=True), chance)
    for step in range(STEPS):
        if step % 7 == 0:
            page.goto(acme.url + chance.choice(["/", "/next/"]))
        seen = page.evaluate(LOOK)
        if chance.random() < 0.3:
            disturb(acme, chance, seen, step)
            reviewer.let_time_pass(answered=chance.random() < 0.8)
        if chance.random() < 0.8:
            page.clock.fast_forward(600)
        reviewer.meanwhile = partial(disturb, acme, random.Random(step), seen, f"{step}_late")
        reviewer.meant |= {tuple(each) for each in reviewer.act(seen)}
        reviewer.wait_for_page()
    page.unroute_all(behavior="ignoreErrors")
    decided = set(decisions_of(acme, "bo@example.com"))
    assert decided <= reviewer.meant
    assert reviewer.delayed_forms
    assert decided, "a page that refuses everything would pass too"
