// Gives each cell its column's heading, which a phone shows when it stacks the rows.
export function labelCells(root) {
  for (const table of root.querySelectorAll("table:has(thead)")) {
    const headings = [...table.tHead.rows[0].cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
    for (const row of table.querySelectorAll("tbody tr")) {
      // Counted from the right, since a row's first cell may span several rows.
      let column = headings.length;
      for (const cell of [...row.cells].reverse()) {
        column -= cell.colSpan;
        const hasText = cell.textContent.trim() && cell.colSpan === 1 && !cell.querySelector("svg");
        if (cell.tagName === "TD" && hasText && headings[column]) cell.dataset.label = headings[column];
      }
    }
  }
}
