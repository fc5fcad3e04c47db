/**
 * `sightline/page`: connecting from a web page, with a status notice, and the same player after a reload.
 * @module
 */

export { connectPage, type PageOptions } from "./connect_page.ts";
