/** What a host's log says of a tool or a request. Two servers can share a name or an id, and a record may name neither. */
export class PerServer<Value> {
  readonly #byKey = new Map<unknown, Map<unknown, Value>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** `ifSeveral` is for a record that names no server, where several have the key. */
  constructor(private readonly ifSeveral: Value) {}

  set(key: unknown, server: unknown, value: Value): void {
    const byServer = this.#byKey.get(key) ?? new Map<unknown, Value>();
    if (!byServer.has(server)) this.#size += 1;
    this.#byKey.set(key, byServer.set(server, value));
  }

  /** Where either record names no server, the key must do, but for one server only. */
  get(key: unknown, server: unknown): Value | undefined {
    const byServer = this.#byKey.get(key);
    if (!byServer || byServer.has(server)) return byServer?.get(server);
    if (server === undefined) return byServer.size === 1 ? [...byServer.values()][0] : this.ifSeveral;
    const unclaimed = byServer.get(undefined);
    if (unclaimed !== undefined) byServer.set(server, unclaimed).delete(undefined);
    return unclaimed;
  }

  /** As `get`, and forgets the value. */
  take(key: unknown, server: unknown): Value | undefined {
    const value = this.get(key, server);
    const byServer = this.#byKey.get(key);
    if (value === undefined || !byServer) return undefined;
    if (byServer.size === 1 ? this.#byKey.delete(key) : byServer.delete(server)) this.#size -= 1;
    return value;
  }
}
