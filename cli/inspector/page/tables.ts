export interface Row {
  readonly cells: readonly (string | number)[];
  readonly style?: string;
  readonly choose?: () => void;
}

/** Rows are kept, so that a click, the focus or a selection of text outlives a refresh. */
export function fill(id: string, rows: readonly Row[]): void {
  const table = document.getElementById(id) as HTMLTableElement;
  while (table.rows.length > rows.length) table.deleteRow(-1);
  rows.forEach(({ cells, style = "", choose }, index) => {
    const row = table.rows[index] ?? table.insertRow();
    row.className = `${style} ${choose ? "choice" : ""}`;
    row.onclick = choose ?? null;
    row.onkeydown = choose ? (event) => onKey(event, row) : null;
    // One stop for Tab in each table. The arrows move within it.
    if (choose) row.tabIndex = index === rows.findIndex((one) => one.choose) ? 0 : -1;
    else row.removeAttribute("tabindex");
    while (row.cells.length > cells.length) row.deleteCell(-1);
    cells.forEach((text, column) => setText(row.cells[column] ?? row.insertCell(), `${text}`));
  });
}

export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

function onKey(event: KeyboardEvent, row: HTMLElement): void {
  const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
  if (event.key === "Enter" || event.key === " ") row.click();
  else if (next instanceof HTMLElement) next.focus();
  else return;
  event.preventDefault();
}
