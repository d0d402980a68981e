/**
 * From the sources of mcp-remote 0.18, supergateway 4, and Python's mcp-proxy and mcp-proxy-for-aws. They only have to
 * show the URL, so any option that is not listed counts as one with a value.
 */
import type { OptionTable } from '../options.ts';

const ANY_OTHER = { valueFamily: /^-/, isInterspersed: true };

export const MCP_REMOTE: OptionTable = {
  ...ANY_OTHER,
  switches: `--allow-http --client-credentials --debug --device-code --disable-cookies --disable-resource-parameter
    --enable-proxy --ipv4 --keep-alive --no-oauth --silent --skip-issuer-metadata-validation --use-id-token`,
};

export const MCP_PROXY: OptionTable = {
  ...ANY_OTHER,
  switches: `--debug --no-debug --no-pass-environment --no-stateless --pass-environment --stateless`,
  values: '--env|-e --headers|-H',
  furtherValues: { '--allow-origin': Infinity, '--env': 1, '--headers': 1, '--named-server': 1 },
};

export const MCP_PROXY_FOR_AWS: OptionTable = { ...ANY_OTHER, switches: '--disable-telemetry --read-only --skip-auth' };

export const SUPERGATEWAY: OptionTable = {
  ...ANY_OTHER,
  switches: '--cors --stateful',
  values: '--sse --streamableHttp|--streamable-http',
};
