import pytest

from benchmarks.records.evidence import Side

TWO_CASES = "cases = [{n = 1}, {n = 2}]"


def failing_first_case(statement):
    return f"""
        def work(case):
            time.sleep(0.002)
            if case["n"] == 1:
                print("last words")
                {statement}
    """


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("raise ValueError('bad shape')", "crash", "head raised ValueError: bad shape"),
        ("os.kill(os.getpid(), 11)", "crash", "head was killed by SIGSEGV"),
        ("raise OSError(os.fsdecode(b'a\\xff'))", "crash", "head raised OSError: a?"),
        ("os._exit(0)", "crash", "head exited with status 0"),
        ("time.sleep(600)", "hang", "head gave no answer in 4 s"),
        ("raise MemoryError", "memory", "head raised MemoryError"),
        ("os.kill(os.getpid(), 9)", "memory", "head was killed by SIGKILL"),
        ("return float('nan')", "loss", "head computed a bad result: the loss is nan"),
    ],
)
def test_a_failure_breaks_its_case_and_no_other(measure, statement, kind, message):
    timeout = 4 if kind == "hang" else 60
    measured = measure(failing_first_case(statement), suite=TWO_CASES, timeout_seconds=timeout)
    (failure,) = measured.evidence[0].failures
    assert measured.verdicts == ["broken", "inconclusive"]
    assert (failure.side, failure.kind) == (Side.HEAD, kind)
    assert measured.outcomes[0].reason.startswith(message)
    assert "last words" in failure.log
    assert kind != "hang" or "in work" in failure.log
    assert measured.evidence[1].launches


def test_a_failed_import_breaks_every_case_after_one_more_try(measure, tmp_path):
    tries = tmp_path / "tries"
    measured = measure(f"open('{tries}', 'a').write('x')\nimport missing_module", suite=TWO_CASES)
    assert measured.verdicts == ["broken", "broken"]
    assert tries.read_text() == "xx"


def test_a_dead_rank_is_named_while_its_peer_waits(measure):
    code = 'def work(case): os._exit(7) if os.environ["RANK"] == "1" else time.sleep(600)'
    outcome = measure(code, suite="world_size = 2").outcomes[0]
    assert outcome.reason == "head (rank 1) exited with status 7"


def test_one_crash_is_forgiven_and_reported(measure, tmp_path):
    code = f"""
        def setup(case):
            if not os.path.exists("{tmp_path}/crashed"):
                open("{tmp_path}/crashed", "w")
                os._exit(1)
    """
    outcome = measure(code).outcomes[0]
    assert outcome.verdict == "inconclusive"
    assert outcome.notes == ["head exited with status 1, but passed when tried alone"]


def test_a_crash_that_comes_back_is_not_forgiven(measure, tmp_path):
    every_other_start = f"""
        def setup(case):
            with open("{tmp_path}/starts", "a") as file: file.write("x")
            if os.path.getsize("{tmp_path}/starts") % 2: os._exit(1)
    """
    assert measure(every_other_start).verdicts == ["broken"]


def test_a_late_crash_is_found_again_alone(measure):
    code = """
        steps = iter(range(20))
        def work(case): time.sleep(0.001); next(steps)
    """
    (failure,) = measure(code).evidence[0].failures
    assert not failure.recovered


def test_sides_that_do_not_fit_together_take_turns_by_launch(measure, tmp_path):
    needs_all_memory = f"""
        import fcntl
        def setup(case):
            global lock
            lock = open("{tmp_path}/memory", "w")
            try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError: raise RuntimeError("CUDA out of memory")
    """
    measured = measure(needs_all_memory, needs_all_memory)
    (launch,) = measured.evidence[0].launches
    assert launch.paired
    assert not launch.interleaved
    assert "took turns by launch" in measured.outcomes[0].notes[-1]


def test_a_broken_base_is_blamed_and_head_still_measured(measure):
    outcome = measure(base="raise ImportError('old')").outcomes[0]
    assert (outcome.verdict, outcome.at_fault) == ("broken", Side.BASE)
    assert Side.HEAD in outcome.totals


def test_what_fails_on_both_sides_is_not_heads_fault(measure):
    code = "def work(case): raise ValueError"
    assert measure(code, code).outcomes[0].at_fault is Side.BASE


def test_a_broken_reference_leaves_the_verdict_alone(measure):
    slow = "def work(case): time.sleep(0.008)"
    outcome = measure(slow, reference="raise OSError('gone')", budget_seconds=120).outcomes[0]
    assert (outcome.verdict, outcome.broken_sides) == ("slower", [Side.REFERENCE])


def test_a_side_that_imported_another_build_is_refused(measure):
    failure = measure("__file__ = '/usr/lib/torch/__init__.py'").evidence[0].failures[0]
    assert failure.kind == "wrong build"
    assert "/usr/lib/torch" in failure.message


@pytest.mark.parametrize("factor", [0.01, 100])
def test_a_false_clock_is_refused(measure, factor):
    code = f"""
        true_clock = time.perf_counter
        time.perf_counter = lambda: true_clock() * {factor}
        def work(case): time.sleep(0.03)
    """
    assert measure(code).evidence[0].failures[0].kind == "clock"
