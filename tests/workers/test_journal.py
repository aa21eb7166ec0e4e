from benchmarks.messages import JOURNAL_BYTES
from workers.job_log import JobLog


def test_a_password_that_arrives_in_pieces_never_shows():
    journal = JobLog()
    for byte in "拉取 https://me:secret@git.example/x\n".encode():
        journal.copy_output(bytes([byte]))
        assert "me:" not in journal.text
    assert journal.text == "拉取 https://git.example/x\n"


def test_output_becomes_plain_lines():
    journal = JobLog()
    journal.copy_output(b"10%\r50%\r")
    journal.copy_output(b"100%\r\n\x1b[31mred\x1b[0m\0\xff\nno newline")
    journal.note("done")
    *output, note = journal.text.splitlines()
    assert output == ["100%", "red\ufffd", "no newline"]
    assert note.endswith(" UTC  done")


def test_only_the_last_whole_lines_are_kept():
    journal = JobLog()
    journal.copy_output(
        "".join(f"第 {n} 行\n" for n in range(9000)).encode() + b"x" * 10**5 + b"\n"
    )
    assert JOURNAL_BYTES - 20 < len(journal.text.encode()) <= JOURNAL_BYTES
    assert journal.text.startswith("第 ")
    assert "第 8999 行\nxxx" in journal.text
