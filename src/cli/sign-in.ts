import type { Target } from '../settings/target.ts';
import type { Context } from './context.ts';

export async function signIn(_targets: Target[], _withBrowser: boolean, _context: Context): Promise<void> {}
