/** The usual options of the other programs that start, fetch or wrap a server. Any other holds back a pass. */
import type { OptionTable } from '../options.ts';

export const NO_OPTIONS: OptionTable = { switches: '' };

export const SHELL: OptionTable = {
  switches: '-a -b -c -C -e -E -f -h -i -l|--login -m -p -r -s -u -v -x --noprofile --norc --posix',
  values: '-o -O',
};

export const ENV: OptionTable = {
  switches: '--debug|-v --ignore-environment|-i',
  values: '--argv0|-a --chdir|-C --split-string|-S --unset|-u',
};

export const SUDO: OptionTable = {
  switches:
    '--askpass|-A --login|-i --non-interactive|-n --preserve-env|-E --preserve-groups|-P --set-home|-H --stdin|-S',
  values: '--chdir|-D --close-from|-C --group|-g --prompt|-p --role|-r --type|-t --user|-u',
};

export const WSL: OptionTable = {
  switches: '--exec|-e',
  values: '--chdir|--cd --distribution|-d --shell-type --user|-u',
};

export const TIMEOUT: OptionTable = {
  switches: '--foreground --preserve-status --verbose|-v',
  values: '--kill-after|-k --signal|-s',
};

export const DNX: OptionTable = {
  switches: `--allow-roll-forward --disable-parallel --global|-g --ignore-failed-sources --interactive --no-http-cache
    --prerelease --yes|-y`,
  values: '--add-source --arch|-a --configfile --framework --source --tool-path --verbosity|-v --version',
  isInterspersed: true,
};

export const GO: OptionTable = { switches: '-a -buildvcs -race -trimpath -v -x', values: '-C -ldflags -mod -tags' };

export const JAVA: OptionTable = {
  switches: '-ea -jar -server --enable-native-access --enable-preview',
  values: '-cp|-classpath|--class-path --add-exports --add-modules --add-opens',
  switchFamily: /^-(?:[DX]|javaagent:|agentlib:|verbose)/,
};

export const RUBY: OptionTable = { switches: '-S -w -W --jit --yjit', values: '--eval|-e -C -I -r' };

export const PHP: OptionTable = { switches: '-f -n -q', values: '--eval|-r -c -d -S -t' };

export const CURL: OptionTable = {
  switches: `--compressed --create-dirs --fail|-f --fail-with-body --head|-I --include|-i --insecure|-k --ipv4|-4
    --location|-L --no-progress-meter --progress-bar|-# --remote-header-name|-J --remote-name|-O --retry-all-errors
    --retry-connrefused --show-error|-S --silent|-s --tlsv1.2 --tlsv1.3 --verbose|-v`,
  values: `--cacert --connect-timeout --data|-d|--data-raw|--data-binary|--json --header|-H --max-time|-m --output|-o
    --proto --proxy|-x --referer|-e --request|-X --retry --retry-delay --unix-socket --url --user|-u --user-agent|-A
    --write-out|-w`,
  isInterspersed: true,
};

export const WGET: OptionTable = {
  switches: `--continue|-c --https-only --no-check-certificate --no-verbose|-nv --quiet|-q --server-response|-S
    --show-progress --spider`,
  values: `--directory-prefix|-P --header --output|-O|--output-document --post-data --progress --timeout|-T --tries|-t
    --user-agent|-U`,
  isInterspersed: true,
};

/** PowerShell's `Invoke-WebRequest` and `Invoke-RestMethod`. */
export const WEB_REQUEST: OptionTable = {
  switches: '-UseBasicParsing|-useb',
  values: '--output|-OutFile --url|-Uri',
  isInterspersed: true,
};

export const GIT_CLONE: OptionTable = {
  switches: `--no-checkout|-n --no-tags --progress --quiet|-q --recurse-submodules|--recursive --shallow-submodules
    --single-branch --sparse`,
  values: '--branch|-b --config|-c -C --depth --filter --jobs|-j --origin|-o',
  isInterspersed: true,
};
