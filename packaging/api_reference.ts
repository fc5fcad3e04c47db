// Writes docs/api.md from the doc comments of all that the package exports.

import { writeFileSync } from "node:fs";
import ts from "typescript";
import { type PublicExport, publicExports } from "./public_api.ts";

/** A constant that is made in more lines than this is shown by its type alone. */
const MOST_VALUE_LINES = 30;

export function apiReference(all: readonly PublicExport[]): string {
  const byEntry = [...Map.groupBy(all, ({ entry }) => entry)];
  const sections = byEntry.flatMap(([entry, exports]) => [
    `## ${entry}`,
    ...exports.toSorted((a, b) => a.name.localeCompare(b.name, "en")).flatMap(describe),
  ]);
  return [
    "# API reference",
    "This lists all that each entry point exports, with its doc comment. `deno task api` writes it from the source.",
    byEntry.map(([entry]) => `- [${entry}](#${entry.replace("/", "")})`).join("\n"),
    ...sections,
  ].join("\n\n").replaceAll("\r\n", "\n").replace(/^```ts$/gm, "```typescript") + "\n";
}

function describe({ name, doc, declarations }: PublicExport): string[] {
  const overloads = declarations.filter((node) => ts.isFunctionDeclaration(node) && node.body === undefined);
  const code = (overloads.length > 0 ? overloads : declarations).map((node) =>
    signatureOf(node).replace(/^export /, "")
  );
  // Four, since a member's comment may have an example between three.
  return [`### ${name}`, doc, `\`\`\`\`typescript\n${code.join("\n")}\n\`\`\`\``];
}

function signatureOf(node: ts.Node): string {
  if (ts.isVariableDeclaration(node)) {
    const isShort = node.getText().split("\n").length <= MOST_VALUE_LINES;
    const isShown = node.type === undefined ||
      (isShort && /^(managed)?[cC]omponent\(/.test(node.initializer?.getText() ?? ""));
    return `const ${isShown ? node.getText() : upTo(node, node.initializer).replace(/\s*=$/, "")};`;
  }
  if (ts.isClassDeclaration(node)) {
    const members = node.members.filter(isPublic).map((member) => {
      const comments = ts.getJSDocCommentsAndTags(member).filter(ts.isJSDoc).map((comment) =>
        `  ${comment.getText()}\n`
      );
      return `${comments.join("")}  ${signatureOf(member)}\n`;
    });
    return `${node.getSourceFile().text.slice(node.getStart(), node.members.pos)}\n${members.join("")}}`;
  }
  if (ts.isPropertyDeclaration(node) && node.type && node.initializer) {
    return `${upTo(node, node.initializer).replace(/\s*=$/, "")};`;
  }
  return ts.isFunctionLike(node) && "body" in node && node.body ? `${upTo(node, node.body)};` : node.getText();
}

function upTo(node: ts.Node, part: ts.Node | undefined): string {
  return node.getSourceFile().text.slice(node.getStart(), part?.getStart() ?? node.end).trimEnd();
}

function isPublic(member: ts.ClassElement): boolean {
  const isHidden = ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier;
  return !isHidden && !(member.name && ts.isPrivateIdentifier(member.name));
}

if (import.meta.main) writeFileSync(new URL("../docs/api.md", import.meta.url), apiReference(publicExports()));
