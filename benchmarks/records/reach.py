"""What a change touches, and what a case was seen to run."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

_Name = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]


class ChangedFile(BaseModel):
    """A ChangedFile is one source file of a change, with what would show that it ran."""

    path: str
    language: Literal["python", "native", "other"]
    # Python. By function: its changed statements, as first and last lines from its own first.
    functions: dict[str, list[tuple[int, int]]] = {}
    is_read: bool = True  # or it was too large or not valid, and its functions are unknown
    changes_more: bool = False  # it changes code outside functions, or removes a function
    # Native code.
    operators: list[str] = []  # patterns of the keys of those that it implements
    is_guess: bool = False  # the operator is only the file's name
    device: str = ""  # the only one that it serves


class Trace(BaseModel):
    """A Trace is the Python code that ran in a case's set-up and first steps."""

    functions: dict[_Name, dict[_Name, list[int]]] = {}  # by file and name: lines, from its first
    imported: dict[_Name, bool] = {}  # for each changed file that is in the build
