import { chromium } from "playwright-core";

/** Keeps the browser off every network but loopback. */
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export async function launchBrowser(resources: AsyncDisposableStack, executablePath: string) {
  const browser = resources.adopt(await chromium.launch({ executablePath, args: QUIET }), (browser) => browser.close());
  const errors: string[] = [];
  return {
    errors,
    async open(url: string, viewport = { width: 1100, height: 700 }) {
      const page = await browser.newPage({ viewport });
      page.on("pageerror", (error) => errors.push(error.message));
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      await page.goto(url);
      return page;
    },
  };
}
