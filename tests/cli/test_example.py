import pytest

from tests.support.commands import run_command


def test_example_recovers_the_simulated_parameters():
    status, stdout, _ = run_command("example")
    values = {words[0]: words[1] for words in map(str.split, stdout.splitlines()) if len(words) > 1}
    expected = {"R0": 0.012, "R1": 0.02, "tau": 15, "alpha": 0.65}
    assert status == 0
    assert "simulated" in stdout
    assert {name: float(values[name]) for name in expected} == pytest.approx(expected, rel=0.05)
