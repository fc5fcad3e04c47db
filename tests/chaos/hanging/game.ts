export { game } from "../../support/caves.ts";
