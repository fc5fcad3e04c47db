export { game } from "../../support/plains.ts";

export const HERD_PER_REGION = 50;
