"""The file tools, on real folders."""

import errno
import os
import stat

import pytest

from approvals.content.calls import read_context
from approvals.models import ApprovalRequest
from secondkey_client import Client, ConfigurationError, Files, InvalidCall, OutcomeError, SecondkeyError

pytestmark = pytest.mark.once

CALLS = {
    "read_file": lambda path: {"path": path},
    "write_file": lambda path: {"path": path, "content": "new\n"},
    "edit_file": lambda path: {"path": path, "old_text": "text", "new_text": "edit"},
    "move_file": lambda path: {"source": path, "destination": "moved.txt"},
    "delete_file": lambda path: {"path": path},
}


@pytest.fixture
def root(tmp_path):
    """A group's folder, beside an agent's own that has files of the same names."""
    for folder in ("group", "own"):
        (tmp_path / folder / "sub").mkdir(parents=True)
        (tmp_path / folder / "sub" / "a.txt").write_text("text\n")
    return tmp_path / "group"


@pytest.fixture
def files(root):
    return Files(root, group="ops")


@pytest.fixture
def call(desk, proxy):
    """Makes one call, which is approved after `meanwhile` has happened."""

    def call(tool, arguments, meanwhile=lambda: None, key="job", **options):
        def review(asked):
            meanwhile()
            desk.approve(asked)

        return Client(proxy.url, desk.runner_token, on_wait=review).run(key).call(tool, arguments, **options)

    return call


def tree(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def frozen(outcome):
    request = ApprovalRequest.objects.get(id=outcome.id)
    return request.content.read() | vars(read_context(request))


def test_the_five_tools_do_their_work_and_a_second_run_of_the_script_replays_it(agent, desk, files, root):
    script = [
        (files.write_file, {"path": "new/dir/b.txt", "content": "one\r\ntwo two\r\n"}),
        (files.edit_file, {"path": "new/dir/b.txt", "old_text": "two", "new_text": "2", "replace_all": True}),
        (files.move_file, {"source": "new/dir/b.txt", "destination": "old/b.txt"}),
        (files.read_file, {"path": "old/b.txt"}),
        (files.delete_file, {"path": "sub/a.txt"}),
        (files.write_file, {"path": "sub/a.txt/now-a-folder", "content": ""}),
    ]
    for replayed in (False, True):
        with agent.run(on_wait=desk.approve) as run:
            outcomes = [run.call_all([step])[0] for step in script]
        assert [(each.status, each.replayed) for each in outcomes] == [("succeeded", replayed)] * 6
        assert outcomes[3].result == "one\r\n2 2\r\n"
        assert tree(root) == {"old/b.txt": b"one\r\n2 2\r\n", "sub/a.txt/now-a-folder": b""}


def test_a_delete_for_a_group_freezes_its_scope_and_path_and_spares_the_agents_folder(
    call, files, root, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path / "own")
    outcome = call(files.delete_file, {"path": "./other/..//sub/a.txt"}, call_id="delete", scope={"user": "ana"})
    stored = frozen(outcome)
    assert stored["arguments"] == {"path": "sub/a.txt"}
    assert stored["scope"] == {"kind": "group", "group": "ops", "root": str(root), "user": "ana"}
    assert stored["changes"] == [{"path": "sub/a.txt", "before": "text\n", "after": None}]
    with pytest.raises(SecondkeyError, match="call_conflict"):
        call(Files(".").delete_file, {"path": "sub/a.txt"}, call_id="delete", scope={"user": "ana"})
    assert tree(tmp_path) == {"own/sub/a.txt": b"text\n"}


def test_no_tool_takes_the_root_or_a_way_out_of_it_and_nobody_is_asked(desk, files, root, tmp_path):
    (root / "folder-link").symlink_to(tmp_path / "own" / "sub")
    (root / "file-link").symlink_to(tmp_path / "own" / "sub" / "a.txt")
    (root / "dangling").symlink_to(tmp_path / "own" / "new.txt")
    os.mkfifo(root / "pipe")
    paths = ["", ".", "sub/..", "/", "..", "../own/sub/a.txt", "sub/../../own/sub/a.txt", "../group/sub/a.txt"]
    paths += [str(tmp_path / "own/sub/a.txt"), "folder-link/a.txt", "folder-link/new/b", "file-link", "dangling"]
    paths += ["sub", "sub/a.txt/b", "pipe", "a\0b", "x" * 300, None, 5]
    before = tree(tmp_path)
    with Client(desk.url, desk.runner_token).run("job") as run:
        for path in paths:
            for name, arguments in CALLS.items():
                with pytest.raises(InvalidCall):
                    run.call(getattr(files, name), arguments(path), wait=0)
            with pytest.raises(InvalidCall):
                run.call(files.move_file, {"source": "sub/a.txt", "destination": path}, wait=0)
    assert (desk.requests(), tree(tmp_path)) == ([], before)


@pytest.mark.parametrize("name", CALLS)
def test_a_link_swapped_in_during_review_or_after_the_claim_leads_nowhere(call, proxy, files, root, tmp_path, name):
    for moment in ("review", "claim"):
        for part in ("sub/a.txt", "sub", ""):
            place, aside = root / part, tmp_path / "aside"

            def swap(place=place, aside=aside, part=part):
                place.rename(aside)
                place.symlink_to(tmp_path / "own" / part)

            if moment == "claim":
                proxy.spoil("claim", lambda forward, swap=swap: (forward(), swap())[0])
            meanwhile = swap if moment == "review" else lambda: None
            outcome = call(getattr(files, name), CALLS[name]("sub/a.txt"), meanwhile, key=moment + part)
            assert outcome.status == ("stale" if moment == "review" and name != "read_file" else "failed")
            place.unlink()
            aside.rename(place)
            assert tree(tmp_path) == {"own/sub/a.txt": b"text\n", "group/sub/a.txt": b"text\n"}


@pytest.mark.parametrize("name", ["write_file", "edit_file", "move_file", "delete_file"])
def test_a_file_that_changes_during_review_or_after_the_claim_is_left_intact(call, proxy, files, root, name):
    file, tool, arguments = root / "sub/a.txt", getattr(files, name), CALLS[name]("sub/a.txt")
    assert call(tool, arguments, lambda: file.write_text("newer text")).status == "stale"
    proxy.spoil("claim", lambda forward: (forward(), file.write_text("newest text"))[0])
    assert call(tool, arguments, key="again").status == "failed"
    assert tree(root) == {"sub/a.txt": b"newest text"}


def test_a_file_that_appears_after_the_claim_is_not_overwritten(call, proxy, files, root):
    for name, source in [("write_file", "moved.txt"), ("move_file", "sub/a.txt")]:
        proxy.spoil("claim", lambda forward: (forward(), (root / "moved.txt").write_text("theirs"))[0])
        assert call(getattr(files, name), CALLS[name](source)).status == "failed"
        assert tree(root) == {"sub/a.txt": b"text\n", "moved.txt": b"theirs"}
        (root / "moved.txt").unlink()


@pytest.mark.parametrize("newer", ["newer text", "nothing to edit"])
def test_a_review_left_by_an_earlier_process_is_stale_if_the_file_changed_since(desk, call, files, root, newer):
    arguments = CALLS["edit_file"]("sub/a.txt")
    with Client(desk.url, desk.runner_token, on_wait=None).run("job") as run:
        desk.approve(run.call(files.edit_file, arguments, wait=0))
    (root / "sub/a.txt").write_text(newer)
    assert call(files.edit_file, arguments).status == "stale"
    assert tree(root) == {"sub/a.txt": newer.encode()}


def test_a_write_replaces_the_file_whole_and_keeps_its_mode(call, files, root, tmp_path):
    file = root / "sub/a.txt"
    file.chmod(0o750)
    (tmp_path / "hard-link").hardlink_to(file)
    outcome = call(files.write_file, {"path": "sub/a.txt", "content": "new\n"})
    assert frozen(outcome)["changes"] == [{"path": "sub/a.txt", "before": "text\n", "after": "new\n"}]
    assert (tree(root), stat.S_IMODE(file.stat().st_mode)) == ({"sub/a.txt": b"new\n"}, 0o750)
    assert (tmp_path / "hard-link").read_text() == "text\n"


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(call, files, root, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    outcome = call(files.write_file, {"path": "sub/a.txt", "content": "new\n"})
    assert (outcome.status, "No space" in outcome.message) == ("failed", True)
    assert tree(root) == {"sub/a.txt": b"text\n"}


def test_binary_and_huge_files_can_be_deleted_but_not_read(call, files, root):
    for content, side in [(b"\xff\x00", {"base64": "/wA="}), (b"x" * (4 * 2**20 + 1), "4,194,305 bytes")]:
        (root / "data").write_bytes(content)
        assert call(files.read_file, {"path": "data"}, key=str(side)).status == "failed"
        outcome = call(files.delete_file, {"path": "data"}, key=str(side))
        assert str(side) in str(frozen(outcome)["changes"][0]["before"])
        assert not (root / "data").exists()


def test_a_call_that_cannot_work_is_refused_before_anyone_is_asked(desk, files, root):
    (root / "b.txt").write_text("aaa")
    with Client(desk.url, desk.runner_token, on_wait=desk.approve).run("job") as run:
        files.read_file("b.txt")
        for attempt, cause in [
            (lambda: files.edit_file("b.txt", "aa", "b"), "more than once"),
            (lambda: files.edit_file("b.txt", "z", "b"), "not in it"),
            (lambda: files.edit_file("b.txt", "", "b"), "empty"),
            (lambda: files.edit_file("b.txt", "a", "b", "false"), "replace_all"),
            (lambda: files.write_file("b.txt", None), "content"),
            (lambda: files.delete_file("gone"), "does not exist"),
            (lambda: files.move_file("b.txt", "sub/a.txt"), "exists already"),
            (lambda: run.call(files.delete_file, {"path": "b.txt"}, scope={"kind": "agent"}), "its own"),
        ]:
            with pytest.raises(InvalidCall, match=cause):
                attempt()
    assert [request["tool"] for request in desk.requests()] == ["read_file"]


@pytest.mark.parametrize(("level", "status"), [("deny", "denied"), ("review", "pending")])
def test_an_edit_does_not_tell_what_a_file_holds_that_the_run_has_not_read(agent, desk, acme, files, level, status):
    with agent.run("trusted", on_wait=desk.approve) as run:
        assert run.call_all([(files.read_file, {"path": "sub/a.txt"})])[0].ok
    acme.apply(rules=[{"name": "private", "tools": ["*_file"], "level": level}])
    with agent.run(on_wait=None) as run:
        guesses = [{"path": "sub/a.txt", "old_text": guess, "new_text": "?"} for guess in ("text", "wrong", "t")]
        outcomes = run.call_all([(files.edit_file, guess) for guess in guesses], wait=0)
    assert {(each.status, each.message) for each in outcomes} == {(status, outcomes[0].message)}


def test_an_edit_that_cannot_work_on_an_unread_file_says_why_once_it_is_released(call, files, root):
    outcome = call(files.edit_file, {"path": "sub/a.txt", "old_text": "wrong", "new_text": "?"})
    assert frozen(outcome)["changes"] == [{"path": "sub/a.txt", "before": "text\n", "after": "text\n"}]
    assert (outcome.status, "not in it" in outcome.message) == ("failed", True)
    assert tree(root) == {"sub/a.txt": b"text\n"}


def test_a_run_knows_what_it_wrote_until_another_program_changes_the_file(desk, files, root):
    with Client(desk.url, desk.runner_token, on_wait=desk.approve).run("job"):
        files.write_file("b.txt", "one")
        files.edit_file("b.txt", "one", "two")
        with pytest.raises(InvalidCall, match="not in it"):
            files.edit_file("b.txt", "three", "four")
        (root / "b.txt").write_text("theirs")
        with pytest.raises(OutcomeError, match="not in it"):
            files.edit_file("b.txt", "three", "four")


def test_an_edited_read_is_confined_too(desk, acme, files):
    acme.apply(rules=[{"name": "reads", "tools": ["read_file"], "level": "review", "editable": True}])

    def review(asked):
        desk.edit(asked, {"path": "../own/sub/a.txt"})
        desk.approve(asked)

    with Client(desk.url, desk.runner_token, on_wait=review).run("job"), pytest.raises(OutcomeError, match="leads out"):
        files.read_file("sub/a.txt")


def test_the_tools_need_a_folder_and_a_run(files, root):
    for attempt in (lambda: Files(""), lambda: Files(root / "gone"), lambda: files.delete_file("sub/a.txt")):
        with pytest.raises(ConfigurationError):
            attempt()
    assert tree(root) == {"sub/a.txt": b"text\n"}
