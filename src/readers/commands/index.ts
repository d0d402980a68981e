export { isScripted, unwrap } from './command-line.ts';
export { containerRun } from './container-command.ts';
export { isShell, programOf } from './programs.ts';
