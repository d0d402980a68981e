/** From the config definitions of npm 11, and the help of pnpm 10, Yarn 1 and 4, Bun, Deno 2 and Node. */
import type { OptionTable } from '../options.ts';

/** Those that `npm exec` and `npm install` may be given. The options of publishing and searching are left out. */
export const NPM: OptionTable = {
  switches: `--all|-a --audit --bin-links --color --dangerously-allow-all-scripts --dev --dry-run --engine-strict
    --force|-f --foreground-scripts --format-package-lock --fund --global|-g --global-style --if-present
    --ignore-scripts --include-workspace-root|-iwr --install-links --json --legacy-bundling --legacy-peer-deps --link
    --local --long|-l --no|-n|--no-yes|--no-install --offline --omit-lockfile-registry-resolved --optional
    --package-lock --package-lock-only --parseable|-p|--porcelain --prefer-dedupe --prefer-offline --prefer-online
    --production --progress --quiet|-q --rebuild-bundle --save|-S --save-bundle|-B --save-dev|-D --save-exact|-E
    --save-optional|-O --save-peer --save-prod|-P --shrinkwrap --silent|-s --strict-allow-scripts --strict-peer-deps
    --strict-ssl --timing --unicode --unsafe-perm --update-notifier --verbose|-d|-dd|-ddd --workspaces|-ws|--ws
    --workspaces-update --yes|-y|--y|-yes`,
  values: `--_auth --allow-directory --allow-file --allow-git --allow-remote --allow-scripts --also --audit-level
    --auth-type --before|--enjoy-by --ca --cache --cache-max --cache-min --cafile --call|-c --cert --cpu --depth
    --fetch-retries --fetch-retry-factor --fetch-retry-maxtimeout --fetch-retry-mintimeout --fetch-timeout --git
    --globalconfig --https-proxy --include --install-strategy --key --libc --local-address --location|-L
    --lockfile-version --loglevel --logs-dir --logs-max --maxsockets --min-release-age --min-release-age-exclude
    --node-gyp --node-options --noproxy --omit --only --os --otp --package --prefix|-C --proxy
    --registry|--reg|-registry --replace-registry-host --save-prefix --scope --script-shell|--shell --tag --umask
    --user-agent --userconfig --workspace|-w`,
  valueFamily: /^--(?:@[^:]+:registry$|\/\/)/,
  isInterspersed: true,
  isNpm: true,
};

/** Its options end at the package, and `-p` has another meaning. */
export const NPX: OptionTable = { ...NPM, values: `${NPM.values} --package|-p`, isInterspersed: false };

export const PNPM: OptionTable = {
  switches: `--aggregate-output --color --dev|-D --fix-lockfile --force --frozen-lockfile --global|-g --ignore-pnpmfile
    --ignore-scripts --ignore-workspace --lockfile --lockfile-only --offline --optional --prefer-frozen-lockfile
    --prefer-offline --prod|-P|--production --recursive|-r --save-dev --save-exact|-E --save-optional|-O --save-peer
    --save-prod --shamefully-hoist --shell-mode|-c --silent|-s --stream --strict-peer-dependencies --use-stderr
    --workspace --workspace-root|-w --yes|-y`,
  values: `--allow-build --child-concurrency --dir|-C --filter|-F --filter-prod --global-dir --lockfile-dir --loglevel
    --modules-dir --network-concurrency --package --package-import-method --registry|--config.registry --reporter
    --store-dir --userconfig --virtual-store-dir`,
  valueFamily: NPM.valueFamily,
  isNpm: true,
};

export const YARN: OptionTable = {
  switches: `--all|-A --check-cache --check-files --check-resolutions --dev|-D --exact|-E --force --frozen-lockfile
    --ignore-engines --ignore-optional --ignore-platform --ignore-scripts --immutable --immutable-cache --inline-builds
    --json --link-duplicates --no-bin-links --no-lockfile --no-progress --non-interactive --offline --prefer-offline
    --production|--prod --pure-lockfile --quiet|-q --silent|-s --verbose`,
  values: `--cache-folder --cwd --global-folder --mode --modules-folder --mutex --network-concurrency --network-timeout
    --package|-p --prefix --registry`,
};

export const BUNX: OptionTable = {
  switches: '--bun|-b --no|--no-install --silent --verbose --yes|-y',
  values: '--package|-p',
};

export const BUN_INSTALL: OptionTable = {
  switches: `--dev|-d|-D --exact|-E --force|-f --frozen-lockfile --global|-g --ignore-scripts --no-cache --no-progress
    --no-save --production|-p --silent --trust --verbose`,
  values: '--backend --cache-dir --cwd --filter --linker --omit --registry',
};

export const DENO: OptionTable = {
  switches: `--allow-all|-A --allow-env|-E --allow-import|-I --allow-net|-N --allow-read|-R --allow-sys|-S
    --allow-write|-W --cached-only --check --env-file|--env --frozen --no-check --no-code-cache --no-config --no-lock
    --no-npm --no-prompt --no-remote --node-modules-dir --permission-set|-P --quiet|-q --reload|-r --unstable --v8-flags
    --vendor --watch`,
  values: `--cert --conditions --config|-c --ext --location --lock --minimum-dependency-age --preload --require --seed`,
  switchFamily: /^--(?:allow|deny|ignore|unstable|inspect)\b/,
};

/** Node's own, and those of the programs that stand in for it, such as tsx and Bun. */
export const NODE: OptionTable = {
  switches: `--abort-on-uncaught-exception --bun --enable-fips --enable-source-maps --esm --expose-gc --force-fips
    --frozen-intrinsics --hot --insecure-http-parser --jitless --openssl-legacy-provider --pending-deprecation
    --permission --preserve-symlinks --preserve-symlinks-main --silent --smol --throw-deprecation --transpile-only|-T
    --watch --watch-preserve-output --zero-fill-buffers`,
  values: `--allow-fs-read --allow-fs-write --conditions|-C --config --cwd --disable-proto --disable-warning
    --dns-result-order --env-file --env-file-if-exists --eval|-e --import --input-type --loader|--experimental-loader
    --max-http-header-size --openssl-config --preload --print|-p --project|-P --redirect-warnings --require|-r --run
    --title --tsconfig --unhandled-rejections --watch-path`,
  switchFamily:
    /^--(?:allow|disallow|experimental|harmony|heap\w*|inspect|max|no|report|stack|tls|trace|use)(?:[-_]|$)/,
};
