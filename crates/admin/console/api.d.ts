// What the console reads of the JSON API. `/api/v1/openapi.json` has the whole of it.

type Maybe<T> = T | null;
/** What can stand in an element. A string is always text. */
type Child = Node | string | number | false | null | undefined | Child[];
type Fields = Record<string, string | number | boolean | null | undefined>;
/** Builds what stands under an address. The signal fires when the user leaves. */
type View = (query: Record<string, string>, signal: AbortSignal) => Promise<Child>;

declare namespace Api {
  type Page<T> = { items: T[]; total: Maybe<number>; next: Maybe<number> };
  type Session = { user: string; rights: string[]; csrf: Maybe<string>; authentication: boolean };
  type SignInMethods = { oidc: Maybe<string>; ldap: boolean };
  type Token = { name: string; grants: string[]; created_ms: number; expires_ms: number; token?: string };
  type User = { name: string; roles: string[]; grants: string[]; provider: Maybe<string>; password?: string };
  type Role = { name: string; grants: string[] };
  type AuditEntry = { time_ms: number; user: string; address: Maybe<string>; action: string; detail: string };
  type ClusterNode = { address: string; version: string; started_ms: number; ready: boolean; revision: number };

  type State = "served" | "loaded" | "applied" | "rejected" | "behind";
  type InstanceKey = { application: string; id: string; protocol: string };
  type Instance = InstanceKey & {
    address: string;
    labels: Record<string, string>;
    profiles: Maybe<string>;
    state: State;
    caught_up: boolean;
    presence: "live" | "idle" | "unknown" | "gone";
    version: Maybe<string>;
    wanted: Maybe<string>;
    evidence_seconds_ago: number;
    behind_seconds: Maybe<number>;
    torn: boolean;
    notified: number;
    stuck: boolean;
    acked_seconds_ago: Maybe<number>;
    health: Maybe<boolean>;
    reason: Maybe<string>;
    shadowed: { key: string; by: string }[];
    restart_needed: boolean;
  };
  type Summary = { total: number; caught_up: number; waiting: number; stuck: number; states: Record<State, number> };
  type Instances = { summary: Summary; instances: Instance[]; next: Maybe<string> };
  type Readers = { total: number; caught_up: number; instances: Instance[] };
  type Share = { version: Maybe<string>; state: State; caught_up: boolean; count: number };
  type Spread = {
    application: string;
    total: number;
    caught_up: number;
    stuck: number;
    unhealthy: number;
    shares: Share[];
  };

  type Held = {
    source: string;
    application: string;
    label: string;
    served: string;
    rejected: string;
    problem: string;
    since_ms: number;
  };
  type Source = { name: string; failure: Maybe<string>; failing_since_ms: Maybe<number> };
  type Status = {
    sources: Source[];
    held: Held[];
    mounts: string[];
    bus: Maybe<string>;
    rollouts: Rollout[];
    fleet: Instances;
  };
  type Candidate = {
    key: string;
    value: Maybe<string>;
    file: Maybe<string>;
    line: Maybe<number>;
    version: Maybe<string>;
  };
  type Explained = { winner: Maybe<Candidate>; losers: Candidate[] };
  type Explain = { version: Maybe<string>; keys: Explained[]; held: Maybe<Held>; stale: boolean };
  type Listed = { application: string; profiles: string[] };
  type Versions = { served: string; versions: string[] };
  type Hit = {
    key: Maybe<string>;
    line: Maybe<number>;
    file: string;
    application: Maybe<string>;
    profile: Maybe<string>;
    stored: boolean;
  };

  type Unit = { kind: "application"; name: string; label: string } | { kind: "config"; key: string };
  type Action = "start" | "step" | "promote" | "rollback" | "withdraw" | "pause" | "resume";
  type Rollout = {
    unit: Unit;
    stable: string;
    offered: string;
    blocked: Maybe<{ version: string; reason: string }>;
    run: Maybe<{ candidate: string; step: number; cohort: InstanceKey[]; paused: boolean }>;
    policy: Maybe<{ steps: string[] }>;
    decisions: { time_ms: number; action: Action; version: string; reason: string; user: string }[];
    waiting: Maybe<string>;
  };

  type Gray = { beta: string; tag?: undefined } | { tag: string; beta?: undefined };
  type Version = {
    content?: string;
    data_key?: string;
    size: number;
    type: string;
    modified_ms: number;
    author: Maybe<string>;
    gray: Maybe<Gray>;
    flaw: Maybe<string>;
  };
  type Name = { namespace: string; group: string; data_id: string };
  type Config = Name & {
    revision: number;
    writable: boolean;
    problem: Maybe<string>;
    formal: Maybe<Version>;
    grays: Version[];
  };
  type Event = {
    revision: number;
    time_ms: number;
    author: Maybe<string>;
    operation: "create" | "update" | "delete";
    before: Maybe<Version>;
    after: Maybe<Version>;
  };
  type Verdict = { problem: Maybe<string>; line: Maybe<number> };
  type Mount = { source: string; version: Maybe<string>; failure: Maybe<string>; held: string[] };
  type Namespace = {
    id: string;
    name: string;
    description: string;
    count: number;
    declared: boolean;
    mount: Maybe<Mount>;
  };
  type Remark = { name: string; reason: string };
  type ImportReport = {
    applied: boolean;
    created: number;
    overwritten: number;
    unchanged: number;
    conflicts: string[];
    flawed: Remark[];
    refused: Remark[];
  };

  type Service = {
    namespace: string;
    group: string;
    name: string;
    instances: number;
    healthy: number;
    disabled: number;
    subscribers: number;
    protected: boolean;
  };
  type ServiceInstance = {
    address: string;
    cluster: string;
    weight: number;
    healthy: boolean;
    enabled: boolean;
    metadata: Record<string, string>;
    override: Maybe<object>;
    runs: Maybe<{ application: string; version: Maybe<string> }>;
  };
}
