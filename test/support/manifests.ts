import { scan, scratchFile, scratchFolder } from './cli.ts';

export const DEPLOYMENT_CHECKS = '2.1,4.2.1,6.3,9';

interface Inputs {
  declare?: object;
  baseline?: object;
  settings?: object;
  args?: string[];
}

/** Scans files alone. Manifests count as deployed unless `declare` says otherwise. */
export async function scanFiles(
  manifests: Record<string, string>,
  { declare, baseline, settings, args = [] }: Inputs = {},
) {
  const folder = scratchFolder();
  const manifest = Object.entries(manifests).map(([name, text]) => scratchFile(name, text, folder));
  const file = scratchFile(
    'settings.json',
    {
      name: 'orders',
      ...(manifest.length > 0 ? { manifest } : { config: scratchFile('server.json', {}, folder) }),
      declare: { manifestsDeployed: true, ...declare },
      baseline: baseline && scratchFile('baseline.json', { servers: [{ name: 'orders', ...baseline }] }, folder),
      ...settings,
    },
    folder,
  );
  return scan(['--settings', file, '--include-manual', '--check', DEPLOYMENT_CHECKS, ...args]);
}

const SIGNS = { compliant: 'pass', 'non-compliant': 'fail' };

/** The assertions that `expected` names, as `pass`, `fail` or their status. */
export function outcomes(result, expected: Record<string, string>) {
  return Object.fromEntries(
    Object.keys(expected).map((name) => [
      name,
      SIGNS[result.assertion(name)?.status] ?? result.assertion(name)?.status,
    ]),
  );
}
