// npm runs this on `npm ci`, on `npm pack` and on an install from a git URL, so `dist` need not be in git.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

const { env } = process;

// In a global git install, npm's inner install inherits the global flag and leaves out the build tools.
if (!existsSync('node_modules/esbuild')) {
  const install = ['ci', '--global=false', '--include=dev', '--ignore-scripts'];
  execFileSync(process.execPath, [env.npm_execpath, ...install], { stdio: 'inherit' });
}

await import('./build.mjs');

// That inner install also links the package to a clone which npm then deletes, leaving a dead command.
if (env.npm_config_global === 'true' && !env._PACOTE_NO_PREPARE_ && basename(process.cwd()).startsWith('git-clone')) {
  const lib = process.platform === 'win32' ? '' : 'lib';
  const link = join(env.npm_config_global_prefix, lib, 'node_modules', env.npm_package_name);
  if (lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(link) === realpathSync('.')) {
    unlinkSync(link);
    mkdirSync(link);
  }
}
