import { execFileSync } from 'node:child_process';

// Tests that run the real command need a bundle of the current source.
export default function build() {
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
}
