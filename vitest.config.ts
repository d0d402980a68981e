import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const shared = { globalSetup: ['test/support/build.ts'], testTimeout: 60_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    // Many tests wait for a timeout or a child process, so even two cores can carry three at once.
    maxWorkers: Math.max(3, availableParallelism()),
    projects: [
      { test: { ...shared, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**'] } },
      // These take minutes, or need programs beyond Node and npm: nginx, Chromium, git, actionlint.
      { test: { ...shared, name: 'system', include: ['test/system/**/*.test.ts'], testTimeout: 600_000 } },
    ],
  },
});
