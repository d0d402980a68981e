/** From the `--help` of uv 0.12, pip, pipx and Python, and the unlisted spellings that uv takes. */
// uv's --torch-backend is left out, so that it holds back a pass: it adds a public index.
import type { OptionTable } from '../options.ts';

/** These may stand before the subcommand, or after it. */
export const UV: OptionTable = {
  switches: `--allow-python-downloads --isolated --managed-python --no-cache|-n|--no-cache-dir --no-color --no-config
    --no-installer-metadata --no-managed-python --no-native-tls --no-offline --no-preview --no-progress
    --no-python-downloads --offline --preview --quiet|-q --system-certs|--native-tls --verbose|-v`,
  values: `--allow-insecure-host|--trusted-host --cache-dir --color --config-file --directory --preview-features
    --project --python-fetch --python-preference`,
};

const RESOLVING = {
  switches: `${UV.switches} --binary --build --build-isolation --compile-bytecode|--compile --lfs --no-binary --no-build
    --no-build-isolation --no-compile-bytecode|--no-compile --no-index --no-refresh --no-reinstall --no-sources
    --no-upgrade --pre --refresh --reinstall|--force-reinstall --upgrade|-U`,
  values: `${UV.values} --config-setting|-C|--config-settings --config-settings-package --default-index --exclude-newer
    --exclude-newer-package --extra-index-url --find-links|-f --fork-strategy --index --index-strategy --index-url|-i
    --keyring-provider --link-mode --no-binary-package --no-build-isolation-package --no-build-package
    --no-sources-package --prerelease --prerelease-package --python|-p --python-platform --refresh-package
    --reinstall-package --resolution --upgrade-group --upgrade-package|-P`,
};
const LIBRARIES = '--with|-w --with-editable --with-requirements';
const CONSTRAINTS = '--build-constraints|-b|--build-constraint --constraints|-c|--constraint --overrides|--override';

const IN_PROJECT = {
  switches: `${RESOLVING.switches} --active --all-extras --all-groups --all-packages --dev --editable --exact --frozen
    --inexact --locked --no-active --no-all-extras --no-default-groups --no-dev --no-editable --no-sync --only-dev`,
  values: `${RESOLVING.values} --extra --group --no-editable-package --no-extra --no-group --only-group --package`,
};

export const UV_TOOL_RUN: OptionTable = {
  switches: `${RESOLVING.switches} --no-env-file --show-resolution`,
  values: `${RESOLVING.values} ${LIBRARIES} ${CONSTRAINTS} --env-file --from`,
};

export const UV_RUN: OptionTable = {
  switches: `${IN_PROJECT.switches} --module|-m --no-env-file --no-project --script|-s|--gui-script --show-resolution`,
  values: `${IN_PROJECT.values} ${LIBRARIES} --env-file --max-recursion-depth`,
};

export const UV_TOOL_INSTALL: OptionTable = {
  switches: `${RESOLVING.switches} --editable|-e --force`,
  values: `${RESOLVING.values} ${LIBRARIES} ${CONSTRAINTS} --excludes --from --with-executables-from`,
  isInterspersed: true,
};

/** `uv sync` and `uv add`. */
export const UV_PROJECT: OptionTable = {
  switches: `${IN_PROJECT.switches} --check --dry-run --no-install-local --no-install-project --no-install-workspace
    --no-workspace --raw --workspace`,
  values: `${IN_PROJECT.values} --bounds --branch --constraints|-c --marker|-m --no-install-package --optional
    --output-format --requirement|-r|--requirements --rev --script --tag`,
  isInterspersed: true,
};

export const UV_PIP_INSTALL: OptionTable = {
  switches: `${RESOLVING.switches} --all-extras --break-system-packages --check --deps --disable-pip-version-check
    --dry-run --exact --no-break-system-packages --no-deps --no-editable --no-require-hashes --no-strict --no-system
    --no-verify-hashes --require-hashes --strict --system --user --verify-hashes`,
  values: `${RESOLVING.values} ${CONSTRAINTS} --cert --editable|-e --excludes --extra --group --no-binary
    --no-editable-package --only-binary --output-format --prefix --python-version --requirement|-r|--requirements
    --target|-t`,
  isInterspersed: true,
};

export const PIP: OptionTable = {
  switches: `--break-system-packages --check-build-dependencies --compile --debug --disable-pip-version-check --dry-run
    --force-reinstall --ignore-installed|-I --ignore-requires-python --isolated --no-build-isolation
    --no-cache-dir|--no-cache --no-clean --no-color --no-compile --no-deps --no-index --no-input --no-proxy-env
    --no-require-hashes --no-warn-conflicts --no-warn-script-location --only-deps --pre --prefer-binary --quiet|-q
    --require-hashes --require-virtualenv --upgrade|-U --use-pep517 --user --verbose|-v`,
  values: `--abi --all-releases --build-constraint --cache-dir --cert --client-cert --config-settings|-C
    --constraints|-c|--constraint --editable|-e --exists-action --extra-index-url --find-links|-f --group
    --implementation --index-url|-i|--index|--pypi-url --keyring-provider --log --no-binary --only-binary --only-final
    --platform --prefix --progress-bar --proxy --python --python-version --refresh-package --report
    --requirement|-r|--requirements-from-script --resume-retries --retries --root --root-user-action --src --target|-t
    --timeout|--default-timeout --trusted-host --upgrade-strategy --uploaded-prior-to --use-deprecated --use-feature
    --wheel-dir|-w`,
  isInterspersed: true,
};

export const PIPX: OptionTable = {
  switches: `--editable|-e --fetch-missing-python --force|-f --global --include-deps --no-cache --path --pypackages
    --quiet|-q --system-site-packages --verbose|-v`,
  values: '--from|--spec --index-url|-i --pip-args --python --suffix --with|--preinstall',
};

export const PYTHON: OptionTable = {
  switches: '-b -B -d -E -i -I -m -O -P -q -R -s -S -u -v -x',
  values: '--eval|-c -W -X --check-hash-based-pycs',
  // The version that Windows' launcher is to start.
  switchFamily: /^-(?:V:)?\d[\d.-]*$/,
};
