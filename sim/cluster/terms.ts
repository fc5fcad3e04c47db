import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { JoinTerms, PlainValues } from "../../proto/search.ts";
import { codeOfWorld } from "../../proto/world_code.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";

/** A search's terms, once they are known to fit the kind of world. */
export interface CheckedTerms {
  readonly create: JoinTerms["create"];
  /** For the world, if it has to be made. */
  readonly setup: WorldSetup;
  readonly joinParams: PlainValues;
}

/** With no terms, a world is made if it is absent, and all params are their defaults. */
export function checkTerms(rule: WorldRule, world: string, terms: JoinTerms | undefined): CheckedTerms | Closure {
  const { schema, pattern, isDeclared, onDemand } = rule;
  const { create = "ifAbsent", params, joinParams, where } = terms ?? {};
  // However it is asked for, a code that was mistyped must not become a new world.
  const isCode = isDeclared && codeOfWorld(pattern, world) !== undefined;
  try {
    const checked = params && onDemand ? schema.params.check(params) : schema.params.defaults;
    if (where) schema.checkFilter(where);
    if (where && create !== "never") schema.checkNewWorld({ params, where });
    return {
      create: !onDemand ? "ifAbsent" : isCode && create !== "only" ? "never" : create,
      setup: {
        params: checked,
        ...create === "only" && { isPrivate: terms!.private === true },
      },
      joinParams: joinParams ? schema.joinParams.check(joinParams) : schema.joinParams.defaults,
    };
  } catch (error) {
    return { code: CloseCode.BadParams, reason: (error as Error).message };
  }
}

export function notFound({ pattern }: WorldRule, world: string): Closure {
  const code = codeOfWorld(pattern, world);
  return { code: CloseCode.NotFound, reason: code ? `no world has the code ${code}` : `there is no world ${world}` };
}
