/** Each party looks for a match among this many others that are nearest in skill, for each player that a match needs. */
const CANDIDATES_PER_SEAT = 4;
/** How many ways to fit those into teams it tries, for each such player. */
const TRIES_PER_SEAT = 16;

/** Players who must be on one team. */
export interface Party {
  readonly size: number;
  /** The mean of its players'. */
  readonly skill: number;
  /** How far another party's skill may be from its own. */
  readonly window: number;
}

export interface MatchShape {
  readonly teams: number;
  readonly teamSize: number;
}

/**
 * Puts parties into full matches, each a list of teams. `waiting` has those who have waited longest first, and they get
 * the first choice. In a match, every party is within every other's window. The work is bounded for each party.
 */
export function findMatches<One extends Party>(waiting: readonly One[], shape: MatchShape, most: number): One[][][] {
  const bySkill = waiting.toSorted((a, b) => a.skill - b.skill), matched = new Set<One>(), matches: One[][][] = [];
  const places = new Map(bySkill.map((party, index) => [party, index]));
  for (const first of waiting) {
    if (matches.length === most) break;
    if (matched.has(first)) continue;
    const candidates = nearest(
      bySkill,
      places.get(first)!,
      matched,
      CANDIDATES_PER_SEAT * shape.teams * shape.teamSize,
    );
    const teams = fillTeams(first, candidates, shape);
    if (teams === undefined) continue;
    for (const party of teams.flat()) matched.add(party);
    matches.push(balance(teams));
  }
  return matches;
}

function suit(a: Party, b: Party): boolean {
  return Math.abs(a.skill - b.skill) <= Math.min(a.window, b.window);
}

/** Up to `count` of each size that suit the party at `index`, nearest first. A crowd of threes must not hide a single. */
function nearest<One extends Party>(bySkill: readonly One[], index: number, taken: Set<One>, count: number): One[] {
  const party = bySkill[index], found: One[] = [], countsBySize: number[] = [];
  const distance = (at: number): number => Math.abs((bySkill[at]?.skill ?? Infinity) - party.skill);
  for (let below = index - 1, above = index + 1, left = count * CANDIDATES_PER_SEAT; left > 0;) {
    const other = bySkill[distance(below) <= distance(above) && below >= 0 ? below-- : above++];
    if (other === undefined || Math.abs(other.skill - party.skill) > party.window) break;
    if (taken.has(other)) continue;
    left--;
    const seen = countsBySize[other.size] ?? 0;
    if (seen * other.size >= count || !suit(party, other)) continue;
    countsBySize[other.size] = seen + 1;
    found.push(other);
  }
  return found;
}

/** Fills one team after another, and takes a choice back when it leads nowhere. */
function fillTeams<One extends Party>(first: One, candidates: One[], shape: MatchShape): One[][] | undefined {
  const { teamSize } = shape, seats = shape.teams * teamSize;
  if (candidates.reduce((sum, { size }) => sum + size, first.size) < seats) return undefined;
  const chosen = [first];
  let triesLeft = TRIES_PER_SEAT * seats;
  const fill = (filled: number): boolean => {
    if (filled === seats) return true;
    // If one party of a size led nowhere, the next will do no better, unless that was for its skill.
    const triedSizes = new Map<number, number>();
    for (const party of candidates) {
      const tried = triedSizes.get(party.size) ?? 0;
      if (party.size > teamSize - filled % teamSize || tried === 2) continue;
      if (!chosen.every((other) => other !== party && suit(party, other))) continue;
      if (triesLeft-- <= 0) return false;
      triedSizes.set(party.size, tried + 1);
      chosen.push(party);
      if (fill(filled + party.size)) return true;
      chosen.pop();
    }
    return false;
  };
  if (!fill(first.size)) return undefined;
  let filled = 0;
  return [...Map.groupBy(chosen, ({ size }) => Math.floor(((filled += size) - size) / teamSize)).values()];
}

/** Swaps parties of one size between teams, wherever that brings the two teams' skills closer. */
function balance<One extends Party>(teams: One[][]): One[][] {
  const weight = ({ skill, size }: Party): number => skill * size;
  const totals = teams.map((team) => team.reduce((sum, party) => sum + weight(party), 0));
  const seats = teams.flatMap((team, t) => team.map((_, i) => [t, i]));
  for (const [a, i] of seats) {
    for (const [b, j] of seats) {
      const gain = weight(teams[b][j]) - weight(teams[a][i]), gap = totals[a] - totals[b];
      if (a === b || teams[a][i].size !== teams[b][j].size || Math.abs(gap + 2 * gain) >= Math.abs(gap)) continue;
      [teams[a][i], teams[b][j]] = [teams[b][j], teams[a][i]];
      [totals[a], totals[b]] = [totals[a] + gain, totals[b] - gain];
    }
  }
  return teams;
}
