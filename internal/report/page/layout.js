import { partsOf } from "berth/names";
import { Question } from "berth/question";
import { link } from "berth/route";

/** The cluster as it stands, which the map, the search and the choice of a step all draw on. */
export class Layout extends EventTarget {
  /** @type {MapSheet | undefined} */
  sheet;
  asOf = "";
  version = -1;
  /** For each node, its workloads with their pods there. @type {{placed: Placed, pods: string[]}[][]} */
  tenants = [];
  /** @type {Findable[] | undefined} */
  #findables;

  /** @type {Question<MapSheet>} */
  question = new Question((reply) => reply && this.#take(reply));

  /** @param {Reply<MapSheet>} reply */
  #take({ answer, asOf, version }) {
    [this.sheet, this.asOf, this.version, this.#findables] = [answer, asOf, version, undefined];
    this.tenants = answer.nodes.map(() => []);
    for (const placed of answer.workloads) {
      placed.on.forEach((node, i) => {
        const here = this.tenants[node];
        if (here && here.at(-1)?.placed !== placed) here.push({ placed, pods: [] });
        here?.at(-1)?.pods.push(placed.pods[i]);
      });
    }
    this.dispatchEvent(new Event("change"));
  }

  findables() {
    const { workloads = [], nodes = [], pools = [] } = this.sheet ?? {};
    /** @type {(kind: string, name: string, params: Params) => Findable} */
    const thing = (kind, name, params) => ({ kind, name, href: () => link("map", params) });
    this.#findables ??= [
      ...workloads.map(({ workload }) => {
        const { namespace, kind, name } = partsOf(workload);
        return thing(kind, `${namespace}/${name}`, { workload });
      }),
      ...pools.filter((pool) => pool.name).map(({ name }) => thing("pool", name, { pool: name })),
      ...nodes.map(({ name }) => thing("node", name, { node: name })),
      ...[...new Set(nodes.flatMap((node) => node.states[0].taints ?? []))].map((taint) => thing("taint", taint, { taint })),
      ...workloads.flatMap(({ workload, pods }) => {
        const { namespace, kind } = partsOf(workload);
        return kind === "pod" ? [] : pods.map((pod) => thing("pod", `${namespace}/${pod}`, { workload, pod }));
      }),
    ];
    return this.#findables;
  }
}
