"""Any allocation or file call may fail, and a signal may come at any of them."""

import signal

import pytest

from scenarios import PLANS, Scenario, customers
from shim import count_calls, fault_points, run_with_fault
from support import FAILED

KINDS = ["alloc", "write", "sync", "name", "open"]
FORMS = [pytest.param(6, id="sampled"), pytest.param(None, id="all", marks=pytest.mark.long)]


def disturb(scenario, kind, most, **settings):
    """Yields a description and the result of a run with a fault at each point."""
    count = count_calls(scenario.rabbet, scenario.command, kind)
    assert count > 0
    print(f"{count} points")
    for at in fault_points(count, most):
        scenario.reset()
        result = run_with_fault(scenario.rabbet, scenario.command, kind, at=at, **settings)
        yield f"{kind} {at} of {count}, status {result.status}, {result.err!r}", result


@pytest.mark.parametrize("most", FORMS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", PLANS)
def test_a_failed_call_leaves_the_old_state_or_the_new(rabbet, name, kind, most):
    scenario = Scenario.prepare(rabbet, name)
    for what, result in disturb(scenario, kind, most):
        assert result.status in (0, FAILED), what
        assert result.status == 0 or result.err, what
        in_doubt = "a power cut could undo" in result.err
        scenario.verify(what, succeeded=result.status == 0, may_have_committed=in_doubt)


def test_a_folder_that_cannot_be_listed_is_not_called_foreign(rabbet):
    """The folder is listed within a first load's first allocations."""
    scenario = Scenario.prepare(rabbet, "first merge")
    messages = []
    for at in range(20, 60):
        scenario.reset()
        result = run_with_fault(rabbet, scenario.command, "alloc", at=at)
        assert result.status in (0, FAILED), result.err
        messages.append(result.err)
    assert any("cannot list" in message for message in messages)


def test_a_failed_sync_in_the_background_is_not_forgotten(rabbet):
    rabbet.write("large.csv", customers(0, rows=200_000))
    command = ["merge", "dw/t", "large.csv", "--key=id", "--keep=latest"]
    (rabbet.folder / "dw").mkdir()
    result = run_with_fault(rabbet, command, "sync", at=1)
    assert result.status == FAILED
    assert "cannot sync dw/t/" in result.err


def test_the_last_allocations_do_not_spoil_a_commit(rabbet):
    """They are the threads' own, as they end."""
    scenario = Scenario.prepare(rabbet, "first merge")
    count = count_calls(rabbet, scenario.command, "alloc")
    for at in range(count - 40, count + 3):
        scenario.reset()
        result = run_with_fault(rabbet, scenario.command, "alloc", at=at)
        assert result.status in (0, FAILED), result.err
        assert (scenario.state() == scenario.new) == (result.status == 0), result.err


@pytest.mark.parametrize("most", FORMS)
@pytest.mark.parametrize("name", ["first merge", "merge", "job"])
def test_a_full_disk_is_named_and_changes_nothing(rabbet, name, most):
    scenario = Scenario.prepare(rabbet, name)
    for what, result in disturb(scenario, "write", most, lasting=1):
        assert result.status in (0, FAILED), what
        assert result.status == 0 or "No space left" in result.err or "full" in result.err, what
        scenario.verify(what, succeeded=result.status == 0, may_have_committed=False)


@pytest.mark.parametrize("most", FORMS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
@pytest.mark.parametrize("name", ["merge", "job"])
def test_an_interrupted_run_has_status_0_exactly_if_it_committed(rabbet, name, number, most):
    scenario = Scenario.prepare(rabbet, name)
    statuses = set()
    for what, result in disturb(scenario, "change", most, signal=int(number)):
        statuses.add(result.status)
        scenario.verify(what, succeeded=result.status == 0, may_have_committed=False)
    assert statuses <= {0, -number}
    assert most or statuses == {0, -number}


@pytest.mark.parametrize("most", FORMS)
@pytest.mark.parametrize("name", PLANS)
def test_a_kill_before_any_change_to_a_file(rabbet, name, most):
    scenario = Scenario.prepare(rabbet, name)
    for what, result in disturb(scenario, "change", most, signal=int(signal.SIGKILL)):
        assert result.status in (0, -signal.SIGKILL), what
        scenario.verify(what, succeeded=result.status == 0, may_have_committed=True)


@pytest.mark.parametrize("most", FORMS)
@pytest.mark.parametrize("kind", ["alloc", "write", "name", "open"])
@pytest.mark.parametrize("output", ["out.csv", "out.arrow"])
def test_an_output_file_appears_whole_or_not_at_all(rabbet, output, kind, most):
    rabbet.write("old.csv", customers(0))
    rabbet.write("new.csv", customers(1))
    command = ["join", "old.csv", "new.csv", "--on", "id", "-o", f"out/{output}"]
    path = rabbet.write(f"out/{output}", "earlier")
    count = count_calls(rabbet, command, kind)
    print(f"{count} points")
    whole = path.read_bytes()
    for at in fault_points(count, most):
        path.write_bytes(b"earlier")
        result = run_with_fault(rabbet, command, kind, at=at)
        what = f"{kind} {at} of {count}, status {result.status}, {result.err!r}"
        assert result.status in (0, FAILED), what
        assert path.read_bytes() == (whole if result.status == 0 else b"earlier"), what
        assert list(path.parent.iterdir()) == [path], what
