// Names come from other players, so they are only ever set as text.

export function element<Kind extends HTMLElement = HTMLInputElement>(selector: string): Kind {
  return document.querySelector(selector)!;
}

export function create(tag: string, className: string, ...children: (string | Node)[]): HTMLElement {
  const created = Object.assign(document.createElement(tag), { className });
  created.append(...children);
  return created;
}

/** To write the same text again would have a screen reader say it again. */
export function setText(selector: string, text: string): void {
  if (element(selector).textContent !== text) element(selector).textContent = text;
}
