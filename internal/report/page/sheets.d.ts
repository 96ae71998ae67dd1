// What the Go code in the directory above sends. All sentences about a cluster are worded there.

interface Start {
  cluster: string;
  plan?: PlanSheet;
  failures?: Record<string, PlanSheet>;
}

interface Status {
  tag: string;
  version: number;
  live: boolean;
  polled: boolean;
  lost?: string;
  since?: string;
}

interface Reply<Answer> {
  progress?: string;
  error?: string;
  answer: Answer;
  version: number;
  asOf: string;
}

interface Block {
  kind: "heading" | "text" | "table" | "code";
  tone?: string;
  text?: string;
  rows?: string[][];
}

interface NodeState {
  atSeconds: number;
  status?: string;
  taints?: string[];
  pods: number;
  cpu: number;
  memory: number;
}

interface NodeSheet {
  name: string;
  short: string;
  zone: string;
  pool: string;
  states: NodeState[];
}

interface PoolSheet {
  name: string;
  label: string;
  about: string;
}

interface Placed {
  workload: string;
  daemon?: boolean;
  ready: number;
  pods: string[];
  on: number[];
}

interface MapSheet {
  pools: PoolSheet[];
  nodes: NodeSheet[];
  workloads: Placed[];
  warnings: string[];
}

interface DetailSheet {
  blocks: Block[];
  blocked?: Record<string, string>;
  chosen?: string;
}

interface TroubleSheet {
  id: string;
  workload: string;
  severity: string;
  text: string;
  next: string;
  blocks: Block[];
}

interface TroublesSheet {
  summary: string;
  command: string;
  entries: TroubleSheet[];
  warnings: string[];
}

interface Moment {
  at: number;
  label: string;
  lines?: string[];
}

interface Stop {
  at: number;
  label: string;
  text: string;
  move?: "leaves" | "arrives";
}

interface Journey {
  workload: string;
  pod: string;
  from?: string;
  to?: string;
  stops: Stop[];
  next?: number;
  previous?: number;
}

interface WorkloadSheet {
  workload: string;
  readyBefore: number;
  readyAtWorst: number;
  readyAfter: number;
  wanted: number;
  outcome: string;
  badNews: boolean;
  ready: [number, number][] | null;
  reasons: string[];
}

interface FailureSheet {
  name: string;
  verdict: string;
  summary: string;
  step: string;
  steps: string;
  command: string;
}

interface PlanSheet {
  verdict: string;
  summary: string;
  asOf: string;
  command: string;
  sections: { title: string; aside: boolean; blocks: Block[] }[];
  failures?: FailureSheet[];
  seconds: number;
  ticks: Moment[];
  moments: Moment[];
  workloads: WorkloadSheet[];
  nodes: NodeSheet[];
  journeys: Journey[];
  stories: Record<string, Stop[]>;
}

// The page's own.

type Params = Record<string, string | undefined>;

type Child = Node | string | false | null | undefined | Child[];

/** One of the page's tabs. `show` gets each address that leads to it, and `changed` says that the cluster has. */
interface View {
  element: HTMLElement;
  show(params: Params): void;
  changed?(): void;
}

/** Something that a search can find. */
interface Findable {
  kind: string;
  name: string;
  href(): string;
}

/** How a node stands out for what is picked: its class, and the same in words. */
interface Mark {
  kind: "yes" | "no" | "picked" | "moved" | "aside";
  label?: string;
  lines?: string[];
}
