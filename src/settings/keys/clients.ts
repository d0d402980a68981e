import { listOf, path, text } from '../fields.ts';
import type { Area } from './area.ts';

export const clients = {
  top: {
    clientEntry: listOf(text).describe('Judge only these servers of the client configs. `[]`: only the client itself.'),
    installDir: listOf(path).describe('The folder in which the server is installed.'),
    serversDir: listOf(path).describe('A folder with one installed third-party server in each subfolder.'),
    allowlist: path.describe('The approved third-party servers.'),
    approvedHashes: path.describe('The approved artifacts: on each line a SHA-256, an identity and a path.'),
    mirrors: listOf(text).describe('The host names of your internal mirrors.'),
    packageConfig: listOf(path).describe('The npm, pip, uv and NuGet configs of the account that installs servers.'),
  },
} satisfies Area;
