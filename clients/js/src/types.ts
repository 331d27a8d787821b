/** A score in an answer: exact decimal text, as a number would round a 64-bit one. */
export type Score = string;
export type ScoreInput = string | number | bigint;
export type Id = string | number | bigint;

export interface Result {
  player_id: Id;
  match_id: Id;
  score?: ScoreInput;
  subscore?: ScoreInput;
  leaderboard?: string;
  finished_at?: string | Date;
  timeless?: boolean;
  attributes?: Record<string, string | number | null>;
  metadata?: Record<string, unknown>;
  stats?: Record<string, ScoreInput>;
  /** In base64. */
  replay?: string;
  replay_url?: string;
}

export interface Move {
  period: string;
  rank: number | null;
  previous_rank: number | null;
  score: Score | null;
  improved: boolean;
  segment?: string;
}

export interface Outcome {
  status: "accepted" | "duplicate" | "held" | "conflict" | "rejected";
  detail?: string;
  flag?: string;
  late_for?: string[];
  left_out_of?: string[];
  standings?: Move[];
  segment_standings?: Move[];
}

export interface View {
  period?: string;
  segment?: string;
  friends_of?: Id;
  revision?: number;
  approximate?: boolean;
  seen_by?: Id;
  /** Rank teams: each `player_id` is then a team's name. */
  teams?: boolean;
}

export interface Entry {
  rank: number;
  player_id: string;
  score: Score;
  subscore?: Score;
  achieved_at: string;
  name?: string;
  metadata?: Record<string, unknown>;
}

export interface Page {
  leaderboard: string;
  period: string;
  state: "open" | "closed";
  total: number;
  entries: Entry[];
  next_cursor: string | null;
  starts_at?: string;
  ends_at?: string;
  revision?: number;
}

export interface Standing {
  leaderboard: string;
  period: string;
  total: number;
  player_id: string;
  rank: number | null;
  score: Score | null;
  achieved_at: string | null;
  top_percent: number | null;
  exact: boolean;
  around_me: Entry[];
  revision?: number;
  subscore?: Score;
  /** With `around`, unless they lead. */
  next_rank?: { rank: number; player_id: string; score: Score; score_gap: Score };
  tier?: string;
  next_tier?: { name: string; score: Score; score_gap: Score; rank_gap?: number };
  name?: string;
  metadata?: Record<string, unknown>;
}

export interface Ranks {
  total: number;
  ranks: (number | null)[];
  scores: (Score | null)[];
  exact: boolean;
}

export interface Place {
  leaderboard: string;
  period: string;
  total: number;
  rank: number | null;
  top_percent: number | null;
  entry: Entry | null;
  around: Entry[];
}

export interface Distribution {
  leaderboard: string;
  period: string;
  total: number;
  buckets: { low: Score; high: Score; count: number }[];
}

export interface PastResult {
  match_id: string;
  score: Score;
  finished_at: string;
  received_at: string;
  timeless: boolean;
  attributes?: Record<string, string>;
  metadata?: Record<string, unknown>;
  subscore?: Score;
  left_out_of?: string[];
  flag?: "overflow" | "held" | "void";
  stats?: Record<string, Score>;
  replay_url?: string;
}

export interface Period {
  leaderboard: string;
  period: string;
  kind: string;
  state: "open" | "closed";
  revision: number | null;
  starts_at: string | null;
  ends_at: string | null;
  closes_at?: string;
  issued_at?: string;
  total?: number;
}

export interface Winner {
  payout_id: string;
  tier: string;
  rank: number;
  player_id: string;
  score: Score;
}

export interface Placing {
  period: string;
  revision: number;
  total: number;
  rank: number;
  score: Score;
  tier?: string;
  payout_id?: string;
}

export interface Group {
  leaderboard: string;
  period: string;
  state: "open" | "closed";
  ends_at: string;
  player_id: string;
  division: string | null;
  group: number | null;
  rank: number | null;
  entries: (Entry & { zone?: "promotion" | "relegation" })[];
}

export interface Team {
  leaderboard: string;
  period: string;
  team: string;
  rank: number | null;
  score: Score | null;
  teams: number;
  size: number;
  members: { rank: number; player_id: string; score: Score; counts: boolean; share: number | null; name?: string }[];
}

export interface Entrant {
  leaderboard: string;
  period: string;
  player_id: string;
  has_entered: boolean;
  attempts: number;
  attempts_left: number | null;
  entrants: number;
  places_left: number | null;
}
