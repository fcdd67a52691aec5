from approvals import previews
from approvals.previews import chunked_search


def test_a_secret_is_masked_wherever_it_lies_among_the_steps_of_a_long_search(monkeypatch):
    monkeypatch.setattr(chunked_search, "_STEP", 16)
    secrets = f"redis-cli -a hunter22\ndb_password:{' ' * 1100}hunter33\n"
    shown = previews.mask_text(secrets)
    assert "hunter" not in shown
    for length in range(40):
        before, after = "." * length + "\n", "." * 2000
        assert previews.mask_text(before + secrets + after) == before + shown + after
