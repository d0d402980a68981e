import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const shared = {
  globalSetup: ['test/support/build.ts'],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // Loading and warming up the scanner takes seconds, so a worker does it once for all its files.
  isolate: false,
  restoreMocks: true,
  unstubEnvs: true,
  unstubGlobals: true,
};

export default defineConfig({
  test: {
    // Many tests wait for a timeout or a child process, so even two cores can carry four at once.
    maxWorkers: Math.max(4, availableParallelism()),
    projects: [
      { test: { ...shared, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**'] } },
      // These take minutes, or need programs beyond Node and npm: nginx, Chromium, git, actionlint.
      { test: { ...shared, name: 'system', include: ['test/system/**/*.test.ts'], testTimeout: 600_000 } },
    ],
  },
});
