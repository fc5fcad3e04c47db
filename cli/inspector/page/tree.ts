import { setText } from "./tables.ts";

/** Shows an object's fields as nested lists. What is there is kept, so that a branch stays open or closed. */
export function showTree(parent: Element, fields: object): void {
  const entries = Object.entries(fields);
  while (parent.children.length > entries.length) parent.lastElementChild!.remove();
  entries.forEach(([key, value], index) => {
    const isBranch = typeof value === "object" && value !== null && Object.keys(value).length > 0;
    let node = parent.children[index] as HTMLElement | undefined;
    if (node?.dataset.key !== key || node instanceof HTMLDetailsElement !== isBranch) {
      const made = makeNode(key, isBranch);
      if (node) node.replaceWith(made);
      else parent.append(made);
      node = made;
    }
    if (isBranch) showTree(node.lastElementChild!, value);
    else setText(node.lastElementChild!, describe(value));
  });
}

function makeNode(key: string, isBranch: boolean): HTMLElement {
  const tags = isBranch ? ["details", "summary", "div"] : ["p", "span", "code"];
  const [node, label, content] = tags.map((tag) => document.createElement(tag));
  node.dataset.key = label.textContent = key;
  node.toggleAttribute("open", isBranch);
  node.append(label, content);
  return node;
}

function describe(value: unknown): string {
  return JSON.stringify(typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(7)) : value);
}
