import { version } from '../../package.json';

export const PRODUCT = { name: 'tmaegis', version } as const;
export const BENCHMARK = 'CIS MCP Server Benchmark v1.0.0';
