import type * as z from 'zod';

/**
 * Where a key goes:
 * - `top`: the top level of the settings; files and credentials.
 * - `tools`: harmless tools that `--active` may call, by role.
 * - `declare`: facts about the deployment that no probe can see.
 * - `probe`: URLs, URIs, files and limits to aim probes at.
 * - `config`, `log`, `hostLog`, `reply`: jq filters under `map`.
 * - `baseline`: what is approved, in a server's entry of the baseline file.
 */
export type Group = 'top' | 'tools' | 'declare' | 'probe' | 'config' | 'log' | 'hostLog' | 'reply' | 'baseline';

/** The keys that one part of the benchmark adds. All are optional, and each has a description for the reference. */
export type Area = Partial<Record<Group, z.ZodRawShape>>;
