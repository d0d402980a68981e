import { source } from '../../define/source.ts';
import { dig, isObject } from '../../model/json.ts';
import { halt, notApplicable } from '../../model/verdict.ts';
import type { Era } from '../../protocol/revisions.ts';
import { requireKnownLegacySide, server } from './server.ts';

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';

/** The eras in which the server offers tasks. A dual-era server may offer them in both. */
export const taskEras = source({
  needs: { server },
  collect({ server: live }): Era[] {
    const { era, capabilities, initialize, opening } = live;
    requireKnownLegacySide(live);
    const eras: Era[] = [];
    if (era === 'modern' && isObject(dig(capabilities, 'extensions', TASKS_EXTENSION))) eras.push('modern');
    if (isObject(dig(initialize.result, 'capabilities', 'tasks'))) eras.push('legacy');
    return eras.length > 0 ? eras : halt(notApplicable('The server offers no tasks.', opening));
  },
});
