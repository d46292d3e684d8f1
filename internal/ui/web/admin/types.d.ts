// The JSON of the admin API, which /openapi.json describes.

interface Visit {
  actor?: { name: string; role: "admin" | "viewer" };
  sso: boolean;
}

interface KillSwitch {
  scope: string;
  name?: string;
}

interface Device {
  id: string;
  name: string;
  label: string;
  token_id: string;
  keys: string[];
  owner: string;
  copy_of?: string;
  platform: string;
  version: string;
  state: "online" | "silent" | "revoked" | "replaced" | "ended";
  revoked?: string;
  revoked_by?: string;
  revoked_reason?: string;
  replaced?: string;
  replaced_by?: string;
  ended?: string;
  enrolled: string;
  last_seen?: string;
  rewound?: string;
  policy_serial: number;
  policy_error?: string;
  unenforced?: string[];
  set_aside?: number;
}

interface Fleet {
  counts: Record<"all" | "online" | "silent" | "revoked" | "replaced" | "ended" | "behind" | "bypassing", number>;
  devices: (Device & { leases: number; bypasses: number })[];
  policy_serial: number;
  killed: KillSwitch[];
}

interface FleetSpend {
  by: string;
  since?: string;
  until: string;
  rows: UsageRow[];
  total: Totals;
  groups: number;
  labels: Record<string, string>;
  days: UsageRow[];
  series: { name: string; days: UsageRow[] }[];
}

/** A budget or a rate limit. Fields that no form shows pass through an edit. */
interface WrittenLimit {
  type?: string;
  max_limit?: number;
  reset_duration?: string;
  calendar_aligned?: boolean;
  time_zone?: string;
  algorithm?: string;
  burst?: number;
  mode?: string;
}

interface WrittenEntry {
  name: string;
  team?: string;
  customer?: string;
  per?: string;
  active?: boolean;
  kill_switch?: boolean;
  mode?: string;
  providers?: unknown[];
  expires_at?: string;
  budgets?: WrittenLimit[];
  rate_limits?: WrittenLimit[];
}

type Tier = "customer" | "team" | "key";

interface LimitState {
  owner: Owner;
  allowance: string;
  type: string;
  max: number;
  burst?: number;
  monitor?: boolean;
  used: number;
  leased: number;
  resets?: string;
}

interface LeaseHolding {
  limit: string;
  type: string;
  kind: string;
  settled: number;
  outstanding: number;
  coming: number;
  device: string;
  label?: string;
  name: string;
  heard: string;
}

interface PolicyEntry {
  tier: Tier;
  name: string;
  written: WrittenEntry;
  limits: LimitState[];
  mirrored?: boolean;
}

interface Hierarchy {
  serial: number;
  killed: KillSwitch[];
  entries: PolicyEntry[];
  starter?: string;
  written_kill_switch: boolean;
}

type Proposal = { base?: number; merge?: boolean } & ({ source: string } | { tier: Tier; name?: string; entry: WrittenEntry | null });

interface PolicyChange {
  place: string;
  before?: string;
  after?: string;
}

interface Effect {
  changes?: PolicyChange[];
  omitted?: number;
  limits?: { owner: string; before?: string; after?: string }[];
  warnings?: string[];
  devices: number;
}

interface Preview extends Effect {
  problems?: { line?: number; place?: string; message: string }[];
  source: string;
  base: number;
  diff?: string;
}

interface Revision {
  serial: number;
  issued?: string;
  actor: string;
  change: string;
  effect?: Effect;
}

interface EnrolmentToken {
  id: string;
  keys: string[];
  owner?: string;
  uses: number;
  used: number;
  expires: string;
  state: string;
  token?: string;
}

interface Bypass {
  kind?: string;
  device: string;
  device_label: string;
  owner: string;
  app: string;
  path?: string;
  host: string;
  probable?: boolean;
  count: number;
  last_seen: string;
}

interface AdminReplies {
  fleet: Fleet;
  "approvals/count": { waiting: number };
  recovery: { noticed?: string; lost?: string; awaited: string[]; missing: number };
  spend: FleetSpend;
  usage: Pick<FleetSpend, "rows">;
  prices: { prices: { advice?: string; fix?: string }[] };
  limits: Hierarchy;
  policy: Revision & { source: string; diff?: string; file_problem?: string };
  "policy/history": Revision[];
  tokens: EnrolmentToken[];
  audit: { id: number; time: string; actor: string; action: string; subject: string; detail?: string }[];
  "leases/holdings": LeaseHolding[];
  "leases/shortages": { limit: string; type: string; subject?: string; held: number; devices: number; largest: LeaseHolding[] }[];
  bypasses: Bypass[];
}
