"""Keeps a spreadsheet from running a cell's text as a formula, in a way that can be undone."""

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def spreadsheet_safe(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def cell_text(cell: str) -> str:
    """Undoes `spreadsheet_safe`. Any other cell only loses the spaces around it."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell.strip()


def _needs_guard(text: str) -> bool:
    return text.startswith((*_FORMULA_STARTS, "'")) or text != text.strip()
